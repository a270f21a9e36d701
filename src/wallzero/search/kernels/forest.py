"""The memory of a batch of searches: arrays of records with named fields."""

from typing import Annotated, NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Float32, Floats, Int32, Integers, Struct
from wallzero._support.runtime import HOST, Runtime
from wallzero.game.state import MAX_ACTIONS, PACKED_WORDS
from wallzero.search.rule import SearchRule
from wallzero.search.settings import MAX_CONSIDERED

MAX_LANES = 16
ROOT = 0
NO_NODE = 0  # as a child index; the root is never a child
UNOPENED = -1
TERMINAL = 0  # as a count of edges
NO_NOISE = -1


class Node(Struct):
    state: Annotated[Integers, np.int64, PACKED_WORDS]
    parent: Int32
    visits: Int32  # of the edge into this node
    total: Float32  # of the values backed up through it, its own included
    value: Float32  # the network's, or the game's result; for the mover here
    edges: Int32  # legal moves, or UNOPENED, or TERMINAL
    prior: Annotated[Floats, np.float32, MAX_ACTIONS]  # by edge; until opened, logits by action
    child: Annotated[Array, np.int32, MAX_ACTIONS]  # by edge
    action: Annotated[Array, np.uint8, MAX_ACTIONS]  # by edge, rising


class Tree(Struct):
    noise: Annotated[Floats, np.float32, MAX_ACTIONS]  # by root edge
    candidate: Annotated[Array, np.int32, MAX_CONSIDERED]  # root edges, best first
    score: Annotated[Floats, np.float32, MAX_CONSIDERED]  # by candidate, as of the last ranking
    considered: Int32  # the number of candidates at the start, which picks the row of `sweeps`
    survivors: Int32
    sweep: Int32  # sweeps begun
    first: Int32  # this step simulates the candidates from first to before last
    last: Int32
    first_node: Int32  # lane k of this step may create node first_node + k
    met_cap: Int32  # 1 once a simulation has ended at the move cap
    leaf: Annotated[Array, np.int32, MAX_LANES]  # the node whose evaluation each busy lane awaits


class Request(Struct):
    state: Annotated[Integers, np.int64, PACKED_WORDS]  # unfinished; blank leaves the tree idle
    key: Annotated[int, np.int64]  # of the root's noise, or NO_NOISE


class Result(Struct):
    action: Int32
    value: Float32  # for the mover
    met_cap: Int32  # 1 if some line was scored 0 only because the game would be truncated there
    visits: Annotated[Array, np.int32, MAX_ACTIONS]  # by action
    policy: Annotated[Floats, np.float32, MAX_ACTIONS]  # by action: the improved policy


NODE, TREE, REQUEST, RESULT = Node.dtype(), Tree.dtype(), Request.dtype(), Result.dtype()


class Forest(NamedTuple):
    """The trees of a batch. A lane runs one simulation at a time; a step advances every lane."""

    requests: Array  # REQUEST [trees]
    trees: Array  # TREE [trees]
    nodes: Array  # NODE [trees, nodes]
    leaves: Integers  # [trees * lanes, 3], blank for an idle lane
    results: Array  # RESULT [trees]


def nodes_per_tree(rule: SearchRule) -> int:
    return 1 + int(rule.sweeps.sum(axis=1).max())


def steps_needed(rule: SearchRule, lanes: int) -> Integers:
    """The steps that a tree takes, by its number of candidates."""
    steps: Integers = np.ceil(rule.sweeps / lanes).astype(np.int64).sum(axis=1)
    return steps


def new_forest(trees: int, nodes: int, lanes: int, runtime: Runtime = HOST) -> Forest:
    """Allocate a forest. It can be reused uncleared: kernels write each field before reading it."""
    return Forest(
        requests=runtime.zeros((trees,), REQUEST),
        trees=runtime.zeros((trees,), TREE),
        nodes=runtime.zeros((trees, nodes), NODE),
        leaves=runtime.zeros((trees * lanes, PACKED_WORDS), np.int64),
        results=runtime.zeros((trees,), RESULT),
    )


def first_trees(forest: Forest, count: int, lanes: int) -> Forest:
    """A view of the forest's first `count` trees, with `lanes` lanes each."""
    requests, trees, nodes, leaves, results = forest
    return Forest(
        requests[:count], trees[:count], nodes[:count], leaves[: count * lanes], results[:count]
    )


def requests_for(states: Integers, keys: Integers | int = NO_NOISE) -> Array:
    requests = np.empty(len(states), REQUEST)
    requests["state"], requests["key"] = states, keys
    return requests
