"""A network's operations as a PyTorch module, for learning."""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from wallzero._support.arrays import Array
from wallzero.game.encoding import PAWN, policy_lookup
from wallzero.net.architecture import Architecture, Network
from wallzero.net.operations import (
    PLANES,
    Broadcast,
    Convolution,
    Dense,
    Linear,
    Outputs,
    Pool,
    SquareLogits,
    Tanh,
    WinMinusLoss,
    forward,
)

Prediction: TypeAlias = Outputs[Tensor]


def memory_format_on(device: torch.device) -> torch.memory_format:
    """The memory format to train in: channels last, except on MPS. There PyTorch has given wrong
    gradients for batch norm and ReLU on non-contiguous tensors (pytorch#175188 and #175189)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


class NetworkModule(nn.Module):
    plane_scales: Tensor
    policy_lookup: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.graph, self.size = architecture.graph, architecture.size
        for name, array in (
            ("plane_scales", architecture.plane_scales),
            ("policy_lookup", policy_lookup(self.size)),
        ):
            self.register_buffer(name, torch.from_numpy(array), persistent=False)
        for step in self.graph.operations:
            if isinstance(step, Convolution):
                shape = step.inputs, step.outputs, step.width
                self._add(step.name, nn.Conv2d(*shape, padding=step.width // 2, bias=False))
                self._add(step.norm, norm := nn.BatchNorm2d(step.outputs))
                nn.init.constant_(norm.weight, not step.has_zero_gain)
            elif isinstance(step, Linear | Dense):
                squares = self.size**2 if isinstance(step, Dense) else 1
                self._add(step.name, nn.Linear(squares * step.inputs, step.outputs))

    def _add(self, name: str, layer: nn.Module) -> None:
        *folders, leaf = name.split(".")
        parent: nn.Module = self
        for folder in folders:
            if not hasattr(parent, folder):
                parent.add_module(folder, nn.Module())
            parent = parent.get_submodule(folder)
        parent.add_module(leaf, layer)

    def forward(self, planes: Tensor) -> Prediction:
        """`planes` is `[batch, size, size, planes]`, as `encoding` writes it."""
        return forward(self.graph, ModuleBackend(self), planes)


class WeightlessOperations:
    """The part of an `operations.Backend` that all PyTorch backends share."""

    def __init__(self, size: int, lookup: Tensor) -> None:
        self._size, self._lookup = size, lookup

    def pool(self, step: Pool, source: Tensor) -> Tensor:
        squares = source.flatten(1, 2)
        parts = [squares.mean(1) if each == "mean" else squares.amax(1) for each in step.statistics]
        return torch.cat(parts, dim=1)

    def broadcast(self, step: Broadcast, source: Tensor) -> Tensor:
        return source[:, None, None].expand(-1, self._size, self._size, -1).contiguous()

    def square_logits(self, step: SquareLogits, source: Tensor, planes: Tensor) -> Tensor:
        pawn = planes[..., PAWN].flatten(1).float().argmax(1)
        return source.flatten(1).gather(1, self._lookup[pawn])

    def tanh(self, step: Tanh, source: Tensor) -> Tensor:
        return _at_least_fp32(source).tanh().squeeze(1)

    def win_minus_loss(self, step: WinMinusLoss, source: Tensor) -> Tensor:
        win, _, loss = _at_least_fp32(source).softmax(1).unbind(1)
        return win - loss


def _at_least_fp32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


class ModuleBackend(WeightlessOperations):
    """An `operations.Backend` that runs the layers of a `NetworkModule`."""

    def __init__(self, module: NetworkModule) -> None:
        super().__init__(module.size, module.policy_lookup)
        self.module = module

    def scaled(self, step: Convolution, source: Tensor) -> Tensor:
        return source * self.module.plane_scales if step.source == PLANES else source

    def convolution(self, step: Convolution, source: Tensor, added: Tensor | None) -> Tensor:
        convolve, norm = map(self.module.get_submodule, (step.name, step.norm))
        features = norm(convolve(_in_safe_layout(self.scaled(step, source).permute(0, 3, 1, 2))))
        if added is not None:
            features = features + _in_safe_layout(added.permute(0, 3, 1, 2))
        return _relu(features).permute(0, 2, 3, 1)

    def linear(self, step: Linear | Dense, source: Tensor) -> Tensor:
        outputs: Tensor = self.module.get_submodule(step.name)(_in_safe_layout(source))
        return _relu(outputs) if step.relu else outputs

    def dense(self, step: Dense, source: Tensor) -> Tensor:
        return self.linear(step, source.permute(0, 3, 1, 2).flatten(1))


def _in_safe_layout(tensor: Tensor) -> Tensor:
    """Make a tensor and its gradient contiguous on the devices where `memory_format_on` says so."""
    if memory_format_on(tensor.device) == torch.contiguous_format:
        tensor = tensor.contiguous()
        if tensor.requires_grad:
            tensor.register_hook(Tensor.contiguous)
    return tensor


def _relu(tensor: Tensor) -> Tensor:
    return _in_safe_layout(tensor.relu())


def new_module(architecture: Architecture, seed: int = 0) -> NetworkModule:
    """A module with random weights that depend only on `seed`."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return NetworkModule(architecture)


def random_network(architecture: Architecture, seed: int = 0) -> Network:
    return Network(architecture, to_arrays(new_module(architecture, seed).state_dict()))


def fully_random_network(architecture: Architecture, seed: int = 0) -> Network:
    """A network for testing backends. Its batch norms are random, so no block is the identity."""
    generator, weights = np.random.default_rng(seed), random_network(architecture, seed).weights
    for name, array in weights.items():
        if array.ndim == 1:
            is_scale = name.endswith(("running_var", "weight"))
            low, high = (0.5, 1.5) if is_scale else (-0.3, 0.3)
            weights[name] = generator.uniform(low, high, array.shape).astype(np.float32)
    return Network(architecture, weights)


def module_of(network: Network) -> NetworkModule:
    module = new_module(network.architecture)
    module.load_state_dict(to_tensors(network.weights))
    return module


def to_arrays(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.detach().cpu().numpy().copy(order="C") for name, tensor in tensors.items()}


def to_tensors(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
