"""Growing the graph: selecting leaves, expanding them with their evaluations, and backing up."""

import math
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.jit import kernel
from wallzero._support.mutex import acquire, release
from wallzero.game.rules import list_actions, play
from wallzero.game.state import MAX_ACTIONS, PACKED_WORDS, State, pack, unpack
from wallzero.net.cpu.integer_network import Buffers, Weights, evaluate_into
from wallzero.net.evaluator import Evaluations
from wallzero.search.graph.memory import (
    EXPANDED,
    NONE,
    PENDING,
    PRIOR_UNIT,
    TERMINAL,
    UNPROVEN,
    Graph,
    GraphNode,
    add_edge,
    choose_next_action,
    is_full,
    node_for,
)
from wallzero.search.graph.proofs import TRACK, Track, plies_to_end
from wallzero.search.graph.selection import UNTRIED, Tuning, mark_proven, revalue, select_edge

MAX_BATCH_SIZE = 32
LONGEST_PATH = 256


class LeafBatch(NamedTuple):
    """A batch of walks from the root. A lane holds one walk whose leaf awaits its evaluation."""

    paths: Array  # [lanes, LONGEST_PATH]: edges from the root
    lengths: Integers  # [lanes]
    states: Integers  # [lanes, 3]
    actions: Integers  # [MAX_ACTIONS], scratch
    track: Array  # TRACK [1]


def new_batch() -> LeafBatch:
    return LeafBatch(
        paths=np.zeros((MAX_BATCH_SIZE, LONGEST_PATH), np.int32),
        lengths=np.zeros(MAX_BATCH_SIZE, np.int64),
        states=np.zeros((MAX_BATCH_SIZE, PACKED_WORDS), np.int64),
        actions=np.zeros(MAX_ACTIONS, np.int64),
        track=np.zeros(1, TRACK),
    )


@kernel
def may_grow(graph: Graph) -> bool:
    """Whether the root is unproven, and there is room and budget for another simulation."""
    acquire(graph.mutex)
    answer = _may_grow(graph)
    release(graph.mutex)
    return answer


@kernel
def _may_grow(graph: Graph) -> bool:
    header = graph.header[0]
    root = graph.nodes[header.root]
    is_within_budget = root.visits + header.in_flight <= header.budget
    return bool(root.plies == UNPROVEN and is_within_budget and not is_full(graph))


@kernel
def select_leaves(graph: Graph, batch: LeafBatch, lanes: int, walks: int, tuning: Tuning) -> int:
    """Walk at most `walks` times, to fill up to `lanes` lanes. Returns how many were filled."""
    filled = 0
    acquire(graph.mutex)
    for _ in range(walks):
        if filled == lanes or not _may_grow(graph):
            break
        path = batch.paths[filled]
        length, is_new = _walk(graph, path, batch.track[0], tuning)
        if length == 0:
            break
        leaf = graph.nodes[graph.edges[path[length - 1]].child]
        if leaf.status != PENDING:
            _back_up(graph, path[:length], tuning)
        elif is_new:
            for index in path[:length]:
                graph.edges[index].in_flight += 1
            pack(unpack(leaf.state), batch.states[filled])
            batch.lengths[filled] = length
            graph.header[0].in_flight += 1
            filled += 1
    release(graph.mutex)
    return filled


@kernel
def expand_and_back_up(
    graph: Graph, batch: LeafBatch, evaluations: Evaluations, tuning: Tuning
) -> None:
    acquire(graph.mutex)
    for lane in range(len(evaluations.values)):
        path = batch.paths[lane, : batch.lengths[lane]]
        for index in path:
            graph.edges[index].in_flight -= 1
        graph.header[0].in_flight -= 1
        leaf = graph.nodes[graph.edges[path[-1]].child]
        actions = batch.actions[: list_actions(unpack(leaf.state), batch.actions)]
        open_node(leaf, actions, evaluations.logits[lane], evaluations.values[lane], tuning)
        _back_up(graph, path, tuning)
    release(graph.mutex)


@kernel
def search_one_by_one(
    graph: Graph,
    batch: LeafBatch,
    leaves: int,
    walks: int,
    network: tuple[Weights, Buffers],
    scratch: Evaluations,
    tuning: Tuning,
) -> bool:
    """Evaluate up to `leaves` leaves in at most `walks` walks, each before the next is selected.

    A batch must select its later leaves without knowing the earlier ones' values, and so wastes
    evaluations. With the integer network it would only save calls from Python, and this kernel
    makes none. `scratch` has one row. Returns whether all the network's outputs were finite.
    """
    for _ in range(walks):
        lanes = min(leaves, 1)
        if lanes and select_leaves(graph, batch, lanes, lanes, tuning):
            if not evaluate_into(batch.states[:1], *network, scratch):
                return False
            expand_and_back_up(graph, batch, scratch, tuning)
            leaves -= 1
    return True


@kernel
def open_root(graph: Graph, actions: Integers, evaluations: Evaluations, tuning: Tuning) -> None:
    root = graph.nodes[graph.header[0].root]
    open_node(root, actions, evaluations.logits[0], evaluations.values[0], tuning)


@kernel
def open_node(
    node: GraphNode, actions: Integers, logits: Floats, value: float, tuning: Tuning
) -> None:
    """Expand a node with its value and the priors of `actions`. `logits` is overwritten."""
    highest, total = -math.inf, 0.0
    for action in actions:
        highest = max(highest, logits[action])
    for action in actions:
        logits[action] = math.exp(np.float32((logits[action] - highest) / tuning.temperature))
        total += logits[action]
    for action in range(MAX_ACTIONS):
        node.untried[action] = 0
    scale = 1 / (total * PRIOR_UNIT)
    for action in actions:
        node.untried[action] = max(1, int(logits[action] * scale))
    choose_next_action(node)
    node.status, node.plies, node.visits = EXPANDED, UNPROVEN, 1
    node.value = node.estimate = np.float32(value)


@kernel
def link_wins(graph: Graph, batch: LeafBatch, tuning: Tuning) -> None:
    """Give the root an edge for each move that wins outright, so that the quickest is played."""
    index = graph.header[0].root
    root, track = graph.nodes[index], batch.track[0]
    for action in range(MAX_ACTIONS):
        if root.untried[action]:
            plies = _proof(graph, play(unpack(root.state), action), track, tuning)
            if plies != UNPROVEN and plies % 2 == 0:
                edge, _ = _try(graph, index, action, track, tuning)
                graph.edges[edge].visits = 1
    revalue(graph, root, tuning)


@kernel
def _proof(graph: Graph, state: State, track: Track, tuning: Tuning) -> int:
    plies = plies_to_end(state, track, tuning.tries_runs)
    return plies if state.ply + plies <= graph.header[0].move_cap else UNPROVEN


@kernel
def _try(graph: Graph, parent: int, action: int, track: Track, tuning: Tuning) -> tuple[int, bool]:
    """Add the edge of an untried move. Returns the edge, and whether its child node is new."""
    state = play(unpack(graph.nodes[parent].state), action)
    index, is_new = node_for(graph, state)
    if is_new:
        child, plies = graph.nodes[index], _proof(graph, state, track, tuning)
        if plies != UNPROVEN or state.ply >= graph.header[0].move_cap:
            child.status, child.visits, child.value = TERMINAL, 1, 0
        if plies != UNPROVEN:
            mark_proven(child, plies)
    return add_edge(graph, parent, action, index), is_new


@kernel
def _walk(graph: Graph, path: Array, track: Track, tuning: Tuning) -> tuple[int, bool]:
    """Select a path from the root. Returns its length, 0 if blocked, and whether its end is new."""
    header = graph.header[0]
    header.walks += 1
    index = header.root
    for depth in range(len(path)):
        node = graph.nodes[index]
        node.walk = header.walks
        chosen, is_new = select_edge(graph, node, tuning), False
        if chosen == NONE:
            revalue(graph, node, tuning)  # Other paths may have proved its last moves lost.
            return (0 if node.plies == UNPROVEN else depth), False
        if chosen == UNTRIED:
            chosen, is_new = _try(graph, index, node.next_action, track, tuning)
        path[depth], edge = chosen, graph.edges[chosen]
        index, child = edge.child, graph.nodes[edge.child]
        edge.repeats = child.walk == header.walks
        # If other paths have visited the child more, back up its value instead of going deeper.
        has_news = child.visits > edge.visits
        if child.status != EXPANDED or child.plies != UNPROVEN or edge.repeats or has_news:
            return depth + 1, is_new
    return len(path), False


@kernel
def _back_up(graph: Graph, path: Array, tuning: Tuning) -> None:
    for depth in range(len(path) - 1, -1, -1):
        edge = graph.edges[path[depth]]
        edge.visits += 1
        revalue(graph, graph.nodes[edge.parent], tuning)
