// The dialog in which a game is pasted, or read from a file.

import { byId, html, say } from "./dom.js";
import { ask } from "./server.js";

/** `review` is called with the moves of the chosen game. Returns a function that opens the dialog. */
export function setUpOpener(setup, review) {
  const [dialog, text, file, dialect, which] = ["opener", "text", "file", "dialect", "which"].map(byId);
  const complain = (message) => say(byId("open-problem"), message);
  const offer = (games) => {
    const options = games.map((moves, index) => html("option", {}, `${index + 1}: ${moves.length} plies`));
    which.replaceChildren(...options);
    byId("which-label").hidden = !games.length;
  };
  const reset = () => (offer([]), complain(""));

  async function read() {
    const { games } = await ask("games", { moves: text.value, dialect: dialect.value });
    if (!games.length) throw new Error("There are no moves here.");
    if (games.length > 1 && !which.length) return offer(games);
    dialog.close();
    review(games[Math.max(0, which.selectedIndex)]);
  }

  async function readFile([chosen]) {
    if (chosen.size > setup.most_bytes) {
      throw new Error(`${chosen.name} is over ${setup.most_bytes / 1024} kB; paste one of its games.`);
    }
    const bytes = await chosen.arrayBuffer();
    try {
      text.value = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      throw new Error(`${chosen.name} is not UTF-8 text; unpack it, or save it as UTF-8.`);
    }
    await read();
  }

  const complaining = (work) => work.catch((error) => complain(error.message));
  dialect.append(...setup.dialects.map((name) => html("option", {}, name)));
  text.oninput = dialect.onchange = reset;
  file.onchange = () => (reset(), file.files.length && complaining(readFile(file.files)));
  byId("review").onclick = () => complaining(read());
  byId("cancel").onclick = () => dialog.close();

  return (pasted = "") => {
    [text.value, file.value] = [pasted, ""];
    reset();
    dialog.showModal();
    if (pasted) complaining(read());
  };
}
