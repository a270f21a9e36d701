"""Growing one tree: opening a node, walking to a leaf, and backing a value up."""

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.jit import kernel
from wallzero.game.rules import is_lost, is_over, list_actions, play
from wallzero.game.state import State, pack, unpack
from wallzero.net.evaluator import Evaluations
from wallzero.search.kernels.forest import NO_NODE, ROOT, TERMINAL, UNOPENED, Node
from wallzero.search.kernels.numerics import LOWEST, ONE, ZERO, exp
from wallzero.search.kernels.selection import select_edge
from wallzero.search.rule import SearchRule


@kernel
def start_node(node: Node, state: State, parent: int, move_cap: int) -> None:
    pack(state, node.state)
    node.parent, node.visits, node.total = parent, 0, ZERO
    node.edges = TERMINAL if is_over(state, move_cap) else UNOPENED
    node.value = -ONE if is_lost(state) else ZERO


@kernel
def take_evaluation(node: Node, evaluations: Evaluations, row: int) -> None:
    for action in range(evaluations.logits.shape[1]):
        node.prior[action] = evaluations.logits[row, action]
    node.value = evaluations.values[row]


@kernel
def open_node(node: Node, rule: SearchRule) -> None:
    """List a node's legal moves and turn their logits into priors.

    This is put off until a simulation passes through the node, since half of all nodes stay leaves.
    """
    edges = list_actions(unpack(node.state), node.action)
    highest, total = LOWEST, ZERO
    for edge in range(edges):
        node.prior[edge] = node.prior[node.action[edge]]  # in place: action[edge] >= edge
        highest = max(highest, node.prior[edge])
    for edge in range(edges):
        node.prior[edge] = exp(node.prior[edge] - highest)
        total += node.prior[edge]
    for edge in range(edges):
        node.prior[edge] = max(node.prior[edge] / total, rule.prior_floor)
        node.child[edge] = NO_NODE
    node.edges = edges


@kernel
def walk_to_leaf(nodes: Array, root_edge: int, free_node: int, rule: SearchRule) -> int:
    """Follow `root_edge`, then the rule's choices, to a new node or a terminal one."""
    index: int = ROOT
    edge = root_edge
    while nodes[index].child[edge] != NO_NODE:
        index = nodes[index].child[edge]
        node = nodes[index]
        if node.edges == TERMINAL:
            return int(index)
        if node.edges == UNOPENED:
            open_node(node, rule)
        edge = select_edge(nodes, node, rule)
    parent = nodes[index]
    parent.child[edge] = free_node
    state = play(unpack(parent.state), int(np.int64(parent.action[edge])))
    start_node(nodes[free_node], state, index, rule.move_cap)
    return free_node


@kernel
def back_up(nodes: Array, leaf: int) -> None:
    """Add a leaf's value and one visit to each node on its path, except the root.

    The root keeps no sums, so that lanes under different root moves never write the same node.
    """
    index, value = leaf, nodes[leaf].value
    while index != ROOT:
        node = nodes[index]
        node.total += value
        node.visits += 1
        index, value = node.parent, -value
