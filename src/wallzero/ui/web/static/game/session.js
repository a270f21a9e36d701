// The game on the page. A change is made to a copy, which replaces the game only once the server has
// described its position. So the game, the screen and the disk cannot disagree.

import { NoAnswer, Refusal, ask } from "../server.js";
import { opponentName } from "./game.js";
import { keepGame } from "./kept.js";
import { movesTo } from "./tree.js";

const THINKING_SECONDS = [0.2, 0.6, 1.5, 4]; // Each round of analysis goes on from the last.
const HINT_SECONDS = 1;
const DRAFT_SECONDS = 0.4; // between two drafts of a review
const RETRY_SECONDS = 1;
const DEEPER = 4;

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Session {
  game = null;
  position = null; // at the game's cursor, as the server describes it
  analysis = null;
  isHinting = false;
  problem = "";
  canRetry = false;
  #setup;
  #changed;
  #queue = Promise.resolve(); // Changes are made one at a time.
  #work = new AbortController(); // for the position shown
  #reply = null; // goes on while the user looks back
  #retryTimer;

  /** `changed` is called whenever there is something new to draw. */
  constructor(setup, changed) {
    this.#setup = setup;
    this.#changed = changed;
  }

  /** Whether the user may move now. Against the engine, looking back is only looking. */
  get isOpen() {
    const { game, position } = this;
    if (position?.winner !== null) return false;
    return game.isAnalysing || (game.cursor === game.end && game.result === "*" && !game.awaitsReply);
  }

  get canLookDeeper() {
    return Boolean(this.game.headers.Review) && this.#deeperSimulations <= this.#setup.most_simulations;
  }

  get #deeperSimulations() {
    return DEEPER * (parseInt(this.game.headers.Review, 10) || this.#setup.simulations);
  }

  /** The level at which this server's opponent plays in `game`, if it is the opponent there. */
  levelIn(game) {
    const { levels, level } = this.#setup;
    return [level, ...levels].find((each) => game.opponent === opponentName(this.#setup, each));
  }

  /** Show the game that `find` returns, if any. */
  open(find) {
    return this.#inTurn(async () => {
      const game = await find();
      if (game) await this.#show(game);
    });
  }

  /** `action` changes the game that it is given. `author` is as in a game's `unsaved`. */
  change(action, author = "user") {
    return this.#inTurn(async () => this.#show(this.#changedGame(action, author)));
  }

  /** `find` is given the game, and returns a node of it, or nothing. */
  goTo(find) {
    return this.change((game) => {
      game.cursor = find(game) ?? game.cursor;
    });
  }

  goToNode(node) {
    return this.goTo((game) => game.nodeAt(movesTo(node)));
  }

  /** Resolves to whether it was played. An illegal move changes nothing, and its reason is shown. */
  async play(text) {
    let isPlayed = false;
    await this.#inTurn(async () => {
      if (!this.isOpen) return;
      const { move, winner } = await ask("move", { ...this.game.question(), move: text });
      await this.#show(this.#changedGame((game) => game.play(move, winner), "user"));
      isPlayed = true;
    });
    return isPlayed;
  }

  async hint() {
    this.isHinting = true;
    this.#changed();
    await this.#attempt(this.#work.signal, (signal) => this.#analyse(HINT_SECONDS, signal));
    this.isHinting = false;
    this.#changed();
  }

  lookDeeper() {
    return this.change((game) => {
      game.simulations = this.#deeperSimulations;
      delete game.headers.Review;
    }, "review");
  }

  /** Do again whatever failed for the game shown: keeping it, the engine's reply, the analysis. */
  retry() {
    return this.#inTurn(async () => {
      await ask("position", this.game.question());
      await this.#show(this.game);
    });
  }

  complain(message, canRetry = false) {
    this.problem = message;
    this.canRetry = canRetry;
    this.#changed();
  }

  #inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch((error) => this.#report(error, !(error instanceof Refusal)));
    return this.#queue;
  }

  async #attempt(signal, work) {
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.#report(error, true);
    }
  }

  #report(error, canRetry) {
    this.complain(error.message, canRetry);
    clearTimeout(this.#retryTimer);
    if (error instanceof NoAnswer && this.game) this.#retryTimer = setTimeout(() => this.retry(), 1000 * RETRY_SECONDS);
  }

  #changedGame(action, author) {
    const game = this.game.copy();
    action(game);
    if (!isSame(game.record, this.game.record) && (author === "user" || !game.unsaved)) game.unsaved = author;
    return game;
  }

  /** Whatever was being done for the game as it was is dropped. */
  async #show(game) {
    const hasMoved = !isSame(game.question(), this.game?.question());
    const position = hasMoved ? await ask("position", game.question()) : this.position;
    if (game.key !== this.game?.key && this.game?.unsaved) await this.#keepBeforeLeaving();
    if (hasMoved || game.isAnalysing !== this.game.isAnalysing) Object.assign(this, { position, analysis: null });
    if (game.cursor === game.end) game.conclude(position.winner);
    this.#work.abort();
    this.#work = new AbortController();
    this.game = game;
    this.complain("");
    this.#askForReply();
    if (game.isAnalysing) this.#attempt(this.#work.signal, (signal) => this.#study(signal));
    this.#inTurn(() => this.#keep()); // Neither the caller nor the changes that already wait are held up by the disk.
  }

  /** If the disk refuses, the game goes on, and each later change tries again. */
  async #keep() {
    if (!this.game.unsaved) return;
    try {
      await keepGame(this.game, this.#changed);
      this.#changed();
    } catch (error) {
      error.message = `This game is not saved: ${error.message}`;
      this.#report(error, true);
    }
  }

  async #keepBeforeLeaving() {
    await this.#keep();
    if (this.game.unsaved && this.game.isWorthKeeping && !confirm("This game could not be saved. Leave it anyway?"))
      throw new Error(this.problem);
  }

  async #askForReply() {
    const { game } = this;
    const topic = game.awaitsReply ? `${game.key} ${game.movetext}` : null;
    if (topic === this.#reply?.topic) return;
    this.#reply?.controller.abort();
    const reply = { topic, controller: new AbortController() };
    this.#reply = reply;
    if (!topic) return;
    await this.#attempt(reply.controller.signal, async (signal) => {
      const { move, winner } = await ask("reply", { ...game.question(game.end), level: this.levelIn(game) }, signal);
      await this.change((game) => signal.aborted || game.extend(move, winner), "engine");
    });
    if (this.#reply === reply) this.#reply = null;
  }

  /** A first opinion on this position, the review of the game, then deeper opinions that correct it. */
  async #study(signal) {
    for (const seconds of THINKING_SECONDS) {
      await this.#analyse(seconds, signal);
      await this.#review(signal);
    }
  }

  /** A review that came with the game stays as it is, until a deeper one is asked for. */
  async #review(signal) {
    if (this.game.end === this.game.root || (this.game.headers.Review && !this.game.simulations)) return;
    this.game.simulations ??= this.#setup.simulations;
    for (let isComplete = false; !isComplete; ) {
      const { record, simulations } = this.game;
      const draft = await ask("review", { record, simulations, seconds: DRAFT_SECONDS }, signal);
      isComplete = draft.is_complete;
      await this.#inTurn(async () => {
        if (signal.aborted) return; // The user has changed the game since.
        this.game = this.#changedGame((game) => game.takeReview(draft.record), "review");
        this.#changed();
        await this.#keep();
      });
    }
  }

  async #analyse(seconds, signal) {
    const proof = this.analysis?.proof;
    if (this.position.winner !== null || proof?.plies || proof?.winner === null) return; // No more is to be learnt.
    this.analysis = await ask("analysis", { ...this.game.question(), seconds }, signal);
    this.#changed();
  }
}
