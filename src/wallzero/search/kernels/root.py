"""The root of one tree: choosing candidates, halving them, and reading off the result."""

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.jit import kernel
from wallzero.game.state import MAX_ACTIONS
from wallzero.search.kernels.forest import ROOT, Node, Result, Tree
from wallzero.search.kernels.numerics import LOWEST, ONE, ZERO, log
from wallzero.search.kernels.selection import (
    completed_q,
    policy_weight,
    select_edge,
    sigma,
    summarise,
    total_policy_weight,
    visits_of,
)
from wallzero.search.rule import CLASSIC, GUMBEL, PUCT, SearchRule


@kernel
def choose_candidates(tree: Tree, root: Node, rule: SearchRule) -> None:
    """Sample moves without replacement by the Gumbel top-k trick."""
    if rule.kind == PUCT:
        _mix_noise_into_priors(tree, root, rule.puct.dirichlet_share)
    tree.considered = tree.survivors = min(len(rule.sweeps) - 1, root.edges)
    for edge in range(root.edges):
        _insert(tree, min(edge, tree.survivors), edge, tree.noise[edge] + log(root.prior[edge]))
    tree.first = tree.last = tree.survivors


@kernel
def _mix_noise_into_priors(tree: Tree, root: Node, share: np.float32) -> None:
    total = ZERO
    for edge in range(root.edges):
        total += tree.noise[edge]
    if total > ZERO:
        for edge in range(root.edges):
            root.prior[edge] = (ONE - share) * root.prior[edge] + share * (tree.noise[edge] / total)


@kernel
def _insert(tree: Tree, ranked: int, edge: int, score: np.float32) -> None:
    """Insert an edge among the first `ranked` candidates, after ties. Only `survivors` are kept."""
    place = ranked
    while place > 0 and score > tree.score[place - 1]:
        if place < tree.survivors:
            tree.candidate[place] = tree.candidate[place - 1]
            tree.score[place] = tree.score[place - 1]
        place -= 1
    if place < tree.survivors:
        tree.candidate[place] = edge
        tree.score[place] = score


@kernel
def _rank_survivors(tree: Tree, nodes: Array, rule: SearchRule) -> None:
    root = nodes[ROOT]
    summary = summarise(nodes, root, rule)
    for place in range(tree.survivors):
        edge = int(np.int64(tree.candidate[place]))
        score = tree.noise[edge] + log(root.prior[edge]) + sigma(nodes, root, edge, summary)
        _insert(tree, place, edge, score)


@kernel
def plan_step(tree: Tree, nodes: Array, rule: SearchRule, lanes: int) -> None:
    """Assign the next candidates of the sweep to the lanes, or none if the schedule has ended.

    Candidates are dropped only when a sweep starts, so the result does not depend on `lanes`.
    """
    tree.first_node += tree.last - tree.first
    tree.first = tree.last
    if tree.first == tree.survivors:
        width = rule.sweeps[tree.considered, tree.sweep]
        if width == 0:
            return
        if rule.kind == PUCT:
            tree.candidate[0] = select_edge(nodes, nodes[ROOT], rule)
        elif width < tree.survivors:
            _rank_survivors(tree, nodes, rule)
        tree.sweep += 1
        tree.first, tree.survivors = 0, width
    tree.last = min(tree.first + lanes, tree.survivors)


@kernel
def write_result(tree: Tree, nodes: Array, rule: SearchRule, result: Result) -> None:
    root = nodes[ROOT]
    summary = summarise(nodes, root, rule)
    total = total_policy_weight(nodes, root, summary)
    for action in range(MAX_ACTIONS):
        result.visits[action], result.policy[action] = 0, ZERO
    expectation, peak = ZERO, LOWEST
    result.action = root.action[0]  # Whatever a diverged network says, the move is legal.
    for edge in range(root.edges):
        action, visits = root.action[edge], visits_of(nodes, root, edge)
        if rule.kind == PUCT:
            share = np.float32(visits) / np.float32(summary.visits)
        else:
            share = policy_weight(nodes, root, edge, summary) / total
        result.visits[action], result.policy[action] = visits, share
        expectation += share * completed_q(nodes, root, edge, summary)
        if share > peak:
            result.action, peak = action, share
    result.met_cap = tree.met_cap
    result.value = summary.mixed_value if rule.kind == CLASSIC else expectation
    if rule.kind == GUMBEL:
        _rank_survivors(tree, nodes, rule)
        result.action = root.action[tree.candidate[0]]
