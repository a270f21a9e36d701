"""The steps of a search, each a `runtime.Step` over the whole forest."""

import numpy as np

from wallzero._support.jit import kernel
from wallzero.game.rules import NO_MOVE_CAP, is_lost
from wallzero.game.state import is_blank, make_blank, pack, unpack
from wallzero.net.evaluator import Evaluations
from wallzero.search.kernels.forest import ROOT, TERMINAL, Forest
from wallzero.search.kernels.noise import root_noise
from wallzero.search.kernels.root import choose_candidates, plan_step, write_result
from wallzero.search.kernels.tree import (
    back_up,
    open_node,
    start_node,
    take_evaluation,
    walk_to_leaf,
)
from wallzero.search.rule import SearchRule


@kernel
def _lanes(forest: Forest) -> int:
    return len(forest.leaves) // len(forest.trees)


@kernel
def start_trees(forest: Forest, rule: SearchRule, first: int, stride: int) -> None:
    """Start each tree, with its root as the only leaf."""
    lanes = _lanes(forest)
    for index in range(first, len(forest.trees), stride):
        tree, words = forest.trees[index], forest.requests[index].state
        tree.considered = tree.survivors = tree.sweep = tree.first = tree.last = tree.met_cap = 0
        tree.first_node = ROOT + 1
        for lane in range(lanes):
            make_blank(forest.leaves[index * lanes + lane])
        if not is_blank(words):
            start_node(forest.nodes[index, ROOT], unpack(words), ROOT, NO_MOVE_CAP)
            pack(unpack(words), forest.leaves[index * lanes])
            tree.leaf[0] = ROOT


@kernel
def open_roots(forest: Forest, rule: SearchRule, first: int, stride: int) -> None:
    for index in range(first, len(forest.trees), stride):
        request, root = forest.requests[index], forest.nodes[index, ROOT]
        if not is_blank(request.state):
            open_node(root, rule)
            for edge in range(root.edges):
                action = int(np.int64(root.action[edge]))
                forest.trees[index].noise[edge] = root_noise(request.key, action, rule)


@kernel
def sample_candidates(forest: Forest, rule: SearchRule, first: int, stride: int) -> None:
    for index in range(first, len(forest.trees), stride):
        if not is_blank(forest.requests[index].state):
            choose_candidates(forest.trees[index], forest.nodes[index, ROOT], rule)


@kernel
def plan(forest: Forest, rule: SearchRule, first: int, stride: int) -> None:
    for index in range(first, len(forest.trees), stride):
        plan_step(forest.trees[index], forest.nodes[index], rule, _lanes(forest))


@kernel
def descend(forest: Forest, rule: SearchRule, first: int, stride: int) -> None:
    """Walk each busy lane to a leaf. A finished game is backed up at once, without the network."""
    lanes = _lanes(forest)
    for row in range(first, len(forest.leaves), stride):
        index, lane = divmod(row, lanes)
        tree, nodes = forest.trees[index], forest.nodes[index]
        make_blank(forest.leaves[row])
        if tree.first + lane < tree.last:
            edge = int(np.int64(tree.candidate[tree.first + lane]))
            leaf = walk_to_leaf(nodes, edge, tree.first_node + lane, rule)
            if nodes[leaf].edges == TERMINAL:
                back_up(nodes, leaf)
                if not is_lost(unpack(nodes[leaf].state)):
                    tree.met_cap = 1  # Lanes may race here, but they all write the same value.
            else:
                tree.leaf[lane] = leaf
                pack(unpack(nodes[leaf].state), forest.leaves[row])


@kernel
def expand_and_back_up(forest: Forest, evaluations: Evaluations, first: int, stride: int) -> None:
    lanes = _lanes(forest)
    for row in range(first, len(forest.leaves), stride):
        if not is_blank(forest.leaves[row]):
            index, lane = divmod(row, lanes)
            leaf = int(np.int64(forest.trees[index].leaf[lane]))
            take_evaluation(forest.nodes[index, leaf], evaluations, row)
            back_up(forest.nodes[index], leaf)


@kernel
def write_results(forest: Forest, rule: SearchRule, first: int, stride: int) -> None:
    for index in range(first, len(forest.trees), stride):
        if not is_blank(forest.requests[index].state):
            write_result(forest.trees[index], forest.nodes[index], rule, forest.results[index])
