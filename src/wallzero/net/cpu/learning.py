"""The 3x3 convolutions' forward and backward passes for learning on a CPU, by Winograd's method.

A batch is cut into a fixed number of shards whose sums are added in order, so the result is the
same for any number of threads.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wallzero._support.arrays import Array, Floats
from wallzero.net.cpu.gradients import (
    combine,
    convolve_backward,
    convolve_with_moments,
    relu_backward,
)
from wallzero.net.cpu.matmul import PackedLayer, aligned_zeros
from wallzero.net.cpu.simd import PANEL
from wallzero.net.cpu.winograd import FILTER_TRANSFORM, POINTS, TILES, Scratch, new_scratch
from wallzero.net.modules import ModuleBackend, NetworkModule, Prediction
from wallzero.net.operations import Convolution, Dense, NetworkGraph, forward

Forward: TypeAlias = Callable[[Tensor], Prediction]

SHARDS = 8
CHANNEL_MULTIPLE = 32  # of `PANEL` on every processor


def obstacle(graph: NetworkGraph) -> str | None:
    """Why these kernels cannot learn the network, if they cannot."""
    if any(channels % CHANNEL_MULTIPLE for channels in _widths(graph)):
        return f"its channels are no multiple of {CHANNEL_MULTIPLE}"
    return None


def _widths(graph: NetworkGraph) -> list[int]:
    steps = graph.operations
    return [step.outputs for step in steps if isinstance(step, Convolution) and step.width == 3]


@contextmanager
def fastest_forward(module: nn.Module, shares_cores: Callable[[], bool]) -> Iterator[Forward]:
    """The module's forward pass in training mode; its own, where these kernels do not apply.

    While `shares_cores` is true, the kernels use half of the cores. Each further thread adds to the
    CPU time of a step, which is worth it only if the cores have no other work.
    """
    if not (isinstance(module, NetworkModule) and module.plane_scales.is_cpu) or obstacle(
        module.graph
    ):
        yield module
        return
    threads = torch.get_num_threads()

    def threads_now() -> int:
        return min(max(1, threads // 2) if shares_cores() else threads, SHARDS)

    torch.set_num_threads(1)  # PyTorch's idle threads spin, and would take the cores from ours.
    try:
        with ThreadPoolExecutor(SHARDS) as pool:
            workspace = _Workspace(pool, threads_now, max(_widths(module.graph)))
            yield lambda planes: forward(module.graph, _WinogradBackend(module, workspace), planes)
    finally:
        torch.set_num_threads(threads)


class _Workspace:
    """The threads and the memory that all the layers share."""

    def __init__(self, pool: ThreadPoolExecutor, threads: Callable[[], int], channels: int) -> None:
        self._pool, self._threads = pool, threads
        self._scratches = [new_scratch(channels) for _ in range(SHARDS)]
        self._unused: dict[tuple[int, ...], list[Floats]] = defaultdict(list)

    def empty(self, *shape: int) -> Floats:
        """An array whose memory is used again once it is dropped. A slice does not keep it alive.

        The system's allocator gives large arrays back after every step, and then pays a page fault
        for each 4 kB of the next step's.
        """
        unused = self._unused[shape]
        try:
            memory = unused.pop()
        except IndexError:
            memory = aligned_zeros(*shape)
        weakref.finalize(array := memory.view(), unused.append, memory)
        return array

    def for_boards(self, work: Callable[[slice, int, Scratch], None], boards: int) -> None:
        """As `for_shards`, for work whose result does not depend on where the batch is cut."""
        self.for_shards(work, boards, min(SHARDS, boards) if self._threads() > 1 else 1)

    def for_shards(
        self, work: Callable[[slice, int, Scratch], None], boards: int, shards: int
    ) -> None:
        """Call `work` with each shard's boards, its number and a thread's scratch."""
        bounds = pairwise(boards * shard // shards for shard in range(shards + 1))
        unclaimed = iter(list(enumerate(bounds)))  # A thread that wakes late simply does less.

        def serve(scratch: Scratch) -> None:
            for number, (first, end) in unclaimed:
                work(slice(first, end), number, scratch)

        others = [
            self._pool.submit(serve, scratch) for scratch in self._scratches[1 : self._threads()]
        ]
        serve(self._scratches[0])
        for other in others:
            if not other.cancel():
                other.result()


class _WinogradBackend(ModuleBackend):
    """It serves one forward pass."""

    def __init__(self, module: NetworkModule, workspace: _Workspace) -> None:
        super().__init__(module)
        self._workspace = workspace
        self._skips: dict[str, Tensor] = {}  # each layer's input, as that layer hands it on

    def convolution(self, step: Convolution, source: Tensor, added: Tensor | None) -> Tensor:
        inputs, weight = self.scaled(step, source), self.module.get_parameter(f"{step.name}.weight")
        norm = self.module.get_submodule(step.norm)
        if step.width == 1:  # PyTorch's matrix product is twice as quick as its convolution.
            raw = functional.linear(inputs, weight.flatten(1))
            total: Tensor = norm(raw.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            return total.relu()
        if padding := -step.inputs % PANEL:
            inputs = functional.pad(inputs, (0, padding))
        apply: Callable[..., tuple[Tensor, Tensor]] = _Layer.apply
        skip = None if added is None else self._skips.get(step.added or "", added).contiguous()
        tensors = inputs.contiguous(), weight, norm.weight, norm.bias, skip
        outputs, self._skips[step.source] = apply(*tensors, norm, self._workspace)
        return outputs

    def dense(self, step: Dense, source: Tensor) -> Tensor:
        """The weights are stored by channel first. They are fewer to reorder than a batch is."""
        layer = self.module.get_submodule(step.name)
        weight = layer.get_parameter("weight").unflatten(1, (step.inputs, -1)).mT.flatten(1)
        outputs = functional.linear(source.flatten(1), weight, layer.get_parameter("bias"))
        return outputs.relu() if step.relu else outputs


class _Layer(torch.autograd.Function):
    """`relu(batch_norm(convolve(inputs)) + skip)`, channels last.

    It also returns `inputs`, for a later skip connection. That connection's gradient then comes
    back here, where adding it costs no pass over memory of its own.
    """

    @staticmethod
    def forward(context: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        inputs, weight, gain, bias, skip = (_array(tensor) for tensor in arguments[:5])
        norm, workspace = arguments[5:]
        raw, outputs = (workspace.empty(*inputs.shape[:-1], len(weight)) for _ in range(2))
        moments, layer = workspace.empty(len(raw), 2, len(weight)), _packed(arguments[1])

        def convolve_shard(boards: slice, _: int, scratch: Scratch) -> None:
            convolve_with_moments(inputs[boards], layer, raw[boards], moments[boards], scratch)

        workspace.for_boards(convolve_shard, len(raw))
        count = raw.size // len(weight)
        mean, mean_square = moments.sum(axis=0, dtype=np.float64) / count
        variance = np.maximum(mean_square - mean**2, 0)
        _track(norm, mean, variance * count / (count - 1))
        inverse_std = 1 / np.sqrt(variance + norm.eps)
        scale, has_skip = gain * inverse_std, skip is not None
        affine = np.array([scale, np.full_like(scale, has_skip), bias - mean * scale], np.float32)

        def normalise_shard(boards: slice, _: int, __: Scratch) -> None:
            combine(raw[boards], (skip if has_skip else raw)[boards], affine, True, outputs[boards])

        workspace.for_boards(normalise_shard, len(raw))
        context.save_for_backward(arguments[1])
        context.activations = inputs, raw, outputs
        context.rest = workspace, mean, inverse_std, scale
        context.set_materialize_grads(False)
        return torch.from_numpy(outputs), arguments[0]

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        (weight,), (inputs, raw, outputs) = context.saved_tensors, context.activations
        workspace, mean, inverse_std, scale = context.rest
        grad_outputs, grad_sum = _array(gradients[0].contiguous()), workspace.empty(*raw.shape)
        moments = workspace.empty(len(raw), 2, len(weight))

        def gather_shard(boards: slice, _: int, __: Scratch) -> None:
            arrays = grad_outputs, outputs, raw, grad_sum, moments
            relu_backward(*(each[boards] for each in arrays))

        workspace.for_boards(gather_shard, len(raw))
        # Batch norm's backward pass (Ioffe and Szegedy, 2015), as one affine map by channel.
        count, (grad_bias, product) = raw.size // len(weight), moments.sum(axis=0, dtype=np.float64)
        grad_gain = (product - mean * grad_bias) * inverse_std
        slope = -scale * inverse_std * grad_gain / count
        affine = np.array([scale, slope, -scale * grad_bias / count - slope * mean], np.float32)
        needs = context.needs_input_grad
        # The stem's inputs need no gradient, and it then reads none of the reverse filters.
        if (grad_inputs := _array(gradients[1])) is None:
            grad_inputs = workspace.empty(len(raw) if needs[0] else 0, *inputs.shape[1:])
        reverse = _packed(weight.transpose(0, 1)[: None if needs[0] else 0], is_flipped=True)
        grad_reverse = workspace.empty(min(SHARDS, len(raw)), POINTS, weight.shape[1], len(weight))

        def propagate_shard(boards: slice, shard: int, scratch: Scratch) -> None:
            grad_raw = workspace.empty(TILES // math.ceil(raw.shape[1] / 3) ** 2, *raw.shape[1:])
            panels = scratch.inputs.reshape(POINTS, -1, scratch.inputs.shape[2] // PANEL, PANEL)
            convolve_backward(
                inputs[boards],
                raw[boards],
                grad_sum[boards],
                affine,
                reverse,
                gradients[1] is not None,
                grad_inputs[boards],
                grad_reverse[shard],
                grad_raw,
                scratch,
                panels.swapaxes(1, 2)[:, : len(weight) // PANEL],
            )

        workspace.for_shards(propagate_shard, len(raw), len(grad_reverse))
        grad_weight = _unpacked(grad_reverse.sum(axis=0))
        results = grad_inputs, grad_weight, grad_gain, grad_bias, grad_sum, None, None
        return tuple(
            torch.as_tensor(result, dtype=torch.float32) if is_needed else None
            for result, is_needed in zip(results, needs, strict=True)
        )


def _array(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.detach().numpy()


def _track(norm: nn.BatchNorm2d, mean: Array, variance: Array) -> None:
    for name, value in (("running_mean", mean), ("running_var", variance)):
        norm.get_buffer(name).lerp_(torch.from_numpy(value).float(), norm.momentum or 0)
    norm.get_buffer("num_batches_tracked").add_(1)


@cache
def _filter_transform(is_flipped: bool) -> Tensor:
    """`[POINTS, 9]`: from a flattened 3x3 filter, or its rotation by 180°, to Winograd's domain."""
    along_one_axis = torch.tensor(FILTER_TRANSFORM)
    transform = torch.kron(along_one_axis, along_one_axis)
    return transform.flip(1) if is_flipped else transform


def _packed(weight: Tensor, is_flipped: bool = False) -> PackedLayer:
    """As `winograd.pack_convolution`, in float32 and quick enough for every step."""
    outputs, inputs = weight.shape[:2]
    panels = weight.detach().reshape(outputs // PANEL, PANEL, inputs, 9).permute(3, 0, 2, 1)
    filters = _filter_transform(is_flipped) @ panels.flatten(1)
    return PackedLayer(
        filters.view(POINTS, *panels.shape[1:]).numpy(), np.zeros(outputs, np.float32)
    )


def _unpacked(grad_reverse: Floats) -> Tensor:
    """The filters' gradient, from that of the reverse filters in Winograd's domain."""
    grad_filters = _filter_transform(True).T @ torch.from_numpy(grad_reverse).flatten(1)
    return grad_filters.view(3, 3, *grad_reverse.shape[1:]).permute(3, 2, 0, 1)
