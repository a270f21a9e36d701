"""Reading the graph: a node's moves, and the line of best play."""

from typing import Annotated

import numpy as np

from wallzero._support.arrays import Array, Integers, Struct
from wallzero._support.jit import kernel
from wallzero._support.mutex import acquire, release
from wallzero.game.bitboard import passages_of
from wallzero.game.rules import is_lost, pawn_actions, play
from wallzero.game.state import PAWN_ACTIONS, State, unpack
from wallzero.search.graph.growth import LeafBatch
from wallzero.search.graph.memory import NONE, PENDING, UNPROVEN, Graph, GraphNode
from wallzero.search.graph.proofs import Track, plies_to_end
from wallzero.search.graph.selection import Tuning, move_rank, q_value


class RankedMove(Struct):
    action: Annotated[int, np.int64]
    visits: Annotated[int, np.int64]
    value: Annotated[float, np.float64]
    # The rest is its `move_rank`.
    grade: Annotated[int, np.int64]
    score: Annotated[float, np.float64]
    tie_break: Annotated[float, np.float64]


RANKED_MOVE = RankedMove.dtype()


@kernel
def _follow(graph: Graph, actions: Integers) -> int:
    """The node after these moves from the root, or NONE."""
    node = graph.header[0].root
    for action in actions:
        index = graph.nodes[node].last_edge
        while index != NONE and graph.edges[index].action != action:
            index = graph.edges[index].earlier
        node = graph.edges[index].child
    return int(node)


@kernel
def list_moves(graph: Graph, after: Integers, moves: Array, tuning: Tuning) -> int:
    """Write the evaluated replies to a line into `moves` as `RANKED_MOVE`, and count them."""
    acquire(graph.mutex)
    count, index = 0, graph.nodes[_follow(graph, after)].last_edge
    while index != NONE:
        edge, move = graph.edges[index], moves[count]
        if graph.nodes[edge.child].status != PENDING:
            move.action, move.visits = edge.action, max(1, edge.visits)
            move.value = q_value(graph, edge)
            move.grade, move.score, move.tie_break = move_rank(graph, edge, tuning)
            count += 1
        index = edge.earlier
    release(graph.mutex)
    return count


@kernel
def best_line(graph: Graph, actions: Integers, batch: LeafBatch, tuning: Tuning) -> int:
    """Write the best line into `actions`, stopping at a repetition, and return its length."""
    acquire(graph.mutex)
    header, length = graph.header[0], 0
    header.walks += 1
    node = graph.nodes[header.root]
    is_proven = node.plies != UNPROVEN
    while length < len(actions) and node.walk != header.walks:
        node.walk = header.walks
        index = _best_edge(graph, node, tuning)
        if index == NONE:
            break
        actions[length], node = graph.edges[index].action, graph.nodes[graph.edges[index].child]
        length += 1
    release(graph.mutex)
    state = unpack(node.state)
    while is_proven and length < len(actions) and not is_lost(state):
        actions[length] = _best_proven_step(state, batch.track[0], tuning)
        state = play(state, actions[length])
        length += 1
    return length


@kernel
def _best_edge(graph: Graph, node: GraphNode, tuning: Tuning) -> int:
    best, highest, index = NONE, (0, 0.0, 0.0), node.last_edge
    while index != NONE:
        edge = graph.edges[index]
        if graph.nodes[edge.child].status != PENDING:
            rank = move_rank(graph, edge, tuning)
            if best == NONE or rank > highest:
                best, highest = index, rank
        index = edge.earlier
    return best


@kernel
def _best_proven_step(state: State, track: Track, tuning: Tuning) -> int:
    """The pawn move that wins soonest, or loses latest, in a state that `plies_to_end` proves."""
    steps, best, highest = pawn_actions(state, passages_of(state)), 0, -1.0
    for action in range(PAWN_ACTIONS):
        if steps >> action & 1:
            plies = plies_to_end(play(state, action), track, tuning.tries_runs)
            score = 0.0 if plies == UNPROVEN else (-1) ** plies / (plies + 2)
            if score > highest:
                best, highest = action, score
    return best
