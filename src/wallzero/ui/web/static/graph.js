// The evaluation graph: White's chance after each ply, with the faults marked.

import { svg } from "./dom.js";

const [WIDTH, HEIGHT] = [320, 72];

/** `judgements` has an entry for each ply of the game, undefined until that ply is reviewed. */
export function drawGraph(element, judgements, shownPly, goTo) {
  const plies = Math.max(1, judgements.length);
  const at = (ply, chance) => [(WIDTH * ply) / plies, HEIGHT * (1 - chance)];
  const known = judgements.filter(Boolean);
  const curve = known.map((each, index) => at(index + 1, each.chance_after));
  if (known.length) curve.unshift(at(0, known[0].chance_before));
  const area = (kind, edge) =>
    svg("polygon", { class: kind, points: [at(0, edge), ...curve, at(known.length, edge)].join(" ") });
  const [now] = at(shownPly, 0);
  element.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  element.replaceChildren(
    area("white", 0),
    area("black", 1),
    svg("line", { class: "even", x2: WIDTH, y1: HEIGHT / 2, y2: HEIGHT / 2 }),
    svg("line", { class: "now", x1: now, x2: now, y2: HEIGHT }),
    ...known.flatMap(({ fault }, index) => {
      const [cx, cy] = curve[index + 1];
      return fault ? [svg("circle", { class: fault, cx, cy: Math.max(4, Math.min(cy, HEIGHT - 4)), r: 4 })] : [];
    }),
  );
  element.onpointerdown = ({ offsetX }) => goTo(Math.round((plies * offsetX) / element.clientWidth));
}
