"""A user's PyTorch module, behind the interfaces of our own."""

import torch
from torch import Tensor, nn

from wallzero._support.arrays import Integers
from wallzero.errors import WallzeroError
from wallzero.game.encoding import encode_all
from wallzero.net.architecture import Architecture, Factory, Network
from wallzero.net.custom.function import LOWEST_LOGIT, checked_pair
from wallzero.net.evaluator import Evaluations
from wallzero.net.modules import Prediction, to_arrays, to_tensors


class CustomModule(nn.Module):
    """Gives a user's module the interface of ours. Its weights' names get the prefix `module.`."""

    def __init__(self, architecture: Architecture, factory: Factory, seed: int = 0) -> None:
        super().__init__()
        self._actions = architecture.actions
        if isinstance(factory, nn.Module) or not callable(factory):
            raise WallzeroError(
                "network should be a function or class that makes a module from "
                f"(size, planes, actions), not {type(factory).__name__}"
            )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.module = factory(architecture.size, architecture.planes_shape[2], self._actions)
        if not isinstance(self.module, nn.Module):
            raise WallzeroError(
                f"network should make a torch.nn.Module, not {type(self.module).__name__}"
            )

    def forward(self, planes: Tensor) -> Prediction:
        return self.with_extra_outputs(planes)[0]

    def with_extra_outputs(self, planes: Tensor) -> tuple[Prediction, dict[str, Tensor]]:
        """The prediction, and the module's optional third output: a dict for auxiliary losses."""
        answer, extras = self.module(planes.permute(0, 3, 1, 2).float().contiguous()), {}
        if isinstance(answer, tuple | list) and len(answer) == 3:
            *answer, extras = answer
        logits, values = checked_pair(answer, len(planes), self._actions, "network's module")
        if not isinstance(extras, dict):
            raise WallzeroError(
                "the third output of network's module should be a dict of tensors, "
                f"not {type(extras).__name__}"
            )
        for name, output in {"logits": logits, "values": values, **extras}.items():
            if not isinstance(output, Tensor):
                raise WallzeroError(
                    f"the output {name!r} of network's module should be a tensor, "
                    f"not {type(output).__name__}"
                )
        return Prediction(logits, values.reshape(-1)), extras


def custom_module_of(network: Network) -> CustomModule:
    assert network.factory
    module = CustomModule(network.architecture, network.factory)
    try:
        module.load_state_dict(to_tensors(network.weights))
    except RuntimeError as error:
        cause = " ".join(str(error).split()[6:40])
        raise WallzeroError(
            f"network makes a module that the stored weights do not fit: {cause}"
        ) from error
    return module


def random_custom_network(architecture: Architecture, factory: Factory, seed: int) -> Network:
    """Make an untrained custom network, and run it once so that mistakes show before training."""
    module = CustomModule(architecture, factory, seed).eval()
    with torch.no_grad():
        module(torch.zeros(2, *architecture.planes_shape))
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise WallzeroError("network makes a module with no parameters to train")
    for name, tensor in module.module.state_dict().items():
        if tensor.dtype == torch.bfloat16 or not tensor.isfinite().all():
            raise WallzeroError(
                f"network makes a module whose {name} cannot be saved: it is bfloat16, or not "
                "finite. If it is a constant, register that buffer with persistent=False"
            )
    return Network(architecture, to_arrays(module.state_dict()), factory)


class CustomNetwork:
    """Runs a user's module for inference, on any device."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self._module = custom_module_of(network).to(device).eval()
        self._planes_shape = network.architecture.planes_shape

    def load(self, network: Network) -> None:
        self._module.load_state_dict(to_tensors(network.weights))

    @torch.no_grad()
    def __call__(self, planes: Tensor) -> Prediction:
        logits, values, _ = self._module(planes)
        values = values.float().where(values.isfinite(), torch.nan)  # Clamping would hide infinity.
        # Masking illegal moves with -inf is usual, but a softmax of nothing else would be NaN.
        return Prediction(logits.float().clamp(min=LOWEST_LOGIT).contiguous(), values.clamp(-1, 1))

    def evaluate(self, states: Integers) -> Evaluations:
        """Evaluate packed states. The module must be on the CPU."""
        logits, values, _ = self(torch.from_numpy(encode_all(states, self._planes_shape)))
        if not (logits.isfinite().all() and values.isfinite().all()):
            raise WallzeroError("the output of network's module is not finite")
        return Evaluations(logits.numpy(), values.numpy())
