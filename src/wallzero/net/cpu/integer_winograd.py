"""Winograd convolutions of one board whose products are taken in 16-bit integers.

A processor multiplies twice as many int16 as floats at once. int8 would be no quicker: it cannot
hold Winograd's transformed inputs, and a direct convolution has 3.2 times the products.

Values between layers stay floats. Each layer's input is scaled by its own peak before it is
rounded, so nothing is calibrated and no sum can overflow, whatever the weights and the position.
Every board is laid out as a 9x9 one, `[SQUARES, channels]`, with zeros beyond its own edges.
"""

import math
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats
from wallzero._support.jit import inline_kernel, kernel
from wallzero.net.cpu.matmul import aligned_zeros
from wallzero.net.cpu.simd import (
    PANEL,
    REGISTER,
    Vector,
    dot_pairs,
    int16_zeros,
    int32_zeros,
    larger_magnitude,
    load,
    multiply_add,
    relu,
    store,
    to_floats,
    to_int16,
    zeros,
)
from wallzero.net.cpu.winograd import LINE, POINTS, gather_line, input_transform, transform_filters
from wallzero.net.folding import Layer

SIDE, SQUARES, TILES = 9, 81, 9

_PAIRS = 2 * PANEL  # the weights from two inputs to a panel of outputs
_LARGEST = np.iinfo(np.int16).max
_LARGEST_INPUT = _LARGEST // 36  # The input transform grows a value at most sixfold on each axis.
_WEIGHT_SUM = 60_000  # bounds a filter's absolute sum, so that int32 sums cannot overflow
_LEAST_PEAK = np.float32(1e-20)  # A board of zeros needs a unit too, since it is divided by it.


class Filters(NamedTuple):
    weight: Array  # int16 [panels, POINTS, pairs of inputs, PANEL, 2]
    unit: Floats  # [panels, POINTS, PANEL]: what a weight of 1 stands for
    bias: Floats  # [panels, PANEL]


class IntegerScratch(NamedTuple):
    """Working memory. All but `inputs` hold one panel of channels at a time."""

    rounded: Array  # int16 [SQUARES, PANEL]
    spread_rows: Array  # int16 [SIDE, LINE, PANEL]
    inputs: Array  # int16 [panels, POINTS, TILES, PANEL]
    products: Floats  # [5, TILES, PANEL]: the points of one row
    gathered_rows: Floats  # [5, TILES, 3, PANEL]: each row of points, transformed into columns


def new_scratch(channels: int) -> IntegerScratch:
    return IntegerScratch(
        rounded=aligned_zeros(SQUARES, PANEL, dtype=np.int16),
        spread_rows=aligned_zeros(SIDE, LINE, PANEL, dtype=np.int16),
        inputs=aligned_zeros(channels // PANEL, POINTS, TILES, PANEL, dtype=np.int16),
        products=aligned_zeros(5, TILES, PANEL),
        gathered_rows=aligned_zeros(5, TILES, 3, PANEL),
    )


def round_filters(layer: Layer, channels: int) -> Filters:
    """Transform a layer's filters and round them to int16, padding both sides to `channels`."""
    outputs, inputs = layer.weight.shape[:2]
    padding = (0, 0), (0, channels - outputs), (0, channels - inputs)
    exact = np.pad(transform_filters(layer.weight), padding)
    unit = np.maximum(np.abs(exact).sum(2) / _WEIGHT_SUM, np.abs(exact).max(2) / _LARGEST)
    weight = np.rint(exact / np.where(unit > 0, unit, 1)[..., None]).astype(np.int16)
    return Filters(
        weight.reshape(POINTS, -1, PANEL, channels // 2, 2).transpose(1, 0, 3, 2, 4),
        unit.reshape(POINTS, -1, PANEL).swapaxes(0, 1).astype(np.float32),
        np.pad(layer.bias, padding[1]).reshape(-1, PANEL),
    )


@inline_kernel
def unit_for(peak: float) -> float:
    """The smallest unit to which activations up to `peak` can be rounded without overflow."""
    return float(peak) / _LARGEST_INPUT


@kernel
def take_input(board: Floats, unit: float, scratch: IntegerScratch) -> None:
    """Round `board` to multiples of `unit`, and transform it for `convolve`.

    Tiles overlap, so the whole board is transformed along its rows first, and then its columns.
    """
    rounded, rows, inputs = scratch.rounded, scratch.spread_rows, scratch.inputs
    for panel in range(len(inputs)):
        for square in range(SQUARES):
            values = _panel(board, square * len(inputs) + panel)
            store(rounded, square * PANEL, to_int16(multiply_add(1 / unit, values, zeros(PANEL))))
        for row in range(SIDE):
            _spread_line(rounded, (SIDE * row, 1), rows, (LINE * row, 5, 1))
        for tile in range(3):
            for point in range(5):
                points = point * TILES + tile, 3, 5 * TILES
                _spread_line(rows, (5 * tile + point, LINE), inputs[panel], points)


@inline_kernel
def _spread_line(
    source: Array, squares: tuple[int, int], target: Array, points: tuple[int, int, int]
) -> None:
    """Transform a line of nine squares into three tiles of five points.

    `squares` says where they are read: the first, and the stride from one to the next. `points`
    says where to write: the first, and the strides by tile and by point. All count whole panels.
    """
    (start, by_square), (first, by_tile, by_point) = squares, points
    a, b = int16_zeros(PANEL), _panel(source, start)
    for tile in range(3):
        here = start + 3 * tile * by_square
        c, d = _panel(source, here + by_square), _panel(source, here + 2 * by_square)
        e = _panel(source, here + 3 * by_square) if tile < 2 else int16_zeros(PANEL)
        spreads = input_transform(a, b, c, d, e)
        for point in range(5):
            store(target, (first + tile * by_tile + point * by_point) * PANEL, spreads[point])
        a, b = d, e


@inline_kernel
def _panel(array: Array, index: int) -> Vector:
    return load(array, index * PANEL, PANEL)


@kernel
def convolve(
    scratch: IntegerScratch, unit: float, filters: Filters, adds: bool, size: int, outputs: Floats
) -> float:
    """Convolve the input that `take_input` prepared: `outputs = relu(convolution + bias)`.

    If `adds` is true, the old `outputs` are added before the ReLU, as a skip connection. Returns
    the highest output, or NaN if there is one, which the next layer's rounding would hide.
    """
    peaks = zeros(REGISTER)
    for panel in range(len(filters.weight)):
        for row in range(5):
            for column in range(5):
                point = 5 * row + column
                units = multiply_add(unit, _panel(filters.unit[panel], point), zeros(PANEL))
                weight = filters.weight[panel, point]
                _multiply(5, scratch, point * TILES, weight, units, column * TILES)
                _multiply(4, scratch, point * TILES + 5, weight, units, column * TILES + 5)
            _gather_row(scratch.products, scratch.gathered_rows[row])
        for channel in range(panel * PANEL, (panel + 1) * PANEL, REGISTER):
            bias = load(filters.bias, channel, REGISTER)
            written = _write_outputs(scratch.gathered_rows, bias, adds, size, outputs, channel)
            peaks = larger_magnitude(peaks, written)
    return _highest(peaks, scratch.products[0, 0, :REGISTER])


@inline_kernel
def _multiply(
    count: int, scratch: IntegerScratch, first: int, weight: Array, units: Vector, target: int
) -> None:
    """Multiply `count` tiles, from `first` in the inputs, by one point's weights for one panel.

    The sums of five tiles fill the registers. They are stored from `target` in the products.
    """
    inputs = scratch.inputs
    a = b = c = d = e = int32_zeros(PANEL)
    for panel in range(len(inputs)):
        for channel in range(0, PANEL, 2):
            weights = load(weight, (panel * PANEL + channel) * PANEL, _PAIRS)
            offset = (panel * POINTS * TILES + first) * PANEL + channel
            a += dot_pairs(inputs, offset, weights)
            b += dot_pairs(inputs, offset + PANEL, weights)
            c += dot_pairs(inputs, offset + 2 * PANEL, weights)
            d += dot_pairs(inputs, offset + 3 * PANEL, weights)
            if count > 4:
                e += dot_pairs(inputs, offset + 4 * PANEL, weights)
    for tile in range(count):
        store(scratch.products, (target + tile) * PANEL, to_floats((a, b, c, d, e)[tile]) * units)


@inline_kernel
def _gather_row(products: Floats, gathered: Floats) -> None:
    """Begin the output transform, along a row of points whose products are still in the cache."""
    for tile in range(TILES):
        for lane in (0, REGISTER):
            columns = gather_line(products, tile * PANEL + lane, TILES * PANEL)
            for column in range(3):
                store(gathered, (3 * tile + column) * PANEL + lane, columns[column])


@inline_kernel
def _write_outputs(
    rows: Floats, bias: Vector, adds: bool, size: int, outputs: Floats, channel: int
) -> Vector:
    """Finish the output transform of one register of channels, and return the highest of each."""
    channels, peaks = outputs.shape[1], zeros(REGISTER)
    for top in range(0, size, 3):
        for column in range(size):
            # The three tiles across a board hold its nine columns one after another.
            first = (SIDE * (top // 3) + column) * PANEL + channel % PANEL
            squares = gather_line(rows, first, 3 * TILES * PANEL)
            for row in range(3):
                if top + row < size:
                    offset = (SIDE * (top + row) + column) * channels + channel
                    total = squares[row] + bias
                    active = relu(total + load(outputs, offset, REGISTER) if adds else total)
                    store(outputs, offset, active)
                    peaks = larger_magnitude(peaks, active)
    return peaks


@inline_kernel
def _highest(peaks: Vector, lanes: Floats) -> float:
    """The highest lane of `peaks`, at least `_LEAST_PEAK`, or NaN. `lanes` is spare memory."""
    store(lanes, 0, peaks)
    highest = _LEAST_PEAK
    for lane in lanes:
        if lane > highest or math.isnan(lane):
            highest = lane
    return float(highest)
