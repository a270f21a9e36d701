// One game: its record, where it is kept, and the place in it that is shown.

import { COLOURS } from "../dom.js";
import {
  addChild,
  childOf,
  hasNotesAfter,
  isReviewsLine,
  leafOf,
  lineTo,
  movesTo,
  pliesFrom,
  putFirst,
  treeOf,
} from "./tree.js";

export const HUMAN = "You";
const WINS = ["1-0", "0-1"];
const UNFINISHED = { result: "*" };
const REVIEW_HEADERS = ["Review", "WhiteAccuracy", "BlackAccuracy"];

const localTime = (time) => new Date(time).toLocaleString("sv"); // as 2026-03-01 18:05:09

export const opponentName = ({ opponent, levels }, level) => (levels.length ? `${opponent} (${level})` : opponent);

/** Of a game that is not on disk yet. Its name begins with its date. */
export function newFile(time = Date.now(), id = crypto.randomUUID()) {
  const name = `${localTime(time).replace(" ", "-").replaceAll(":", "")}-${id.slice(0, 8)}`;
  return { name, revision: null, finished: null };
}

export class Game {
  root; // the node of the start
  end; // of the last move as it was played
  cursor; // of the move that is shown
  position; // at the start
  preface; // the comment before the first move
  headers;
  result;

  key = crypto.randomUUID(); // shared by the copies that its changes make
  isAnalysing = true;
  isUsers = false; // The user has moved or written in it.
  file = newFile();
  original = null; // the file of the finished game of which this is a changed version
  unsaved = null; // who made the changes that are not on disk: "user", "engine" or "review"
  formerLines = []; // the `line`, `outcome` and `edited` plies of each main line that Promote has replaced
  simulations = null; // of a review that was made on this page
  edits = []; // what Undo goes back to

  /** `line` holds the moves to the cursor. */
  constructor({ record, line = [], ...fields }) {
    Object.assign(this, fields);
    this.#load(record, line);
  }

  static of(position, moves) {
    return new Game({ record: { position, plies: moves.map((move) => ({ move })) }, line: moves });
  }

  /** A new game of the user, on the side `human`, against `opponent`. */
  static against(opponent, human, position, moves = []) {
    const date = localTime(Date.now()).slice(0, 10).replaceAll("-", "."); // as PGN has it
    const [White, Black] = human ? [opponent, HUMAN] : [HUMAN, opponent];
    return Object.assign(Game.of(position, moves), { headers: { Date: date, White, Black }, isAnalysing: false });
  }

  copy() {
    return new Game({ ...this.state, simulations: this.simulations, edits: [...this.edits] });
  }

  /** What outlasts a reload. */
  get state() {
    const { key, isAnalysing, file, original, unsaved } = this;
    return { ...this.#snapshot, key, isAnalysing, file, original, unsaved };
  }

  get #snapshot() {
    return { record: this.record, line: movesTo(this.cursor), isUsers: this.isUsers, formerLines: this.formerLines };
  }

  get record() {
    const edited = this.#editedPlies;
    return {
      position: this.position,
      plies: pliesFrom(this.root.children[0], this.end),
      headers: { ...this.headers, ...(edited.length && { Edited: edited.join(" ") }) },
      comment: this.preface,
      result: this.result,
    };
  }

  get #editedPlies() {
    return this.mainLine.filter(({ isEdited }) => isEdited).map(({ depth }) => depth);
  }

  #load({ position, plies, headers = {}, comment = "", result = "*" }, line) {
    Object.assign(this, { position, headers: { ...headers }, preface: comment, result });
    [this.root, this.end] = treeOf(plies);
    this.cursor = line.reduce((node, move) => childOf(node, move) ?? addChild(node, { move }), this.root);
    if (!/^\d+( \d+)*$/.test(headers.Edited)) return;
    const edited = headers.Edited.split(" ").map(Number);
    for (const node of this.mainLine) node.isEdited = edited.includes(node.depth);
    delete this.headers.Edited;
  }

  /** The position after `node`, as the server is asked about it. */
  question(node = this.cursor) {
    return { position: this.position, moves: movesTo(node).join(" ") };
  }

  nodeAt(line) {
    return line?.reduce((node, move) => node && childOf(node, move), this.root);
  }

  /** Counted from White's first move, which a set-up position may skip. */
  plyAfter(node) {
    return node.depth + this.position.endsWith("b");
  }

  get mainLine() {
    return lineTo(this.end);
  }

  get movetext() {
    return movesTo(this.end).join(" ");
  }

  /** The last node up to the cursor that is of the game as it was played. */
  get parting() {
    const main = this.mainLine;
    return lineTo(this.cursor).findLast((node, index) => node === main[index]) ?? this.root;
  }

  get isInVariation() {
    return this.parting !== this.cursor;
  }

  get next() {
    return this.cursor === this.end ? undefined : this.cursor.children[0];
  }

  get last() {
    return this.isInVariation ? leafOf(this.cursor) : this.end;
  }

  /** The user's side in a game against an engine, or null. */
  get human() {
    const side = COLOURS.findIndex((colour) => this.headers[colour] === HUMAN);
    return side < 0 ? null : side;
  }

  get opponent() {
    return this.human === null ? null : this.headers[COLOURS[1 - this.human]];
  }

  set opponent(name) {
    this.headers[COLOURS[1 - this.human]] = name;
  }

  get winner() {
    return WINS.includes(this.result) ? WINS.indexOf(this.result) : null;
  }

  get #outcome() {
    return { result: this.result, termination: this.headers.Termination };
  }

  set #outcome({ result, termination }) {
    this.result = result;
    if (termination) this.headers.Termination = termination;
    else delete this.headers.Termination;
  }

  get awaitsReply() {
    return !this.isAnalysing && this.result === "*" && this.plyAfter(this.end) % 2 !== this.human;
  }

  get lastOwnMove() {
    return this.mainLine.findLast((node) => this.plyAfter(node) % 2 !== this.human);
  }

  get isWorthKeeping() {
    return this.isUsers && (this.end !== this.root || Boolean(this.preface));
  }

  get canUndo() {
    return this.isAnalysing ? this.edits.length > 0 : this.cursor === this.end && Boolean(this.lastOwnMove);
  }

  /** The user's legal move at the cursor. Analysis never adds to a finished game, or to an engine's. */
  play(move, winner) {
    const known = childOf(this.cursor, move);
    if (this.isAnalysing && known) {
      this.cursor = known;
      return;
    }
    if (this.isAnalysing) this.#remember();
    if (this.isAnalysing && this.end === this.root && this.human !== null)
      for (const colour of COLOURS) delete this.headers[colour]; // The user moves both sides from the start.
    const grows = !this.isAnalysing || this.end === this.root || (this.result === "*" && this.human === null);
    if (this.cursor === this.end && grows) this.extend(move, winner);
    else this.cursor = addChild(this.cursor, { move });
    this.isUsers = true;
  }

  /** The cursor follows only if it was at the end. */
  extend(move, winner) {
    const node = childOf(this.end, move) ?? addChild(this.end, { move });
    if (this.cursor === this.end) this.cursor = node;
    if (!this.isAnalysing) this.#forgetEdits();
    this.#endAt(node);
    this.conclude(winner);
  }

  conclude(winner) {
    if (winner !== null && this.result === "*") this.result = WINS[winner];
  }

  resign() {
    if (this.result !== "*") return;
    this.#outcome = { result: WINS[1 - this.human], termination: "resignation" };
    this.cursor = this.end;
    this.#forgetEdits();
  }

  /** Take back the last edit or, against the engine, a resignation or the user's last move. */
  undo(hasPawnWon) {
    if (this.isAnalysing) {
      const { record, line, isUsers, formerLines } = this.edits.pop();
      Object.assign(this, { isUsers, formerLines });
      this.#load(record, line);
      return;
    }
    this.#forgetEdits();
    if (this.result !== "*" && !hasPawnWon) {
      this.#outcome = UNFINISHED;
      return;
    }
    this.cursor = this.lastOwnMove.parent;
    if (this.result === "*" && hasNotesAfter(this.cursor)) this.file = newFile(); // The old file keeps them.
    this.cursor.children = [];
    this.#endAt(this.cursor);
    this.isUsers &&= Boolean(this.lastOwnMove) || hasNotesAfter(this.root);
  }

  /** Put the cursor's variation in the place of the line that it branches from. */
  promote() {
    this.#remember();
    const first = lineTo(this.cursor).findLast((node) => node.parent === this.end || node.parent.children[0] !== node);
    if (first.parent === this.parting) {
      const former = { line: movesTo(this.end), outcome: this.#outcome, edited: this.#editedPlies };
      this.formerLines = [...this.formerLines, former];
      this.#endAt(leafOf(first));
    } else putFirst(first);
  }

  /** Delete the cursor's move and all after it. The game ends there, or returns to what Promote replaced. */
  remove() {
    this.#remember();
    const { cursor: node, isInVariation } = this;
    const { parent } = node;
    if (isInVariation && this.parting !== this.end) this.#overruleReview(this.parting.children[0]);
    this.cursor = parent;
    parent.children = parent.children.filter((child) => child !== node);
    if (isInVariation) return;
    const passesParent = (end) => end && [this.root, ...lineTo(end)].includes(parent);
    const former = this.formerLines.map(({ line }) => this.nodeAt(line)).findLast(passesParent);
    if (!former) parent.children = parent.children.filter((child) => !isReviewsLine(child));
    // A record cannot hold variations of no move, so at the start the first of them becomes the game.
    this.#endAt(former ?? (parent === this.root ? leafOf(parent) : parent));
  }

  /** A comment that is typed letter by letter is one edit. */
  annotate(line, fields) {
    const [node, place] = [this.nodeAt(line), line.join()];
    if (!node) return;
    if (this.edits.at(-1)?.annotated !== place) this.#remember(place);
    this.#overruleReview(node);
    Object.assign(node, fields);
  }

  /** `record` is this game's with a review, which leaves the moves in the `Edited` header alone. */
  takeReview(record) {
    this.#load(record, movesTo(this.cursor));
  }

  /** Every move that a review finds fault with has a mark. */
  #overruleReview(node) {
    node.isEdited ||= Boolean(node.mark);
  }

  #remember(annotated) {
    this.edits.push({ ...this.#snapshot, annotated });
    this.isUsers = true;
  }

  #forgetEdits() {
    Object.assign(this, { edits: [], formerLines: [], original: null });
  }

  /** Make the line to `node` the game. One that was the game before has its result and its edited plies again. */
  #endAt(node) {
    const { outcome = UNFINISHED, edited = [] } =
      this.formerLines.findLast(({ line }) => this.nodeAt(line) === node) ?? {};
    for (const each of lineTo(node)) {
      putFirst(each);
      each.isEdited ||= edited.includes(each.depth);
    }
    this.end = node;
    this.#outcome = outcome;
    for (const name of REVIEW_HEADERS) delete this.headers[name];
  }
}
