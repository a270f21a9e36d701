// Connecting the controls to the game.

import { Board } from "./board.js";
import { byId, html, say } from "./dom.js";
import { Game } from "./game.js";
import { setUpOpener } from "./opener.js";
import { adviceOf, drawPanels } from "./panels.js";
import { ask } from "./server.js";

const setup = await ask("setup");
const storageKey = `game ${setup.size} ${setup.walls} ${setup.player}`; // so that a reload loses nothing
const stored = JSON.parse(sessionStorage.getItem(storageKey)) ?? { ...setup, moves: [], original: null, isAnalysing: false };
const game = new Game(stored, draw);
const board = new Board(byId("board"), setup.size, (move) => game.play(move));
const openDialog = setUpOpener(setup, (moves) => ((game.isAnalysing = true), game.begin(moves)));

function draw() {
  if (!game.position) return say(byId("problem"), game.problem);
  const { position, isOpen, moves, original, isAnalysing, human, level } = game;
  board.draw({ position, isOpen, isFlipped: human === 1, showsPaths: byId("paths").checked, advice: adviceOf(game) });
  drawPanels(game, setup.player);
  sessionStorage.setItem(storageKey, JSON.stringify({ moves, original, isAnalysing, human, level }));
}

const gameText = () => `${game.moves.join(" ")}\n`;

function change(fields) {
  Object.assign(game, fields);
  game.goTo();
}

async function copy() {
  await navigator.clipboard.writeText(gameText());
  byId("copy").textContent = "Copied";
  setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
}

const clicks = {
  play: () => change({ isAnalysing: false }),
  analyse: () => change({ isAnalysing: true }),
  undo: () => game.undo(),
  hint: () => game.hint(),
  new: () => game.begin([]),
  first: () => game.goTo(0),
  back: () => game.step(-1),
  forward: () => game.step(1),
  last: () => game.goTo(Infinity),
  restore: () => game.restore(),
  open: () => openDialog(),
  copy,
  save: () => html("a", { href: `data:text/plain,${encodeURIComponent(gameText())}`, download: "game.txt" }).click(),
};
const keys = { ArrowLeft: clicks.back, ArrowRight: clicks.forward, Home: clicks.first, End: clicks.last };

const isTyping = ({ target }) => target.closest("input:not([type=checkbox]), select, dialog");

for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
byId("level").append(...setup.levels.map((level) => html("option", {}, level)));
byId("level-label").hidden = !setup.levels.length;
[byId("level").value, byId("side").value] = [game.level, game.human];
byId("level").onchange = ({ target }) => change({ level: target.value });
byId("side").onchange = ({ target }) => change({ human: Number(target.value) });
byId("paths").onchange = draw;
byId("typing").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("typed").value.replace(/[^\p{L}\p{N}]/gu, ""); // one move, so `e3 h` is e3h
  if (!typed || !game.isOpen) return;
  byId("typed").value = "";
  game.play(typed);
};
document.onpaste = (event) => void (isTyping(event) || openDialog(event.clipboardData.getData("text")));
document.onkeydown = (event) => {
  if (!(event.key in keys) || event.defaultPrevented || isTyping(event) || event.altKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
};

game.goTo();
