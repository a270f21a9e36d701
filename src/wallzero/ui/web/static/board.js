// The board: drawing a position, and turning pointer and keys into moves.

import { percent, svg } from "./dom.js";

const PITCH = 100; // from one square to the next
const GAP = 18;
const MARGIN = 30;
const ARROWS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1] };
const NEXT_ORIENTATION = { "": "h", h: "v", v: "" };

const parse = (move) => ({
  column: move.charCodeAt(0) - 97,
  row: move[1] - 1,
  orientation: move.slice(2),
});
const name = ({ row, column, orientation }) =>
  `${String.fromCharCode(97 + column)}${row + 1}${orientation}`;

export class Board {
  #element; #size; #play; #layers; #scene;
  #aim = null; // the move that is previewed
  #pointerType = "mouse";

  /** `play` is called with each move that the person chooses, legal or not. */
  constructor(element, size, play) {
    [this.#element, this.#size, this.#play] = [element, size, play];
    this.#layers = {
      ground: svg("g"),
      pawns: svg("g", {}, ...[0, 1].map((player) => svg("circle", { class: `pawn player-${player}`, r: 28 }))),
      marks: svg("g"),
      aim: svg("g"),
    };
    element.setAttribute("viewBox", `${-MARGIN} ${-MARGIN} ${size * PITCH + 2 * MARGIN} ${size * PITCH + 2 * MARGIN}`);
    element.append(...Object.values(this.#layers));
    element.onpointerdown = (event) => (this.#pointerType = event.pointerType);
    element.onpointermove = (event) => event.pointerType === "mouse" && this.#aimAt(this.#moveUnder(event));
    element.onpointerleave = (event) => event.pointerType === "mouse" && this.#aimAt(null);
    // Only Tab gives it the keys; after a click the arrows should still step through the game.
    element.onmousedown = (event) => (event.preventDefault(), document.activeElement.blur());
    element.onclick = (event) => this.#click(event);
    element.onkeydown = (event) => this.#key(event);
    element.onblur = () => this.#aimAt(null);
  }

  /** `scene` has the server's `position`, and `isFlipped`, `isOpen`, `showsPaths` and `advice`. */
  draw(scene) {
    const { position, isOpen, showsPaths, advice } = scene;
    const keepsAim = isOpen && position === this.#scene?.position;
    this.#scene = scene;
    const last = position.moves.at(-1);
    const piece = (move, kind) => this.#shape(move, move === last ? `${kind} last` : kind);
    const lines = [...Array(this.#size).keys()];
    const squares = lines.flatMap((row) => lines.map((column) => name({ row, column, orientation: "" })));
    const targets = isOpen ? position.legal.filter((move) => move.length === 2) : [];
    this.#layers.ground.replaceChildren(
      ...squares.map((square) => piece(square, "square")),
      ...lines.flatMap((line) => this.#labels(line)),
      ...(showsPaths ? [0, 1].map((player) => this.#path(player)) : []),
      ...targets.map((move) => svg("circle", { class: "target", r: 12, transform: this.#shift(move) })),
      ...position.walls.map((wall) => piece(wall, "wall")),
    );
    position.pawns.forEach((square, player) => {
      const pawn = this.#layers.pawns.children[player];
      const [x, y] = this.#centre(square);
      pawn.style.transform = `translate(${x}px, ${y}px)`;
      pawn.dataset.square = square;
    });
    this.#layers.marks.replaceChildren(...advice.map((each, rank) => this.#advice(each, rank)).reverse());
    this.#aimAt(keepsAim ? this.#aim : null);
  }

  /** Of a square, or of the corner at a wall's middle. The second player sees the board turned. */
  #centre(move) {
    const { row, column, orientation } = parse(move);
    const offset = orientation ? 1 : 0.5;
    return this.#turned([column + offset, this.#size - row - offset]).map((each) => each * PITCH);
  }

  #turned(point) {
    return this.#scene.isFlipped ? point.map((each) => this.#size - each) : point;
  }

  #shift(move) {
    return `translate(${this.#centre(move)})`;
  }

  #shape(move, kind) {
    const [side, span] = [PITCH - GAP, 2 * PITCH - GAP];
    const [width, height] = { "": [side, side], h: [span, GAP], v: [GAP, span] }[move.slice(2)];
    const [x, y] = this.#centre(move);
    return svg("rect", { class: kind, "data-move": move, x: x - width / 2, y: y - height / 2, width, height, rx: 7 });
  }

  #labels(line) {
    const square = name({ row: line, column: line, orientation: "" });
    const [x, y] = this.#centre(square);
    const style = { "font-size": 11 + this.#size };
    return [
      svg("text", { x, y: this.#size * PITCH + 10, ...style }, square[0]),
      svg("text", { x: -10, y, ...style }, square[1]),
    ];
  }

  #path(player) {
    const { pawns, paths } = this.#scene.position;
    const points = [pawns[player], ...paths[player]].map((square) => this.#centre(square)).join(" ");
    const aside = player ? 8 : -8; // so that both show where they coincide
    return svg("polyline", { class: `path player-${player}`, points, transform: `translate(${aside} ${aside})` });
  }

  #advice({ move, chance }, rank) {
    const [x, y] = this.#centre(move);
    const badge = svg("rect", { x: x - 33, y: y - 17, width: 66, height: 34, rx: 17 });
    return svg(
      "g",
      { class: rank ? "advice" : "advice best", "data-advice": move },
      ...(move.length === 3 ? [this.#shape(move, ""), badge] : [svg("circle", { cx: x, cy: y, r: 33 })]),
      svg("text", { x, y }, percent(chance)),
    );
  }

  #aimAt(move) {
    this.#aim = move;
    const isLegal = Boolean(move) && this.#scene.position.legal.includes(move);
    this.#layers.aim.replaceChildren(...(move ? [this.#shape(move, isLegal ? "aim" : "aim illegal")] : []));
    this.#element.classList.toggle("aiming", isLegal);
    this.#element.setAttribute("aria-label", move ? `Board, aiming at ${move}` : "Board");
  }

  #clamped(row, column, orientation) {
    const within = (line) => Math.max(0, Math.min(line, this.#size - (orientation ? 2 : 1)));
    return name({ row: within(row), column: within(column), orientation });
  }

  /** A legal step if the pointer is on its square; otherwise the nearest wall, if one is near. */
  #moveUnder({ clientX, clientY }, reach = 0.25) {
    if (!this.#scene?.isOpen) return null;
    const { legal, walls_left, moves } = this.#scene.position;
    const point = new DOMPoint(clientX, clientY).matrixTransform(this.#element.getScreenCTM().inverse());
    const [across, down] = this.#turned([point.x / PITCH, point.y / PITCH]);
    const up = this.#size - down;
    const nearestGap = (place) => Math.max(1, Math.min(Math.round(place), this.#size - 1));
    const [offAcross, offUp] = [across, up].map((place) => Math.abs(place - nearestGap(place)));
    const off = Math.min(offAcross, offUp);
    const square = this.#clamped(Math.floor(up), Math.floor(across), "");
    if (legal.includes(square) && off > GAP / PITCH / 2) return square;
    if (off > reach || !walls_left[moves.length % 2]) return null;
    return this.#clamped(nearestGap(up) - 1, nearestGap(across) - 1, offUp < offAcross ? "h" : "v");
  }

  /** A finger cannot hover, so its first tap previews a wall and a second on that wall plays it. */
  #click(event) {
    const isTap = this.#pointerType !== "mouse";
    const isOnAim = isTap && this.#aim && event.target.parentNode === this.#layers.aim;
    const move = isOnAim ? this.#aim : this.#moveUnder(event, isTap ? 0.5 : undefined);
    if (isTap && move?.length === 3 && move !== this.#aim) this.#aimAt(move);
    else if (move) this.#play(move);
  }

  #key(event) {
    if (!this.#scene?.isOpen || event.ctrlKey || event.metaKey || event.altKey) return;
    const { pawns, moves } = this.#scene.position;
    const { row, column, orientation } = parse(this.#aim ?? pawns[moves.length % 2]);
    if (event.key in ARROWS) {
      const [rows, columns] = ARROWS[event.key].map((step) => (this.#scene.isFlipped ? -step : step));
      this.#aimAt(this.#clamped(row + rows, column + columns, orientation));
    } else if (event.key.toLowerCase() === "w") {
      this.#aimAt(this.#clamped(row, column, NEXT_ORIENTATION[orientation]));
    } else if (["Enter", " "].includes(event.key) && this.#aim) {
      this.#play(this.#aim);
    } else if (event.key === "Escape") {
      this.#aimAt(null);
    } else {
      return;
    }
    event.preventDefault();
  }
}
