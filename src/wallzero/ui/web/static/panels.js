// Drawing everything around the board.

import { COLOURS, byId, html, percent, say } from "./dom.js";
import { drawGraph } from "./graph.js";

const MARKS = { mistake: "?", blunder: "??" };
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The top moves, each with the chance of the player who would make it. */
export function adviceOf({ analysis, ply, isAnalysing }) {
  const top = analysis?.top.slice(0, isAnalysing ? undefined : 1) ?? [];
  return top.map(({ move, chance }) => ({ move, chance: ply % 2 ? 1 - chance : chance }));
}

export function drawPanels(game, opponent) {
  drawSeat(byId("near"), game.human, game, "You");
  drawSeat(byId("far"), 1 - game.human, game, opponent);
  byId("status").textContent = statusOf(game);
  say(byId("problem"), game.problem);
  byId("play").ariaPressed = !game.isAnalysing;
  byId("analyse").ariaPressed = game.isAnalysing;
  byId("terms").hidden = byId("hint").hidden = game.isAnalysing;
  byId("analysis").hidden = !game.isAnalysing;
  byId("restore").hidden = !game.original;
  byId("restore").textContent = game.original?.isVariedFrom ? "Back to the game" : "Back to the last game";
  byId("undo").disabled = game.undoPly < 0;
  byId("hint").disabled = !game.isOpen;
  byId("first").disabled = byId("back").disabled = game.ply === 0;
  byId("last").disabled = byId("forward").disabled = game.ply === game.moves.length;
  byId("copy").disabled = byId("save").disabled = !game.moves.length;
  const judgements = game.isAnalysing ? game.judgements : [];
  drawMoves(game, judgements);
  if (game.isAnalysing) drawAnalysis(game, judgements);
}

function statusOf(game) {
  const { winner } = game.position;
  if (game.isAnalysing) return game.isOver ? `${COLOURS[winner]} won` : `${COLOURS[game.ply % 2]} to move`;
  if (game.isOver) return winner === game.human ? "You won" : "You lost";
  if (game.ply < game.moves.length) return `After ply ${game.ply} of ${game.moves.length}`;
  if (game.awaitsReply) return game.problem ? "No reply; press Play to ask again" : "Thinking…";
  return game.analysis ? `Your move: try ${game.analysis.top[0].move}` : "Your move";
}

function drawSeat(seat, player, game, name) {
  const { paths, walls_left } = game.position;
  seat.className = `seat player-${player}`;
  seat.classList.toggle("to-move", !game.isOver && game.ply % 2 === player);
  seat.querySelector("b").textContent = game.isAnalysing ? COLOURS[player] : name;
  seat.querySelector(".steps").textContent = `${counted(paths[player].length, "step")} to go`;
  const walls = Array.from({ length: walls_left[player] }, () => html("i"));
  seat.querySelector(".stock").replaceChildren(...walls, counted(walls.length, "wall"));
}

/** Buttons are updated in place, so that one being clicked or focused survives a redraw. */
function fill(parent, tag, count) {
  while (parent.children.length > count) parent.lastChild.remove();
  while (parent.children.length < count) parent.append(html(tag));
  return [...parent.children];
}

function drawMoves(game, judgements) {
  const [list, plies] = [byId("moves"), game.moves.length];
  const turns = fill(list, "li", Math.ceil(plies / 2));
  const buttons = turns.flatMap((turn, index) => fill(turn, "button", Math.min(2, plies - 2 * index)));
  buttons.forEach((button, index) => {
    const [fault, isCurrent] = [judgements[index]?.fault, index === game.ply - 1];
    if (isCurrent && button.ariaCurrent !== "true") list.scrollTop = button.offsetTop - list.clientHeight / 2;
    button.textContent = game.moves[index] + (MARKS[fault] ?? "");
    button.className = fault ?? "";
    button.ariaCurrent = isCurrent;
    button.onclick = () => game.goTo(index + 1);
  });
}

function drawAnalysis(game, judgements) {
  const { analysis, isOver, position } = game;
  const chance = isOver ? 1 - position.winner : (analysis?.chance ?? judgements[game.ply - 1]?.chance_after);
  if (chance !== undefined) byId("meter").firstChild.style.width = percent(chance);
  byId("chance").textContent = chance === undefined ? "…" : `White ${percent(chance)}, Black ${percent(1 - chance)}`;
  byId("effort").textContent = !analysis ? "" : analysis.is_proven ? "solved" : counted(analysis.simulations, "visit");
  byId("line").textContent = byId("line").title = analysis ? `Best line: ${analysis.line.join(" ")}` : "";
  const advice = adviceOf(game);
  fill(byId("top"), "button", advice.length).forEach((button, rank) => {
    button.textContent = `${advice[rank].move} ${percent(advice[rank].chance)}`;
    button.onclick = () => game.play(advice[rank].move);
  });
  drawGraph(byId("graph"), judgements, game.ply, (ply) => game.goTo(ply));
  byId("verdict").textContent = verdictOf(game, judgements);
}

function verdictOf(game, judgements) {
  const [latest, pending] = [judgements[game.ply - 1], judgements.indexOf(undefined)];
  if (latest?.fault) return `${game.moves[game.ply - 1]} was a ${latest.fault}; ${latest.best} was better.`;
  if (pending >= 0) return `Reviewing ply ${pending + 1} of ${judgements.length}…`;
  const faults = (player) => judgements.filter((each, index) => index % 2 === player && each.fault).length;
  return judgements.length ? `Mistakes: ${faults(0)} by White, ${faults(1)} by Black.` : "";
}
