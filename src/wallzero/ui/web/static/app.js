// Connecting the controls to the game.

import { Board } from "./board/board.js";
import { Editor } from "./board/editor.js";
import { Input } from "./board/input.js";
import { COLOURS, byId, html, say } from "./dom.js";
import { Game, opponentName } from "./game/game.js";
import { readGame, restoreGame } from "./game/kept.js";
import { moveBrowsersGames } from "./game/migration.js";
import { Session } from "./game/session.js";
import { recallTab, rememberTab } from "./game/tab.js";
import { movesTo } from "./game/tree.js";
import { Opener } from "./panels/opener.js";
import { adviceOf, drawPanels, drawSeat } from "./panels/panels.js";
import { showPastGames } from "./panels/past.js";
import { ask, askForSetup } from "./server.js";

const LINK = "#game=";

const setup = await untilDone(askForSetup);
const session = new Session(setup, draw);
const board = new Board(byId("board"), setup.size);
const editor = new Editor(setup, draw);
const input = new Input(
  board,
  (move) => (editor.position ? editor.choose(move) : session.play(move)),
  () => session.complain(""),
);
const opener = new Opener(setup, (find) => session.open(find));
const [level, side] = ["level", "side"].map(byId); // for the next game
let drawn = null; // the game as it was last drawn
let previousName = null; // of the kept game that was shown before it
let isTurned = false; // from the side that is usual for this game

async function untilDone(work) {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      drawProblem(error.message, true);
      await new Promise((resolve) => byId("retry").addEventListener("click", resolve, { once: true }));
    }
  }
}

function drawProblem(message, canRetry) {
  say(byId("problem"), message);
  byId("retry").hidden = !(message && canRetry);
  if (message && !document.body.dataset.mode) say(byId("status"), "The board cannot start");
}

function draw() {
  const { game, position, isOpen, problem, canRetry } = session;
  drawProblem(editor.position ? editor.problem : problem, canRetry && !editor.position);
  if (!game) return;
  if (drawn && drawn.key !== game.key) {
    if (drawn.file.revision && drawn.file.name !== game.file.name) previousName = drawn.file.name;
    isTurned = false;
  }
  drawn = game;
  opener.follow(game);
  const choices = { stamp: setup.stamp, level: level.value, side: side.value };
  rememberTab(setup, { game: game.state, picker: opener.state, choices, previousName });
  const near = Number((game.human === 1) !== isTurned);
  const goal = game.isAnalysing ? null : [setup.size - 1, 0][game.human];
  const scene = editor.position
    ? { position: editor.position, isOpen: true, isEditing: true }
    : { position, isOpen, goal, showsPaths: byId("paths").checked, advice: adviceOf(session) };
  if (scene.position !== board.scene?.position || !scene.isOpen) input.aimAt(null);
  board.draw({ ...scene, isFlipped: near === 1 });
  drawPanels(session, near);
  say(byId("notice"), byId("problem").hidden ? noticeOf(game) : "");
  byId("restore").hidden = !(game.isInVariation || previousName);
  byId("restore").textContent = game.isInVariation ? "Back to the game" : "Last game";
  byId("next-side").hidden = game.human === Number(side.value);
  byId("next-level").hidden = session.levelIn(game) === level.value;
  if (editor.position) drawEditor(near);
}

function drawEditor(near) {
  document.body.dataset.mode = "edit";
  say(byId("status"), "Setting up");
  drawSeat(byId("near"), near, editor.position, COLOURS[near]);
  drawSeat(byId("far"), 1 - near, editor.position, COLOURS[1 - near]);
}

function noticeOf(game) {
  if (editor.position) return "Pick a square for the pawn, or a gap to place or lift a wall.";
  if (input.pending) return `Tap the wall again to place ${input.pending}.`;
  if (game.isAnalysing) return game.cursor.comment;
  if (game.cursor !== game.end) return "Go to the end to play on, or press Analyse to try other moves.";
  if (game.result !== "*") return "Press Analyse for a review of the game, or New game.";
  return game.lastOwnMove ? "" : "Reach the green row first. Each turn, step or place a wall.";
}

/** A kept game against this server's opponent opens for play, and any other for analysis. */
async function readKept(name) {
  const game = await readGame(name);
  game.isAnalysing = !session.levelIn(game);
  return game;
}

const openKept = (name) => session.open(() => readKept(name));
const gameAgainstEngine = (human, position, moves) =>
  Game.against(opponentName(setup, level.value), human, position, moves);
const newGame = () => gameAgainstEngine(Number(side.value), setup.position);

/** The game of this tab, or else the kept game that changed last, or else a new one. */
async function start() {
  const faults = await moveBrowsersGames(setup);
  const tab = recallTab(setup);
  const names = tab.game ? [] : (await ask("kept", {})).games.map(({ name }) => name);
  previousName = tab.previousName ?? names[1] ?? null;
  let game = tab.game ? await restoreGame(tab.game) : names.length ? await readKept(names[0]) : null;
  const lastLevel = game && session.levelIn(game);
  const chosen = tab.choices?.stamp === setup.stamp ? tab.choices : {}; // The command's new options win.
  level.value = chosen.level ?? ((!setup.is_level_given && lastLevel) || setup.level);
  side.value = chosen.side ?? setup.human;
  if (!game || (isFresh(game) && !chosen.stamp)) game = newGame();
  game.isAnalysing ||= !session.levelIn(game);
  if (tab.picker) await opener.restore(tab.picker);
  byId("rules").open = !(previousName || game.isUsers || tab.picker);
  await session.open(() => game);
  if (!session.game) throw new Error(session.problem);
  if (faults.length) session.complain(faults.join(" "));
}

/** Whether it is a game from the usual start in which the user has yet to move. */
const isFresh = (game) => !game.isAnalysing && !game.lastOwnMove && game.position === setup.position;

function changeSide() {
  if (isFresh(session.game)) session.open(newGame);
  else draw();
}

/** It applies at once to a game that is going on. */
function changeLevel() {
  session.change((game) => {
    if (game.result === "*" && session.levelIn(game)) game.opponent = opponentName(setup, level.value);
  });
}

/** Go on with a game against the engine, or begin one from the position shown. */
function play() {
  const { game, position } = session;
  if (!game.isAnalysing) return;
  if (session.levelIn(game) && (game.result === "*" || game.cursor === game.end))
    session.change((shown) => Object.assign(shown, { isAnalysing: false, cursor: shown.end }));
  else if (position.winner !== null) session.open(newGame);
  else session.open(() => gameAgainstEngine(position.turn, game.position, movesTo(game.cursor)));
}

const analyse = () => session.change((game) => Object.assign(game, { isAnalysing: true }));

/** It is for the move shown, even if a step to another is under way. */
function annotate(fields) {
  const { key, cursor } = session.game;
  session.change((game) => game.key === key && game.annotate(movesTo(cursor), fields));
}

/** Play and Analyse both take the position that has been set up, unless it is still the one shown before. */
async function enterMode(enter) {
  if (editor.position) {
    const position = await editor.result();
    if (!position) return;
    if (position !== session.position.text) await session.open(() => Game.of(position, []));
    if (position !== session.position.text) return; // The server has stopped.
    editor.close();
  }
  enter();
}

/** Hand the game's record to `use`, and say so on the button for a moment. */
async function share(id, done, use) {
  const button = byId(id);
  try {
    await use((await ask("text", { record: session.game.record })).text);
  } catch (error) {
    return session.complain(error.message);
  }
  button.dataset.label ??= button.textContent;
  button.textContent = done;
  setTimeout(() => say(button, button.dataset.label), 1500);
}

function followLink() {
  if (!location.hash.startsWith(LINK)) return;
  const text = new URLSearchParams(location.hash.slice(1)).get("game");
  history.replaceState(null, "", location.pathname); // A reload shows the game as it is by then.
  opener.show(text);
}

const toClipboard = (text) => navigator.clipboard.writeText(text);
const download = (text) =>
  html("a", { href: `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`, download: "game.txt" }).click();
const clicks = {
  play: () => enterMode(play),
  analyse: () => enterMode(analyse),
  done: () => enterMode(analyse),
  flip() {
    isTurned = !isTurned;
    input.aimAt(null);
    draw();
  },
  retry: () => session.retry(),
  undo: () => session.change((game) => game.canUndo && game.undo(session.position.winner !== null)),
  hint: () => session.hint(),
  resign: () => confirm("Resign this game?") && session.change((game) => game.resign()),
  new: () => session.open(newGame),
  first: () => session.goTo((game) => game.root),
  back: () => session.goTo((game) => game.cursor.parent),
  forward: () => session.goTo((game) => game.next),
  last: () => session.goTo((game) => game.last),
  promote: () => session.change((game) => game.isInVariation && game.promote()),
  remove: () => session.change((game) => game.cursor.parent && game.remove()),
  deeper: () => session.lookDeeper(),
  restore: () => (session.game.isInVariation ? session.goTo((game) => game.parting) : openKept(previousName)),
  open: () => opener.show(),
  games: () =>
    showPastGames(setup.folder, session.game.file.name, openKept).catch((error) => session.complain(error.message)),
  edit: () => editor.open(session.position),
  copy: () => share("copy", "Copied", toClipboard),
  link: () => share("link", "Copied", (text) => toClipboard(new URL(LINK + encodeURIComponent(text), location))),
  save: () => share("save", "Saved", download),
};
const keys = { ArrowLeft: clicks.back, ArrowRight: clicks.forward, Home: clicks.first, End: clicks.last };
// Not by the event's target: Firefox sends a paste to where the last selection was, even in a closed dialog.
const isBusy = () => document.querySelector("dialog[open], input:not([type=checkbox]):focus") || editor.position;

level.append(...setup.levels.map((name) => html("option", {}, name)));
byId("level-label").hidden = !setup.levels.length;
say(byId("untrained"), setup.note);
await untilDone(start);

for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
level.onchange = changeLevel;
side.onchange = changeSide;
byId("paths").onchange = draw;
byId("mark").onchange = ({ target }) => annotate({ mark: target.value });
byId("comment").oninput = ({ target }) => annotate({ comment: target.value });
byId("typing").onsubmit = async (event) => {
  event.preventDefault();
  const typed = byId("typed").value;
  const move = typed.replace(/[^\p{L}\p{N}]/gu, ""); // one move, so `e3 h` is e3h
  byId("typed").value = "";
  if (move && !(await session.play(move)) && !byId("typed").value)
    Object.assign(byId("typed"), { value: typed }).select();
};
document.onpaste = (event) => {
  if (isBusy()) return;
  event.preventDefault(); // or the text would be pasted again, into the dialog
  opener.show(event.clipboardData.getData("text"));
};
document.onkeydown = (event) => {
  if (!(event.key in keys) || event.defaultPrevented || isBusy() || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (event.target.matches("select")) event.target.blur(); // These keys step through the game, not through a list.
  keys[event.key]();
};
window.onhashchange = followLink;
followLink();
