"""A faster, slightly inexact CPU evaluator, for play against the clock.

One kernel goes from states to evaluations. So a small batch costs no more per position than a large
one, and threads seldom wait for the GIL.
"""

import math
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.jit import inline_kernel, kernel
from wallzero.game.encoding import describe_squares, policy_lookup, sum_up_routes, trace_routes
from wallzero.game.state import SQUARE_STRIDE, unpack
from wallzero.net.architecture import Architecture, Network
from wallzero.net.cpu.integer_winograd import (
    SIDE,
    SQUARES,
    Filters,
    IntegerScratch,
    convolve,
    new_scratch,
    round_filters,
    take_input,
    unit_for,
)
from wallzero.net.cpu.matmul import PackedLayer, aligned_zeros, multiply, pack_layer, round_up
from wallzero.net.cpu.simd import PANEL, REGISTER, load, relu, store, to_floats, zeros
from wallzero.net.evaluator import Evaluations, raise_if_diverged
from wallzero.net.folding import Layer, fold
from wallzero.net.operations import Convolution

_SCORES = 3  # of a square: as a pawn's destination, and as either wall


class Weights(NamedTuple):
    trunk: Filters  # each field by layer: the stem, then two for each block
    squares: PackedLayer  # both heads' first layers: the value's features, then the scores
    hidden: Layer  # the weight is [inputs, outputs], as is the next
    outcome: Layer
    lookup: Integers  # see `policy_lookup`


class Buffers(NamedTuple):
    planes: Array  # int8 [1, size, size, planes]
    trunk: Floats  # [SQUARES, channels]
    inner: Floats  # the same, within a block
    scratch: IntegerScratch
    row_outputs: Floats  # [size, outputs of `squares`], for one row of the board
    scores: Floats  # [size * size * _SCORES]
    pooled: Floats
    hidden: Floats
    outcome: Floats


class IntegerNetwork:
    """Runs a network in int16, alike at any batch size. It is not thread-safe."""

    @staticmethod
    def supports(architecture: Architecture) -> bool:
        return architecture.network == "wallzero" and architecture.block_kinds == "residual"

    def __init__(self, network: Network) -> None:
        architecture, graph, layers = fold(network)
        self._actions = architecture.actions
        size, _, planes = architecture.planes_shape
        channels = round_up(max(planes, architecture.channels), PANEL)
        trunk = [
            round_filters(layers[step.name], channels)
            for step in graph.operations
            if isinstance(step, Convolution)
        ]
        heads = zip(layers["value_squares"], layers["policy"], strict=True)
        hidden, outcome = (
            Layer(np.ascontiguousarray(weight.T), bias.copy())
            for weight, bias in (layers["value_hidden"], layers["value"])
        )
        self.weights = Weights(
            Filters._make(map(_stacked, zip(*trunk, strict=True))),
            pack_layer(*map(np.concatenate, heads)),
            hidden,
            outcome,
            policy_lookup(size),
        )
        self.buffers = Buffers(
            # The last vector read from the planes may overhang them; its weights there are zero.
            planes=np.zeros((2, size, size, planes), np.int8)[:1],
            trunk=aligned_zeros(SQUARES, channels),
            inner=aligned_zeros(SQUARES, channels),
            scratch=new_scratch(channels),
            row_outputs=aligned_zeros(size, len(self.weights.squares.bias)),
            scores=aligned_zeros(size * size * _SCORES),
            pooled=aligned_zeros(len(hidden.weight)),
            hidden=aligned_zeros(len(hidden.bias)),
            outcome=aligned_zeros(len(outcome.bias)),
        )

    def __call__(self, states: Integers) -> Evaluations:
        rows = len(states)
        results = Evaluations(
            np.empty((rows, self._actions), np.float32), np.empty(rows, np.float32)
        )
        raise_if_diverged(evaluate_into(states, self.weights, self.buffers, results))
        return results


def _stacked(arrays: tuple[Array, ...]) -> Array:
    stack = aligned_zeros(len(arrays), *arrays[0].shape, dtype=arrays[0].dtype.type)
    return np.stack(arrays, out=stack)


@kernel
def evaluate_into(
    states: Integers, weights: Weights, buffers: Buffers, results: Evaluations
) -> bool:
    """Evaluate the states one by one into `results`, and return whether all are finite."""
    size, is_finite = buffers.planes.shape[1], True
    for row in range(len(states)):
        _encode(states[row : row + 1], buffers.planes, buffers.inner)
        _run_trunk(weights.trunk, size, buffers)
        _describe_squares(weights.squares, size, buffers)
        pawn_row, pawn_column = divmod(unpack(states[row]).pawn, SQUARE_STRIDE)
        for action, index in enumerate(weights.lookup[size * pawn_row + pawn_column]):
            results.logits[row, action] = buffers.scores[index]
            is_finite &= math.isfinite(buffers.scores[index])
        results.values[row] = _value(weights, buffers)
        is_finite &= math.isfinite(results.values[row])
    return is_finite


@kernel
def _encode(state: Integers, planes: Array, board: Floats) -> None:
    trace_routes(state, planes, 0, 1)
    describe_squares(state, planes, 0, 1)
    sum_up_routes(state, planes, 0, 1)
    _, size, _, count = planes.shape
    for row in range(size):
        for column in range(size):
            for channel in range(0, board.shape[1], REGISTER):
                features = zeros(REGISTER)
                if channel < count:
                    features = to_floats(load(planes[0, row, column], channel, REGISTER))
                store(board[SIDE * row + column], channel, features)


@inline_kernel
def _run_trunk(trunk: Filters, size: int, buffers: Buffers) -> None:
    unit = 1.0  # The planes are already small integers.
    for layer in range(len(trunk.weight)):
        source, outputs = buffers.inner, buffers.trunk
        if layer % 2:
            source, outputs = outputs, source
        take_input(source, unit, buffers.scratch)
        filters = Filters(trunk.weight[layer], trunk.unit[layer], trunk.bias[layer])
        ends_block = layer > 0 and layer % 2 == 0
        peak = convolve(buffers.scratch, unit, filters, ends_block, size, outputs)
        unit = unit_for(peak)


@inline_kernel
def _describe_squares(layer: PackedLayer, size: int, buffers: Buffers) -> None:
    """Score each square for the policy, and take the mean of the value's features."""
    pooled, features = buffers.pooled, len(buffers.pooled)
    for channel in range(features):
        pooled[channel] = 0
    for row in range(size):
        multiply(buffers.trunk[SIDE * row :][:size], layer.weight, False, buffers.row_outputs)
        for column in range(size):
            outputs = buffers.row_outputs[column]
            for first in range(0, features, REGISTER):
                active = relu(load(outputs, first, REGISTER) + load(layer.bias, first, REGISTER))
                store(pooled, first, load(pooled, first, REGISTER) + active)
            for kind in range(_SCORES):
                score = outputs[features + kind] + layer.bias[features + kind]
                buffers.scores[(size * row + column) * _SCORES + kind] = score
    for channel in range(features):
        pooled[channel] /= size * size


@inline_kernel
def _apply_to_active(layer: Layer, inputs: Floats, outputs: Floats) -> None:
    """`outputs = layer(relu(inputs))`"""
    for output in range(len(outputs)):
        outputs[output] = layer.bias[output]
    for index in range(len(inputs)):
        if not inputs[index] <= 0:  # A NaN passes through, and is noticed.
            for output in range(len(outputs)):
                outputs[output] += inputs[index] * layer.weight[index, output]


@inline_kernel
def _value(weights: Weights, buffers: Buffers) -> float:
    _apply_to_active(weights.hidden, buffers.pooled, buffers.hidden)
    _apply_to_active(weights.outcome, buffers.hidden, buffers.outcome)
    win, draw, loss = buffers.outcome[0], buffers.outcome[1], buffers.outcome[2]
    highest = max(win, draw, loss)
    win, draw, loss = math.exp(win - highest), math.exp(draw - highest), math.exp(loss - highest)
    return float((win - loss) / (win + draw + loss))
