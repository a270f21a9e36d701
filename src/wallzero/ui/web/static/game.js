// The game on the page: its state, and the conversation with the engine that each change starts.

import { ask } from "./server.js";

const THINKING_SECONDS = [0.2, 0.6, 1.5, 4]; // Each round of analysis goes on from the last.
const HINT_SECONDS = 1;

export class Game {
  moves;
  position = null; // as the server describes it, after some or all of `moves`
  original; // null, or the game that a variation or another game has replaced
  isAnalysing;
  analysis = null;
  problem = "";
  #judgements = new Map(); // by the moves up to and including the one judged
  #work = new AbortController();
  #isLoading = false;
  #wantedPly = 0; // ahead of `ply` while a position loads
  #changed;

  /** `changed` is called whenever there is something new to draw. */
  constructor({ moves, original, isAnalysing, human, level }, changed) {
    Object.assign(this, { moves, original, isAnalysing, human, level });
    [this.#wantedPly, this.#changed] = [moves.length, changed];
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

  /** Take up another game at its start. */
  begin(moves) {
    return this.#show(moves, 0, this.moves.length > 1 ? { moves: this.moves } : this.original);
  }

  /** Go back to the original game, where this one left it. */
  restore() {
    const { moves, isVariedFrom } = this.original;
    const parting = moves.findIndex((move, index) => move !== this.moves[index]);
    return this.#show(moves, isVariedFrom && this.isAnalysing && parting >= 0 ? parting : moves.length, null);
  }

  /** Show the game after `ply`, and let the engine do what is then due. */
  goTo(ply = this.#wantedPly) {
    return this.#show(this.moves, Math.max(0, Math.min(ply, this.moves.length)));
  }

  step(plies) {
    return this.goTo(this.#wantedPly + plies);
  }

  undo() {
    const original = this.isAnalysing ? this.#setAside() : this.original;
    return this.#show(this.moves.slice(0, this.undoPly), this.undoPly, original);
  }

  /** An illegal move changes nothing, and the server's reason is shown. */
  async play(move) {
    if (!this.isOpen || this.#isLoading) return;
    if (move === this.moves[this.ply] && this.isAnalysing) return this.step(1);
    const moves = [...this.position.moves, move];
    if (!this.position.legal.includes(move)) { // It may be a legal move in another spelling.
      const isLegal = await this.#attempt((signal) => ask("position", { moves: moves.join(" ") }, signal));
      if (!isLegal) return;
    }
    return this.#show(moves, moves.length, this.ply < this.moves.length ? this.#setAside() : this.original);
  }

  hint() {
    return this.#attempt((signal) => this.#analyse(HINT_SECONDS, signal));
  }

  /** A variation of a variation keeps the game from which both came. */
  #setAside() {
    return this.original?.isVariedFrom ? this.original : { moves: this.moves, isVariedFrom: true };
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
        if (!signal.aborted) [this.#isLoading, this.#wantedPly] = [false, this.position?.moves.length ?? ply];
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
      return await work(signal);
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
