"""The graph's nodes and edges, and the transposition table that gives each position one node."""

from typing import Annotated, NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Float32, Int32, Integers, Struct
from wallzero._support.jit import kernel
from wallzero._support.mutex import new_mutex
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.game.state import MAX_ACTIONS, PACKED_WORDS, State, hash_of, pack, with_ply

NONE = 0  # as a node or an edge: the first of each array is never used
NO_ACTION = -1
UNPROVEN = -1
PRIOR_UNIT = 1 / 65535

# The status of a node.
PENDING = 0  # a leaf that awaits its evaluation
EXPANDED = 1  # evaluated, with priors
TERMINAL = 2  # decided by the rules alone, and without moves

_EDGES_A_NODE = 1.5
_BUCKETS_A_NODE = 1


class GraphNode(Struct):
    """A position in the graph. Its values are for the player to move."""

    state: Annotated[Integers, np.int64, PACKED_WORDS]
    visits: Annotated[int, np.int64]  # 1 plus the visits of its edges
    walk: Annotated[int, np.int64]  # the number of the last walk that passed through
    value: Float32
    estimate: Float32  # the network's value
    plies: Int32  # an upper bound on plies to a forced end, odd if the mover wins; or UNPROVEN
    status: Int32
    last_edge: Int32
    next_action: Int32  # the likeliest that has no edge yet, or NO_ACTION
    chain: Int32  # the next node in its bucket
    place: Int32  # where the collector is moving it
    untried: Annotated[Array, np.uint16, MAX_ACTIONS]  # priors of the legal moves without an edge


class Edge(Struct):
    """A move that has been tried. A node's edges are a list, from the newest to the oldest."""

    visits: Annotated[int, np.int64]
    parent: Int32
    child: Int32
    earlier: Int32
    in_flight: Int32  # virtual losses: walks through it whose leaves await evaluation
    prior: Annotated[int, np.uint16]
    action: Annotated[int, np.uint8]
    repeats: Annotated[bool, np.bool_]  # it led the last walk back to a position on its own path


class Header(Struct):
    root: Int32
    nodes: Int32  # in use, with the unused first
    edges: Int32
    move_cap: Int32  # or NO_MOVE_CAP while it is far off
    walks: Annotated[int, np.int64]
    in_flight: Annotated[int, np.int64]  # leaves that await evaluation
    budget: Annotated[float, np.float64]  # the most simulations through the root; 0 stops growth


GRAPH_NODE, EDGE, HEADER = GraphNode.dtype(), Edge.dtype(), Header.dtype()


class Graph(NamedTuple):
    header: Array  # HEADER [1]
    nodes: Array  # GRAPH_NODE
    edges: Array  # EDGE
    buckets: Array  # int32: the newest node with each hash
    mutex: Integers  # While threads grow the graph, only single fields are used without it.


def new_graph(megabytes: float, least_nodes: int) -> Graph:
    """Allocate an empty graph of about `megabytes`. Its pages are touched only as it grows."""
    node_bytes = GRAPH_NODE.itemsize + _EDGES_A_NODE * EDGE.itemsize + _BUCKETS_A_NODE * 4
    nodes = max(least_nodes, int(megabytes * 2**20 / node_bytes))
    graph = Graph(
        header=np.zeros(1, HEADER),
        nodes=np.zeros(nodes, GRAPH_NODE),
        edges=np.zeros(int(_EDGES_A_NODE * nodes), EDGE),
        buckets=np.zeros(_BUCKETS_A_NODE * nodes, np.int32),
        mutex=new_mutex(),
    )
    graph.header["nodes"] = graph.header["edges"] = 1
    return graph


@kernel
def is_full(graph: Graph) -> bool:
    """Whether there is no room for a walk, which adds a node and an edge, and then a new root."""
    header = graph.header[0]
    return bool(header.nodes + 2 > len(graph.nodes) or header.edges == len(graph.edges))


@kernel
def bucket_of(graph: Graph, words: Integers) -> int:
    return hash_of(words[0], words[1], words[2]) % len(graph.buckets)


@kernel
def enter(graph: Graph, index: int) -> None:
    """Insert a node into the transposition table."""
    node = graph.nodes[index]
    bucket = bucket_of(graph, node.state)
    node.chain, graph.buckets[bucket] = graph.buckets[bucket], index


@kernel
def node_for(graph: Graph, state: State) -> tuple[int, bool]:
    """Find or create the node of a position, and say whether it is new. A new node is PENDING.

    The ply is part of the key only near the move cap. Otherwise the key has just whose turn it is.
    """
    header = graph.header[0]
    ply = state.ply % 2 if header.move_cap == NO_MOVE_CAP else state.ply
    node = graph.nodes[header.nodes]
    words = node.state
    pack(with_ply(state, ply), words)
    index = graph.buckets[bucket_of(graph, words)]
    while index != NONE:
        known = graph.nodes[index].state
        if known[0] == words[0] and known[1] == words[1] and known[2] == words[2]:
            return index, False
        index = graph.nodes[index].chain
    node.status, node.plies, node.visits, node.walk = PENDING, UNPROVEN, 0, 0
    node.last_edge, node.next_action = NONE, NO_ACTION
    enter(graph, header.nodes)
    header.nodes += 1
    return header.nodes - 1, True


@kernel
def choose_next_action(node: GraphNode) -> None:
    best, highest = NO_ACTION, 0
    for action in range(MAX_ACTIONS):
        if node.untried[action] > highest:
            best, highest = action, node.untried[action]
    node.next_action = best


@kernel
def add_edge(graph: Graph, parent: int, action: int, child: int) -> int:
    header, node = graph.header[0], graph.nodes[parent]
    edge = graph.edges[header.edges]
    edge.parent, edge.child, edge.action, edge.prior = parent, child, action, node.untried[action]
    edge.visits, edge.in_flight, edge.repeats = 0, 0, False
    edge.earlier, node.last_edge = node.last_edge, header.edges
    node.untried[action] = 0
    choose_next_action(node)
    header.edges += 1
    return int(node.last_edge)
