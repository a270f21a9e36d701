"""Judging the moves at one node (Danihelka et al., "Policy improvement by planning with Gumbel").

`nodes` is one tree's row of the forest. Sums run in edge order and in float32; the reference search
does the same, which is what makes the two agree bit for bit.
"""

from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.jit import kernel
from wallzero.search.kernels.forest import NO_NODE, Node
from wallzero.search.kernels.numerics import (
    CLASSIC_MIN_MASS,
    LOWEST,
    MIN_SPREAD,
    ONE,
    ZERO,
    exp,
    sqrt,
)
from wallzero.search.rule import CLASSIC, GUMBEL, PUCT, SearchRule


class Summary(NamedTuple):
    """The statistics of a node from which its completed Q-values and improved policy follow."""

    visits: int
    mixed_value: np.float32  # stands in for the Q of unvisited moves
    best_value: np.float32  # the largest completed Q
    scale: np.float32  # sigma(q) = scale * (q - best_value), never above zero
    unvisited_factor: np.float32  # exp(sigma) of every unvisited move


@kernel
def q_value(child: Node) -> np.float32:
    return np.float32(-child.total / np.float32(child.visits))


@kernel
def visits_of(nodes: Array, node: Node, edge: int) -> int:
    return 0 if node.child[edge] == NO_NODE else int(nodes[node.child[edge]].visits)


@kernel
def summarise(nodes: Array, node: Node, rule: SearchRule) -> Summary:
    visits = most_visits = visited_edges = 0
    mass = weighted = ZERO
    low, high = -LOWEST, LOWEST
    for edge in range(node.edges):
        if node.child[edge] != NO_NODE:
            child = nodes[node.child[edge]]
            q = q_value(child)
            visited_edges += 1
            visits += child.visits
            most_visits = max(most_visits, child.visits)
            mass += node.prior[edge]
            weighted += node.prior[edge] * q
            low, high = min(low, q), max(high, q)

    mixed = node.value
    if mass > (CLASSIC_MIN_MASS if rule.kind == CLASSIC else ZERO):
        mixed = (node.value + np.float32(visits) * (weighted / mass)) / np.float32(visits + 1)
    scale = (rule.sigma.c_visit + np.float32(most_visits)) * rule.sigma.c_scale
    if rule.kind == GUMBEL:
        scale /= max(max(high, mixed) - min(low, mixed), MIN_SPREAD)
    best = high if visited_edges == node.edges else max(high, mixed)
    return Summary(visits, mixed, best, scale, exp(scale * min(mixed - best, ZERO)))


@kernel
def completed_q(nodes: Array, node: Node, edge: int, summary: Summary) -> np.float32:
    if node.child[edge] == NO_NODE:
        return summary.mixed_value
    return q_value(nodes[node.child[edge]])


@kernel
def sigma(nodes: Array, node: Node, edge: int, summary: Summary) -> np.float32:
    return summary.scale * (completed_q(nodes, node, edge, summary) - summary.best_value)


@kernel
def policy_weight(nodes: Array, node: Node, edge: int, summary: Summary) -> np.float32:
    """An edge's unnormalised weight in the improved policy, `softmax(logit + sigma)`."""
    prior: np.float32 = node.prior[edge]
    if node.child[edge] == NO_NODE:
        return prior * summary.unvisited_factor
    return prior * exp(sigma(nodes, node, edge, summary))


@kernel
def total_policy_weight(nodes: Array, node: Node, summary: Summary) -> np.float32:
    total = ZERO
    for edge in range(node.edges):
        total += policy_weight(nodes, node, edge, summary)
    return total


@kernel
def select_edge(nodes: Array, node: Node, rule: SearchRule) -> int:
    """Select the edge that a simulation follows from `node`. The lowest edge wins a tie."""
    summary = summarise(nodes, node, rule)
    if rule.kind == PUCT:
        return _puct_selection(nodes, node, summary, rule)
    return _gumbel_interior_selection(nodes, node, summary)


@kernel
def _gumbel_interior_selection(nodes: Array, node: Node, summary: Summary) -> int:
    """The move whose share of visits lags furthest behind the improved policy (equation 14)."""
    per_weight = ONE / total_policy_weight(nodes, node, summary)
    per_visit = ONE / np.float32(summary.visits + 1)
    best_edge, best_score = 0, LOWEST
    for edge in range(node.edges):
        score = policy_weight(nodes, node, edge, summary) * per_weight
        if node.child[edge] != NO_NODE:
            score -= np.float32(visits_of(nodes, node, edge)) * per_visit
        if score > best_score:
            best_edge, best_score = edge, score
    return best_edge


@kernel
def _puct_selection(nodes: Array, node: Node, summary: Summary, rule: SearchRule) -> int:
    """AlphaZero's PUCT, in which an unvisited move counts as a draw."""
    exploration = rule.puct.c_puct * sqrt(summary.visits + 1)
    best_edge, best_score = 0, LOWEST
    for edge in range(node.edges):
        score = exploration * node.prior[edge]
        if node.child[edge] != NO_NODE:
            child = nodes[node.child[edge]]
            score = q_value(child) + score / np.float32(child.visits + 1)
        if score > best_score:
            best_edge, best_score = edge, score
    return best_edge
