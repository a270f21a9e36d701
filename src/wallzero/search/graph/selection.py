"""What a node is worth, which of its moves to search next, and which to play."""

import math
from typing import NamedTuple

import numpy as np

from wallzero._support.jit import kernel
from wallzero.search.graph.memory import (
    NO_ACTION,
    NONE,
    PENDING,
    PRIOR_UNIT,
    UNPROVEN,
    Edge,
    Graph,
    GraphNode,
)

UNTRIED = -1  # as an edge: the node's next action


class Tuning(NamedTuple):
    """Tuned by matches of a network against itself. `scripts/ablate.py` measures a change."""

    c_puct: float = 1.0
    c_base: float = 19_652.0  # AlphaZero's: around so many visits, `c_puct` begins to grow
    fpu_reduction: float = 0.06  # how much worse than its node an untried move is taken to be
    fpu_slope: float = 0.04  # how much worse still, for each unit of log prior below the best
    temperature: float = 1.45  # of the priors: Gumbel's targets make a policy too sure for PUCT
    value_weight: float = 6.0  # of a move's value against the log of its visits, in `move_rank`
    estimate_weight: float = 1.7  # the visits that the network's estimate counts as, in `revalue`
    selectivity: float = 1.3  # how much less a bad move counts in its node's value; see `revalue`
    tries_runs: bool = True


@kernel
def is_won(node: GraphNode) -> bool:
    return bool(node.plies != UNPROVEN and node.plies % 2 == 1)


@kernel
def mark_proven(node: GraphNode, plies: int) -> None:
    node.plies, node.value = plies, np.float32(1 if plies % 2 else -1)


@kernel
def q_value(graph: Graph, edge: Edge) -> float:
    """For the player who makes the move. Going round in a circle is a draw."""
    child = graph.nodes[edge.child]
    return 0.0 if edge.repeats and child.plies == UNPROVEN else -float(child.value)


@kernel
def revalue(graph: Graph, node: GraphNode, tuning: Tuning) -> None:
    """Work a node's value out afresh, since its children may have changed by other paths.

    It is a weighted mean of the network's estimate and the node's visits. A move that is worse than
    the node was tried only to explore, so its visits count for less, as in KataGo. The more visits
    have shown it to be worse, the less each of them counts.
    """
    visits, weights, total, longest = 0, 0.0, 0.0, 0
    shortest, is_lost = UNPROVEN, node.next_action == NO_ACTION
    index = node.last_edge
    while index != NONE:
        edge = graph.edges[index]
        child = graph.nodes[edge.child]
        if edge.visits:
            q, weight = q_value(graph, edge), float(edge.visits)
            if q < node.value:
                selectivity = tuning.selectivity * math.sqrt(math.sqrt(weight))
                weight *= math.exp(selectivity * (q - float(node.value)))
            visits, weights, total = visits + edge.visits, weights + weight, total + weight * q
        if is_won(child):
            longest = max(longest, child.plies)
        else:
            is_lost = False
            if child.plies != UNPROVEN and (shortest == UNPROVEN or child.plies < shortest):
                shortest = child.plies
        index = edge.earlier
    value = float(node.estimate)
    if weights:
        value += (total / weights - value) * visits / (visits + tuning.estimate_weight)
    node.visits, node.value = 1 + visits, np.float32(value)
    if shortest != UNPROVEN or is_lost:
        mark_proven(node, 1 + (longest if is_lost else shortest))


@kernel
def select_edge(graph: Graph, node: GraphNode, tuning: Tuning) -> int:
    """By PUCT: an edge, or UNTRIED, or NONE if every move is lost or is with the network."""
    c_puct = tuning.c_puct + math.log(1 + node.visits / tuning.c_base)
    exploration = c_puct * math.sqrt(node.visits) * PRIOR_UNIT
    best, highest, highest_prior, index = NONE, -math.inf, 0.0, node.last_edge
    while index != NONE:
        edge = graph.edges[index]
        child, highest_prior = graph.nodes[edge.child], max(highest_prior, float(edge.prior))
        if child.status != PENDING and not is_won(child):
            if child.plies != UNPROVEN:
                return int(index)
            visits, q = edge.visits + edge.in_flight, q_value(graph, edge)
            q -= (q + 1) * edge.in_flight / max(1, visits)  # A walk in flight counts as lost.
            score = q + exploration * edge.prior / (1 + visits)
            if score >= highest:
                best, highest = index, score
        index = edge.earlier
    if node.next_action != NO_ACTION:
        prior = float(node.untried[node.next_action])
        log_gap = math.log(max(highest_prior, prior) / prior)
        q = float(node.value) - tuning.fpu_reduction - tuning.fpu_slope * log_gap
        if q + exploration * prior > highest:
            return UNTRIED
    return best


@kernel
def move_rank(graph: Graph, edge: Edge, tuning: Tuning) -> tuple[int, float, float]:
    """Orders moves for playing: the shortest win first, and the longest defence among losses."""
    child = graph.nodes[edge.child]
    if child.plies == UNPROVEN:
        if edge.visits == 0:
            return -1, 0.0, 0.0
        q = q_value(graph, edge)
        return 0, math.log(edge.visits) + tuning.value_weight * q, q
    if is_won(child):
        return -2, float(child.plies), float(edge.visits)
    return 1, -float(child.plies), float(edge.prior)
