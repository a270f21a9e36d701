// A record's moves as a tree. A node's first child goes on with its line; the others are variations.

export const newNode = (parent, { move, mark = "", comment = "", chance = null } = {}) => ({
  parent,
  move,
  mark,
  comment,
  chance,
  children: [],
  isEdited: false, // The user has changed what the review said of this move.
  depth: parent ? parent.depth + 1 : 0,
});

/** The nodes from the first move to this one. */
export function lineTo(node) {
  const line = [];
  for (; node.parent; node = node.parent) line.push(node);
  return line.reverse();
}

export const movesTo = (node) => lineTo(node).map(({ move }) => move);

export function leafOf(node) {
  while (node.children.length) [node] = node.children;
  return node;
}

export const childOf = (node, move) => node.children.find((child) => child.move === move);

export function putFirst(node) {
  node.parent.children = [node, ...node.parent.children.filter((child) => child !== node)];
}

/** Whether anything after `node` is more than one line of bare moves. */
export function hasNotesAfter(node) {
  const line = lineTo(leafOf(node)).slice(node.depth);
  return line.some(({ mark, comment, parent }) => mark || comment || parent.children.length > 1);
}

/** Whether `first` begins a better line as a review leaves it: bare moves, and a chance after the last. */
export function isReviewsLine(first) {
  const rated = lineTo(leafOf(first)).filter(({ depth, chance }) => depth >= first.depth && chance !== null);
  return !(first.mark || first.comment || hasNotesAfter(first)) && rated[0] === leafOf(first);
}

export function addChild(parent, ply) {
  parent.children.push(newNode(parent, ply));
  return parent.children.at(-1);
}

/**
 * Returns the line's last node. Lines share a move that they repeat without notes. A record's variation
 * must replace a move, so one that goes on after the end repeats the last move.
 */
function graft(parent, plies) {
  const branches = [];
  for (const ply of plies) {
    for (const variation of ply.variations ?? []) branches.push([parent, variation]);
    parent = (!ply.mark && !ply.comment && childOf(parent, ply.move)) || addChild(parent, ply);
    parent.chance ??= ply.chance ?? null;
  }
  for (const branch of branches) graft(...branch);
  return parent;
}

/** The root, and the end of the game as it was played. */
export function treeOf(plies) {
  const root = newNode(null);
  return [root, graft(root, plies)];
}

/** The line that begins with `node`, as a record holds it. */
export function pliesFrom(node, end) {
  const plies = [];
  for (; node; node = node === end ? null : node.children[0]) {
    const { move, mark, comment, chance, parent, children } = node;
    const others = parent.children[0] === node && parent !== end ? parent.children.slice(1) : [];
    const repeated = { move, mark: "", comment: "", chance: null, variations: [] };
    const sequels = node === end ? children.map((child) => [repeated, ...pliesFrom(child, end)]) : [];
    plies.push({
      move,
      mark,
      comment,
      chance,
      variations: [...others.map((other) => pliesFrom(other, end)), ...sequels],
    });
  }
  return plies;
}
