// Drawing everything around the board.

import { COLOURS, byId, counted, fill, html, percent, say } from "../dom.js";
import { FAULTS, drawGraph } from "./graph.js";
import { drawMoves } from "./moves.js";

const WALLS = { h: "horizontal", v: "vertical" };
let commented = null; // the game and move whose comment is in the field

/** The top moves, each with the chance of the player who would make it. */
export function adviceOf({ analysis, position, game }) {
  const top = analysis?.top.slice(0, game.isAnalysing ? undefined : 1) ?? [];
  return top.map(({ move, chance }) => ({ move, chance: position.turn ? 1 - chance : chance }));
}

/** `near` is the player at the bottom of the board. */
export function drawPanels(session, near) {
  const { game, position, isOpen, isHinting } = session;
  const nameOf = (player) => game.headers[COLOURS[player]] ?? COLOURS[player];
  drawSeat(byId("near"), near, position, nameOf(near));
  drawSeat(byId("far"), 1 - near, position, nameOf(1 - near));
  say(byId("status"), statusOf(session));
  const hasEnded = game.cursor === game.end && game.result !== "*";
  say(byId("ending"), hasEnded && !game.isAnalysing ? statusOf(session) : "");
  byId("console").classList.toggle("ended", hasEnded);
  say(byId("spoken"), spoken(position));
  byId("play").ariaPressed = !game.isAnalysing;
  byId("analyse").ariaPressed = game.isAnalysing;
  document.body.dataset.mode = game.isAnalysing ? "analyse" : "play";
  const enabled = {
    undo: game.canUndo,
    hint: isOpen && !isHinting,
    resign: game.result === "*" && game.lastOwnMove,
    first: game.cursor.parent,
    back: game.cursor.parent,
    forward: game.next,
    last: game.next,
    promote: game.isInVariation,
    remove: game.cursor.parent,
    mark: game.cursor.parent,
    comment: game.cursor.parent,
    deeper: session.canLookDeeper,
  };
  for (const [id, isEnabled] of Object.entries(enabled)) byId(id).disabled = !isEnabled;
  drawMoves(session);
  if (game.isAnalysing) drawAnalysis(session);
}

function statusOf({ game, position, analysis, problem, isHinting }) {
  const isAtEnd = game.cursor === game.end;
  const how = position.winner === null ? ` (${game.result})` : "";
  if (isAtEnd && game.result !== "*") {
    if (game.winner === null) return "Drawn";
    if (game.isAnalysing && game.headers.Termination === "resignation") return `${COLOURS[1 - game.winner]} resigned`;
    if (game.isAnalysing) return `${COLOURS[position.winner ?? game.winner]} won${how}`;
    if (game.winner === game.human) return "You won";
    return how ? "You resigned" : "You lost";
  }
  if (position.winner !== null) return `${COLOURS[position.winner]} won`;
  if (game.isAnalysing) return `${COLOURS[position.turn]} to move`;
  if (!isAtEnd) return "Looking back";
  if (game.awaitsReply) return problem ? "No reply" : "Thinking…";
  if (isHinting) return "Looking for a hint…";
  return analysis ? `Your move: try ${analysis.top[0].move}` : "Your move";
}

/** The last move, for a screen reader. */
function spoken({ moves, turn }) {
  const move = moves.at(-1);
  if (!move) return "";
  return `${COLOURS[1 - turn]} ${move[2] ? `places a ${WALLS[move[2]]} wall, ${move}` : `moves to ${move}`}.`;
}

export function drawSeat(seat, player, { paths, walls_left, turn, winner }, name) {
  seat.className = `seat player-${player}`;
  seat.classList.toggle("to-move", winner === null && turn === player);
  seat.querySelector("b").textContent = name;
  seat.querySelector(".steps").textContent = `${counted(paths[player].length, "step")} to go`;
  const walls = Array.from({ length: walls_left[player] }, () => html("i"));
  seat.querySelector(".stock").replaceChildren(...walls, counted(walls.length, "wall"));
}

function drawAnalysis(session) {
  const { game, analysis, position } = session;
  const reviewed = game.cursor.chance === null ? undefined : game.cursor.chance / 100;
  const chance = position.winner !== null ? 1 - position.winner : (analysis?.chance ?? reviewed);
  if (chance !== undefined) byId("meter").firstChild.style.width = percent(chance);
  byId("chance").textContent = chancesOf(chance, analysis?.proof);
  byId("effort").textContent = !analysis ? "" : analysis.proof ? "solved" : counted(analysis.simulations, "visit");
  byId("line").textContent = byId("line").title = analysis ? `Best line: ${analysis.line.join(" ")}` : "";
  const advice = adviceOf(session);
  fill(byId("top"), "button", advice.length).forEach((button, rank) => {
    button.textContent = `${advice[rank].move} ${percent(advice[rank].chance)}`;
    button.onclick = () => session.play(advice[rank].move);
  });
  drawGraph(byId("graph"), game.mainLine, game.parting.depth, (ply) =>
    session.goTo((shown) => [shown.root, ...shown.mainLine][ply]),
  );
  byId("verdict").textContent = verdictOf(game);
  byId("mark").value = game.cursor.mark;
  const place = `${game.key} ${position.moves}`;
  if (document.activeElement !== byId("comment") || place !== commented) byId("comment").value = game.cursor.comment;
  commented = place;
}

function chancesOf(chance, proof) {
  if (chance === undefined) return "…";
  if (!proof) return `White ${percent(chance)}, Black ${percent(1 - chance)}`;
  if (proof.winner === null) return "A draw with best play";
  const plies = proof.plies === 1 ? "1 ply" : `${proof.plies} plies`;
  return `${COLOURS[proof.winner]} wins${proof.plies ? ` in ${plies}` : ""}`;
}

function verdictOf(game) {
  const { mainLine, headers } = game;
  if (!mainLine.length) return "";
  if (!headers.Review) {
    const left = mainLine.filter(({ chance }) => chance === null).length;
    return left ? `Reviewing: ${counted(left, "move")} to go…` : "Checking the swings more deeply…";
  }
  return COLOURS.map((colour, player) => {
    const marks = mainLine.filter((node) => game.plyAfter(node) % 2 !== player).map(({ mark }) => mark);
    const counts = Object.entries(FAULTS).map(([mark, name]) => [marks.filter((each) => each === mark).length, name]);
    const faults =
      counts
        .filter(([count]) => count)
        .map((each) => counted(...each))
        .join(", ") || "no mistakes";
    const accuracy = headers[`${colour}Accuracy`];
    return `${colour}: ${accuracy ? `${accuracy}% accuracy, ` : ""}${faults}`;
  }).join("\n");
}
