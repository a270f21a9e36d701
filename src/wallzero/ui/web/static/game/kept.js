// Keeping games on the server's disk. A game's `file` has the `name` under which it is kept, the
// `revision` that this tab last read or wrote, and `finished`: its moves there, if it had a result.
// `unanswered` is a record that was sent to it, and may or may not have arrived.

import { NoAnswer, Refusal, ask } from "../server.js";
import { Game, newFile } from "./game.js";

function fileOf(record, name, revision) {
  return { name, revision, finished: record.result === "*" ? null : new Game({ record }).movetext };
}

export async function readGame(name, line) {
  const { record, revision } = await ask("read", { name });
  const game = new Game({ record, isUsers: true });
  game.file = fileOf(record, name, revision);
  game.cursor = game.nodeAt(line) ?? game.end;
  return game;
}

/** A game that this tab showed before. If it was kept, what is on disk may be newer. */
export async function restoreGame(state) {
  if (!state.file.revision || state.unsaved) return new Game(state);
  try {
    const { key, isAnalysing, original, formerLines } = state;
    return Object.assign(await readGame(state.file.name, state.line), { key, isAnalysing, original, formerLines });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return new Game({ ...state, file: newFile(), isUsers: false }); // It has been deleted.
  }
}

/** Write the game's unsaved changes. Only the user's own can make a new file, and `renamed` is told of it first. */
export async function keepGame(game, renamed) {
  if (!game.unsaved) return;
  if (game.file.unanswered) await write(game, game.file.unanswered); // or it would pass for another tab's
  await protectFinishedGame(game, renamed);
  if (!game.isWorthKeeping) {
    if (game.unsaved === "user") await discardFile(game);
  } else if (!(await write(game)) && game.unsaved === "user") {
    game.file = newFile(); // Another tab has gone on with this game, so both versions are kept.
    renamed();
    await write(game);
  }
  game.unsaved = null;
}

/** The moves of a finished game are never rewritten. It has a second file for as long as they differ. */
async function protectFinishedGame(game, renamed) {
  if (game.original?.finished === game.movetext && game.result !== "*") {
    const restored = Object.assign(game.copy(), { file: game.original });
    if (await write(restored)) {
      await discardFile(game);
      game.file = restored.file;
    }
    game.original = null;
  } else if (game.file.finished && game.file.finished !== game.movetext) {
    [game.file, game.original] = [newFile(), game.file];
    renamed();
  }
}

async function write(game, record = game.record) {
  const { name, revision: base, finished } = game.file;
  const is_review = game.unsaved === "review";
  const { revision } = await ask("write", { name, revision: base, record, is_review }).catch((error) => {
    game.file = { ...game.file, unanswered: error instanceof NoAnswer ? record : null };
    throw error;
  });
  game.file = revision ? fileOf(record, name, revision) : { name, revision: base, finished };
  return Boolean(revision);
}

async function discardFile(game) {
  const { name, revision } = game.file;
  if (revision) await ask("delete", { name, revision });
  game.file = { name, revision: null, finished: null };
}
