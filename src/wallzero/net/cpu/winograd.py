"""3x3 convolutions by Winograd's F(3x3, 3x3), with the points 0, 1, -1, 2 and infinity.

A 3x3 tile of outputs takes 25 multiplications a channel pair instead of 81 (Lavin and Gray, 2016),
and nine tiles cover the 9x9 board exactly.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from wallzero._support.arrays import Array, Floats
from wallzero._support.jit import inline_kernel, kernel
from wallzero.net.cpu.matmul import PackedLayer, aligned_zeros, multiply, pack_layer
from wallzero.net.cpu.simd import PANEL, REGISTER, Vector, load, multiply_add, relu, store, zeros
from wallzero.net.folding import Layer

POINTS = 25
TILES = 36  # transformed together, so that each point's weights are read once for all of them
LINE = 15  # values that the three tiles across a 9x9 board make of one row

Triple: TypeAlias = tuple[Vector, Vector, Vector]
Five: TypeAlias = tuple[Vector, Vector, Vector, Vector, Vector]

FILTER_TRANSFORM = (
    (1 / 2, 0, 0),
    (-1 / 2, -1 / 2, -1 / 2),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 6, 1 / 3, 2 / 3),
    (0, 0, 1),
)


class Scratch(NamedTuple):
    """One thread's working memory, for boards of one size.

    The spare tile offsets the points, which would otherwise compete for the same few cache sets.
    """

    inputs: Floats  # [POINTS, TILES + 1, channels]
    products: Floats  # the same
    lines: Floats  # [11, LINE, PANEL]: a board's transformed rows, between rows of zeros


def new_scratch(channels: int) -> Scratch:
    shape = POINTS, TILES + 1, channels
    return Scratch(aligned_zeros(*shape), aligned_zeros(*shape), aligned_zeros(11, LINE, PANEL))


class Ending(NamedTuple):
    adds_to_outputs: bool  # What `outputs` held is a skip connection, added before any ReLU.
    applies_relu: bool


def transform_filters(weight: Floats) -> Array:
    """The filter transform, from `[outputs, inputs, 3, 3]` to `[POINTS, outputs, inputs]`."""
    transform = np.array(FILTER_TRANSFORM)
    filters: Array = (transform @ weight @ transform.T).transpose(2, 3, 0, 1)
    return filters.reshape(POINTS, *weight.shape[:2])


def pack_convolution(layer: Layer) -> PackedLayer:
    return pack_layer(transform_filters(layer.weight), layer.bias)


@kernel
def convolve(
    boards: Floats, layer: PackedLayer, ending: Ending, outputs: Floats, scratch: Scratch
) -> None:
    """Convolve `boards[n, size, size, channels]` and add the bias. Channels fill whole panels."""
    at_once = TILES // tiles_of(boards[:1])
    for first in range(0, len(boards), at_once):
        group = boards[first : first + at_once]
        transform_inputs(group, scratch)
        for point in range(POINTS):
            inputs = scratch.inputs[point, : tiles_of(group)]
            multiply(inputs, layer.weight[point], False, scratch.products[point])
        transform_outputs(scratch.products, layer.bias, ending, outputs[first : first + at_once])


@inline_kernel
def tiles_across(boards: Floats) -> int:
    return int(boards.shape[1] + 2) // 3


@inline_kernel
def tiles_of(boards: Floats) -> int:
    return len(boards) * tiles_across(boards) * tiles_across(boards)


@inline_kernel
def input_transform(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector) -> Five:
    """The input transform along one axis."""
    odd, upper = d - b, d - c
    return (
        multiply_add(2, a - c, odd),
        multiply_add(-2, b, upper),
        multiply_add(2, b - c, upper),
        odd,
        multiply_add(-2, odd, e - c),
    )


@inline_kernel
def output_transform(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector) -> Triple:
    """The output transform along one axis."""
    even = b + c
    return a + even + d, multiply_add(2, d, b - c), multiply_add(4, d, even) + e


@inline_kernel
def square_or_zeros(board: Floats, row: int, column: int, channel: int) -> Vector:
    size, _, channels = board.shape
    if row < size and 0 <= column < size:
        return load(board, (row * size + column) * channels + channel, PANEL)
    return zeros(PANEL)


@kernel
def transform_inputs(boards: Floats, scratch: Scratch) -> None:
    """Write the boards' tiles to `scratch.inputs`.

    Tiles overlap, so a whole board is transformed along its rows first, and then its columns.
    """
    across, tiles = tiles_across(boards), scratch.inputs
    for board in range(len(boards)):
        for channel in range(0, boards.shape[3], PANEL):
            _spread_rows(boards[board], across, channel, scratch.lines)
            for row in range(across):
                for column in range(across):
                    tile = (board * across + row) * across + column
                    corner, target = 3 * row * LINE + 5 * column, tile * tiles.shape[2] + channel
                    _spread_columns(scratch.lines, corner, tiles, target)


@inline_kernel
def _spread_rows(board: Floats, across: int, channel: int, lines: Floats) -> None:
    for row in range(len(board)):
        for tile in range(across):
            points = input_transform(
                square_or_zeros(board, row, 3 * tile - 1, channel),
                square_or_zeros(board, row, 3 * tile, channel),
                square_or_zeros(board, row, 3 * tile + 1, channel),
                square_or_zeros(board, row, 3 * tile + 2, channel),
                square_or_zeros(board, row, 3 * tile + 3, channel),
            )
            for column in range(5):
                store(lines, ((row + 1) * LINE + 5 * tile + column) * PANEL, points[column])


@inline_kernel
def _spread_columns(lines: Floats, corner: int, tiles: Floats, target: int) -> None:
    for column in range(5):
        points = input_transform(
            load(lines, (corner + column) * PANEL, PANEL),
            load(lines, (corner + column + LINE) * PANEL, PANEL),
            load(lines, (corner + column + 2 * LINE) * PANEL, PANEL),
            load(lines, (corner + column + 3 * LINE) * PANEL, PANEL),
            load(lines, (corner + column + 4 * LINE) * PANEL, PANEL),
        )
        for row in range(5):
            store(tiles, target + (5 * row + column) * tiles[0].size, points[row])


@inline_kernel
def gather_line(points: Floats, first: int, stride: int) -> Triple:
    """`output_transform` one register of channels, from five points that lie `stride` apart."""
    return output_transform(
        load(points, first, REGISTER),
        load(points, first + stride, REGISTER),
        load(points, first + 2 * stride, REGISTER),
        load(points, first + 3 * stride, REGISTER),
        load(points, first + 4 * stride, REGISTER),
    )


@kernel
def transform_outputs(products: Floats, bias: Floats, ending: Ending, outputs: Floats) -> None:
    size, tile = outputs.shape[1], 0
    for board in range(len(outputs)):
        for top in range(0, size, 3):
            for left in range(0, size, 3):
                _transform_output(products, tile, bias, ending, outputs[board], top, left)
                tile += 1


@inline_kernel
def _transform_output(
    products: Floats, tile: int, bias: Floats, ending: Ending, board: Floats, top: int, left: int
) -> None:
    (size, _, channels), stride = board.shape, products[0].size
    for channel in range(0, channels, REGISTER):
        first = tile * products.shape[2] + channel
        a = gather_line(products, first, stride)
        b = gather_line(products, first + 5 * stride, stride)
        c = gather_line(products, first + 10 * stride, stride)
        d = gather_line(products, first + 15 * stride, stride)
        e = gather_line(products, first + 20 * stride, stride)
        for column in range(3):
            squares = output_transform(a[column], b[column], c[column], d[column], e[column])
            for row in range(3):
                if top + row < size and left + column < size:
                    offset = ((top + row) * size + left + column) * channels + channel
                    total = squares[row] + load(bias, channel, REGISTER)
                    if ending.adds_to_outputs:
                        total = total + load(board, offset, REGISTER)
                    store(board, offset, relu(total) if ending.applies_relu else total)
