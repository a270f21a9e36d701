// The game on the page: its state, and the conversation with the engine that each change starts.

import { ask } from "./server.js";

const THINKING_SECONDS = [0.2, 0.6, 1.5, 4]; // Each round of analysis goes on from the last.
const HINT_SECONDS = 1;

export class Game {
  moves = [];
  position = null; // as the server describes it, after some or all of `moves`
  original = null; // the moves that were set aside to try a variation
  isAnalysing = false;
  analysis = null;
  problem = "";
  #judgements = new Map(); // by the moves up to and including the one judged
  #work = new AbortController();
  #isLoading = false;
  #wantedPly = 0; // ahead of `ply` while a position loads
  #changed;

  /** `changed` is called whenever there is something new to draw. */
  constructor({ human, level }, changed) {
    [this.human, this.level, this.#changed] = [human, level, changed];
  }

  get ply() {
    return this.position.moves.length;
  }

  get isOver() {
    return this.position.winner !== null;
  }

  /** Whether the person may move now. */
  get isOpen() {
    return !this.isOver && (this.isAnalysing || this.ply % 2 === this.human);
  }

  get awaitsReply() {
    return !this.isOver && !this.isOpen && this.ply === this.moves.length;
  }

  /** The ply to which undo goes back, or a negative number. */
  get undoPly() {
    const last = this.moves.length - 1;
    return this.isAnalysing || last % 2 === this.human ? last : last - 1;
  }

  get judgements() {
    return this.moves.map((_, index) => this.#judgements.get(this.#text(index + 1)));
  }

  begin(moves, ply = moves.length) {
    return this.#show(moves, ply, null);
  }

  /** Show the game after `ply`, and let the engine do what is then due. */
  goTo(ply = this.#wantedPly) {
    return this.#show(this.moves, Math.max(0, Math.min(ply, this.moves.length)));
  }

  step(plies) {
    return this.goTo(this.#wantedPly + plies);
  }

  undo() {
    return this.#show(this.moves.slice(0, this.undoPly), this.undoPly, this.#setAside());
  }

  /** An illegal move changes nothing, and the server's reason is shown. */
  play(move) {
    if (!this.isOpen || this.#isLoading) return;
    if (move === this.moves[this.ply] && this.isAnalysing) return this.step(1);
    const original = this.ply < this.moves.length ? (this.original ?? this.moves) : this.original;
    return this.#show([...this.position.moves, move], this.ply + 1, original);
  }

  hint() {
    return this.#attempt((signal) => this.#analyse(HINT_SECONDS, signal));
  }

  #setAside() {
    return this.original ?? (this.isAnalysing ? this.moves : null);
  }

  #text(plies, moves = this.moves) {
    return moves.slice(0, plies).join(" ");
  }

  /** Whatever was being done for the last position is dropped. */
  #show(moves, ply, original = this.original) {
    this.#work.abort();
    this.#work = new AbortController();
    [this.#isLoading, this.#wantedPly] = [true, ply];
    return this.#attempt(async (signal) => {
      try {
        this.position = await ask("position", { moves: this.#text(ply, moves) }, signal);
      } finally {
        if (!signal.aborted) [this.#isLoading, this.#wantedPly] = [false, this.position?.moves.length ?? 0];
      }
      this.moves = [...this.position.moves, ...moves.slice(ply)];
      [this.original, this.analysis, this.problem] = [original, null, ""];
      this.#changed();
      if (this.isAnalysing) await this.#study(signal);
      else if (this.awaitsReply) await this.#reply(signal);
    });
  }

  async #attempt(work) {
    const { signal } = this.#work;
    try {
      await work(signal);
    } catch (error) {
      if (signal.aborted) return;
      this.problem = error.message.replace(/^the game, line 1, ply \d+: /, "");
      this.#changed();
    }
  }

  async #reply(signal) {
    const { move } = await ask("reply", { moves: this.#text(this.ply), level: this.level }, signal);
    await this.#show([...this.moves, move], this.ply + 1);
  }

  /** A first opinion on this position, then the review of the game, then deeper opinions. */
  async #study(signal) {
    const [brief, ...longer] = THINKING_SECONDS;
    await this.#analyse(brief, signal);
    for (let plies = 1; plies <= this.moves.length; plies++) {
      const moves = this.#text(plies);
      if (this.#judgements.has(moves)) continue;
      this.#judgements.set(moves, await ask("judgement", { moves }, signal));
      this.#changed();
    }
    for (const seconds of longer) await this.#analyse(seconds, signal);
  }

  async #analyse(seconds, signal) {
    if (this.isOver || this.analysis?.is_proven) return;
    this.analysis = await ask("analysis", { moves: this.#text(this.ply), seconds }, signal);
    this.#changed();
  }
}
