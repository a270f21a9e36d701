"""Inference on one CPU core, bit-identical at every batch size."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero.game.encoding import encode_all, policy_lookup
from wallzero.net.architecture import Network
from wallzero.net.cpu import heads
from wallzero.net.cpu.matmul import PackedLayer, aligned_zeros, linear, pack_layer, round_up
from wallzero.net.cpu.simd import PANEL
from wallzero.net.cpu.winograd import Ending, convolve, new_scratch, pack_convolution
from wallzero.net.evaluator import Evaluations, raise_if_diverged
from wallzero.net.folding import FoldedNetwork, Layer, fold
from wallzero.net.operations import (
    Broadcast,
    Convolution,
    Dense,
    Linear,
    NetworkGraph,
    Operation,
    Pool,
    SquareLogits,
    Tanh,
    WinMinusLoss,
    forward,
    with_last_uses,
)

CHUNK = 36  # boards that pass through a layer while its weights are in the processor's cache


class CpuNetwork:
    """Runs a network in float32 kernels. It is not thread-safe."""

    def __init__(self, network: Network) -> None:
        self.architecture = network.architecture
        self._planes_shape, self._actions = (
            self.architecture.planes_shape,
            self.architecture.actions,
        )
        self._workspace = _Workspace(fold(network))
        self._programs: dict[int, _Program] = {}  # by the number of boards

    def __call__(self, states: Integers) -> Evaluations:
        return self.from_planes(encode_all(states, self._planes_shape))

    def from_planes(self, planes: Array) -> Evaluations:
        """Evaluate `planes[rows, size, size, planes]`."""
        rows = len(planes)
        logits, values = np.empty((rows, self._actions), np.float32), np.empty(rows, np.float32)
        for first in range(0, rows, CHUNK):
            chunk, boards = slice(first, first + CHUNK), min(CHUNK, rows - first)
            if boards not in self._programs:
                self._programs[boards] = _Program(self._workspace, boards)
            logits[chunk], values[chunk] = self._programs[boards].run(planes[chunk])
        raise_if_diverged(bool(np.isfinite(logits).all() and np.isfinite(values).all()))
        return Evaluations(logits, values)


class _Workspace:
    """The packed weights, and a zero-padded buffer of `CHUNK` boards for each result."""

    def __init__(self, folded: FoldedNetwork) -> None:
        self.architecture, self.graph = folded.architecture, folded.graph
        self.layers = {name: _packed(layer) for name, layer in folded.layers.items()}
        size, _, planes = self.architecture.planes_shape
        self.planes = aligned_zeros(CHUNK, size, size, round_up(planes, PANEL))
        widths = [step.outputs for step in self.graph.operations if isinstance(step, Convolution)]
        self.scratch = new_scratch(round_up(max(self.planes.shape[-1], *widths), PANEL))
        self.lookup = policy_lookup(size)
        self._owners = _buffer_owners(self.graph)
        self._buffers: dict[str, Floats] = {}

    def buffer(self, step: Operation, *shape: int) -> Floats:
        owner = self._owners.get(step.name, step.name)
        if owner not in self._buffers:
            self._buffers[owner] = aligned_zeros(CHUNK, *shape[:-1], round_up(shape[-1], PANEL))
        return self._buffers[owner]


def _packed(layer: Layer) -> PackedLayer:
    weight, bias = layer
    if weight.ndim == 4:
        return pack_convolution(layer)
    if weight.ndim == 3:  # Each square's channels are padded, as they are in its buffer.
        weight = np.pad(weight, ((0, 0), (0, 0), (0, -weight.shape[2] % PANEL)))
    return pack_layer(weight.reshape(len(bias), -1), bias)


def _buffer_owners(graph: NetworkGraph) -> dict[str, str]:
    """Map each convolution to the operation whose buffer it writes. Buffers that are no longer
    needed are reused, so that the trunk stays in the processor's cache."""
    owners: dict[str, str] = {}
    widths: dict[str, int] = {}
    free: list[str] = []
    for step, spent in with_last_uses(graph):
        if isinstance(step, Convolution):
            if step.added and step.added in spent - {step.source}:
                owner = owners.get(step.added, step.added)
            else:
                owner = next((each for each in free if widths[each] == step.outputs), step.name)
            owners[step.name], widths[owner] = owner, step.outputs
        free += [owners[name] for name in sorted(spent) if name in owners]
        free = [each for each in free if each != owners.get(step.name)]
    return owners


class _Program:
    """An `operations.Backend` that records the kernel calls for one batch size, to replay them."""

    def __init__(self, workspace: _Workspace, boards: int) -> None:
        self._space, self._boards = workspace, boards
        self._calls: list[Callable[[], object]] = []
        architecture = workspace.architecture
        logits, values, _ = forward(workspace.graph, self, workspace.planes)
        self._planes = workspace.planes[:boards, ..., : architecture.planes_shape[2]]
        self._results = Evaluations(logits[:boards, : architecture.actions], values[:boards, 0])

    def run(self, planes: Array) -> Evaluations:
        """Evaluate `planes`. The results are views of buffers that the next run overwrites."""
        self._planes[...] = planes
        for call in self._calls:
            call()
        return self._results

    def _call(self, function: Callable[..., object], *buffers: Floats) -> Floats:
        """Record a call of `function` on `buffers`, and return the last one, which it writes."""
        self._calls.append(partial(function, *(each[: self._boards] for each in buffers)))
        return buffers[-1]

    def convolution(self, step: Convolution, source: Floats, added: Floats | None) -> Floats:
        space, boards = self._space, self._boards
        outputs = space.buffer(step, *source.shape[1:3], step.outputs)
        if added is not None and added is not outputs:
            self._call(np.positive, added, outputs)
        layer, ending = space.layers[step.name], Ending(added is not None, applies_relu=True)
        self._calls.append(
            partial(convolve, source[:boards], layer, ending, outputs[:boards], space.scratch)
        )
        return outputs

    def linear(self, step: Linear | Dense, source: Floats) -> Floats:
        outputs = self._space.buffer(step, *source.shape[1:-1], step.outputs)
        rows = self._boards * int(np.prod(source.shape[1:-1]))
        inputs, results = (each.reshape(-1, each.shape[-1])[:rows] for each in (source, outputs))
        layer = self._space.layers[step.name]
        self._calls.append(partial(linear, inputs, layer, step.relu, results))
        return outputs

    def dense(self, step: Dense, source: Floats) -> Floats:
        return self.linear(step, source.reshape(CHUNK, -1))

    def pool(self, step: Pool, source: Floats) -> Floats:
        outputs = self._space.buffer(step, len(step.statistics) * step.inputs)
        squares = source.reshape(CHUNK, -1, source.shape[-1])
        for index, statistic in enumerate(step.statistics):
            part = outputs[:, index * step.inputs : (index + 1) * step.inputs]
            self._call(heads.mean if statistic == "mean" else heads.maximum, squares, part)
        return outputs

    def broadcast(self, step: Broadcast, source: Floats) -> Floats:
        size = self._space.architecture.size
        outputs = self._space.buffer(step, size, size, source.shape[-1])
        return self._call(np.positive, source[:, None, None], outputs)

    def square_logits(self, step: SquareLogits, source: Floats, planes: Floats) -> Floats:
        lookup = self._space.lookup
        squares = (each.reshape(CHUNK, -1, each.shape[-1]) for each in (source, planes))
        outputs = self._space.buffer(step, lookup.shape[1])
        return self._call(partial(heads.gather_actions, lookup), *squares, outputs)

    def tanh(self, step: Tanh, source: Floats) -> Floats:
        return self._call(heads.tanh, source[:, :1], self._space.buffer(step, 1)[:, :1])

    def win_minus_loss(self, step: WinMinusLoss, source: Floats) -> Floats:
        return self._call(heads.win_minus_loss, source[:, :3], self._space.buffer(step, 1)[:, :1])
