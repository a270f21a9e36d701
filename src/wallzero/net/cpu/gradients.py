"""Kernels for learning on a CPU: a Winograd convolution's backward pass, and batch norm.

Activations are contiguous `[boards, size, size, channels]`. `grad_x` is the loss's gradient with
respect to `x`. A layer computes `raw = convolve(inputs)`, `sum = batch_norm(raw) + skip` and
`outputs = relu(sum)`.
"""

from wallzero._support.arrays import Floats
from wallzero._support.jit import inline_kernel, kernel
from wallzero.net.cpu.matmul import PackedLayer, multiply
from wallzero.net.cpu.simd import (
    PANEL,
    Vector,
    load,
    multiply_add,
    relu,
    store,
    where_positive,
    zeros,
)
from wallzero.net.cpu.winograd import (
    POINTS,
    TILES,
    Ending,
    Five,
    Scratch,
    convolve,
    square_or_zeros,
    tiles_of,
    transform_inputs,
    transform_outputs,
)


@kernel
def convolve_with_moments(
    inputs: Floats, layer: PackedLayer, raw: Floats, moments: Floats, scratch: Scratch
) -> None:
    """Also sum `raw` and its squares over each board, into `moments[boards, 2, channels]`."""
    channels, at_once = raw.shape[3], TILES // tiles_of(inputs[:1])
    for first in range(0, len(inputs), at_once):
        end = min(first + at_once, len(inputs))
        convolve(inputs[first:end], layer, Ending(False, False), raw[first:end], scratch)
        for board in range(first, end):
            for channel in range(0, channels, PANEL):
                total = squares = zeros(PANEL)
                for here in range(channel, raw[board].size, channels):
                    value = load(raw[board], here, PANEL)
                    total, squares = total + value, squares + value * value
                store(moments[board, 0], channel, total)
                store(moments[board, 1], channel, squares)


@kernel
def combine(
    first: Floats, second: Floats, affine: Floats, with_relu: bool, outputs: Floats
) -> None:
    """`outputs = first * affine[0] + second * affine[1] + affine[2]`, by channel."""
    channels = first.shape[3]
    for square in range(0, first.size, channels):
        for channel in range(0, channels, PANEL):
            here = square + channel
            total = load(affine[2], channel, PANEL)
            total += load(first, here, PANEL) * load(affine[0], channel, PANEL)
            total += load(second, here, PANEL) * load(affine[1], channel, PANEL)
            store(outputs, here, relu(total) if with_relu else total)


@kernel
def relu_backward(
    grad_outputs: Floats, outputs: Floats, raw: Floats, grad_sum: Floats, moments: Floats
) -> None:
    """Also sum `grad_sum` and `grad_sum * raw` by board, into `moments[boards, 2, channels]`."""
    channels = raw.shape[3]
    for board in range(len(raw)):
        totals, products = moments[board, 0], moments[board, 1]
        for channel in range(channels):
            totals[channel] = products[channel] = 0
        for square in range(board * raw[0].size, (board + 1) * raw[0].size, channels):
            for channel in range(0, channels, PANEL):
                here = square + channel
                gradient = where_positive(
                    load(outputs, here, PANEL), load(grad_outputs, here, PANEL)
                )
                store(grad_sum, here, gradient)
                store(totals, channel, load(totals, channel, PANEL) + gradient)
                product = gradient * load(raw, here, PANEL)
                store(products, channel, load(products, channel, PANEL) + product)


@kernel
def convolve_backward(
    inputs: Floats,
    raw: Floats,
    grad_sum: Floats,
    affine: Floats,
    reverse: PackedLayer,
    adds: bool,
    grad_inputs: Floats,
    grad_reverse: Floats,
    grad_raw: Floats,
    scratch: Scratch,
    panels: Floats,
) -> None:
    """Write the gradients of a convolution's inputs and of its filters.

    The first is the convolution of `grad_raw` with the `reverse` filters, which are flipped and
    have their inputs and outputs swapped. It is left out if `grad_inputs` is empty, and is added to
    what that holds if `adds`. The second reuses that convolution's transformed tiles, and so is the
    gradient of the reverse filters in Winograd's domain: `[POINTS, inputs, outputs]`.

    `grad_raw` has room for the few boards that are transformed together, and is made for each group
    of them from `grad_sum`, `raw` and `affine`. `panels` is a view of `scratch.inputs`, cut into
    panels as the right side of `multiply` is.
    """
    for first in range(0, len(inputs), len(grad_raw)):
        end = min(first + len(grad_raw), len(inputs))
        combine(grad_sum[first:end], raw[first:end], affine, False, grad_raw)
        transform_inputs(grad_raw[: end - first], scratch)
        _scatter_tiles(inputs[first:end], scratch.products)
        count = tiles_of(inputs[first:end])
        for point in range(POINTS):
            products = scratch.products[point]
            by_channel = products[:count, : grad_reverse.shape[1]].T
            multiply(by_channel, panels[point, :, :count], first > 0, grad_reverse[point])
            if len(grad_inputs):
                multiply(scratch.inputs[point, :count], reverse.weight[point], False, products)
        transform_outputs(
            scratch.products, reverse.bias, Ending(adds, False), grad_inputs[first:end]
        )


@inline_kernel
def _scatter(a: Vector, b: Vector, c: Vector) -> Five:
    """The transpose of the output transform, along one axis."""
    even = a + c
    return a, even + b, even - b, multiply_add(4, c, multiply_add(2, b, a)), c


@inline_kernel
def _scatter_row(board: Floats, row: int, column: int, channel: int) -> Five:
    return _scatter(
        square_or_zeros(board, row, column, channel),
        square_or_zeros(board, row, column + 1, channel),
        square_or_zeros(board, row, column + 2, channel),
    )


@kernel
def _scatter_tiles(boards: Floats, tiles: Floats) -> None:
    """The transpose of `transform_outputs`."""
    (_, size, _, channels), tile = boards.shape, 0
    for board in range(len(boards)):
        for top in range(0, size, 3):
            for left in range(0, size, 3):
                for channel in range(0, channels, PANEL):
                    a = _scatter_row(boards[board], top, left, channel)
                    b = _scatter_row(boards[board], top + 1, left, channel)
                    c = _scatter_row(boards[board], top + 2, left, channel)
                    for column in range(5):
                        points = _scatter(a[column], b[column], c[column])
                        for row in range(5):
                            store(tiles[5 * row + column, tile], channel, points[row])
                tile += 1
