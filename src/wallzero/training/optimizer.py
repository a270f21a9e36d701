"""The optimizer: AdamW, with Muon (Jordan et al., 2024) for the trunk's filters if asked for."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import cast

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from wallzero._support.arrays import Array
from wallzero.net.formats.optimizer_state import optimizer_arrays, optimizer_state
from wallzero.training.settings import Settings

_MOMENTUM = 0.9
_QUINTIC = 3.4445, -4.775, 2.0315
_ROUNDS = 5


class Optimizer:
    """Updates a module's parameters by AdamW, or its 3x3 filters by Muon if `muon_rate` is set.

    AdamW's moments are kept for every parameter, so a run can switch between the two rules. AdamW
    is called as a function, since PyTorch's class takes seconds to import a compiler.
    """

    def __init__(self, module: nn.Module, settings: Settings, stored: dict[str, Array]) -> None:
        self._module, self._settings = module, settings
        self._filters: dict[torch.Size, list[Tensor]] = defaultdict(list)  # by shape, to batch them
        self._others: list[Tensor] = []
        parameters = list(module.parameters())
        for parameter in filter(lambda each: each.requires_grad, parameters):
            is_filter = settings.muon_rate and parameter.shape[2:] == (3, 3)
            (self._filters[parameter.shape] if is_filter else self._others).append(parameter)
        self._moments: dict[Tensor, dict[str, Tensor]] = {}
        for index, moments in optimizer_state(module, stored).items():
            for kind, tensor in self._moments_of(parameters[index]).items():
                tensor.copy_(moments[kind])
        self.steps_taken = max((int(each["step"]) for each in self._moments.values()), default=0)

    @torch.no_grad()
    def step(self, lr_factor: float = 1) -> None:
        """Take one gradient step, with the step sizes multiplied by `lr_factor`."""
        settings = self._settings
        self.steps_taken += 1
        lr_factor *= min(1, self.steps_taken / max(1, settings.warmup_steps))
        if settings.max_gradient_norm:
            nn.utils.clip_grad_norm_(self._module.parameters(), settings.max_gradient_norm)
        self._step_adamw(_used(self._others), settings.learning_rate * lr_factor)
        # A rate of 0 updates only the moments, which Muon reads.
        self._step_adamw(_used(chain(*self._filters.values())), rate=0.0)
        for alike in self._filters.values():
            if used := _used(alike):
                self._step_filters(used, settings.muon_rate * lr_factor)

    def _moments_of(self, parameter: Tensor) -> dict[str, Tensor]:
        if parameter not in self._moments:
            # The fused step walks raw memory, so moments must be laid out as their parameter is.
            self._moments[parameter] = {
                "step": parameter.new_zeros((), dtype=torch.float32),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        return self._moments[parameter]

    def _step_adamw(self, parameters: list[Tensor], rate: float) -> None:
        moments = [self._moments_of(each) for each in parameters]
        adamw(
            parameters,
            grads=[cast(Tensor, each.grad) for each in parameters],
            exp_avgs=[each["exp_avg"] for each in moments],
            exp_avg_sqs=[each["exp_avg_sq"] for each in moments],
            max_exp_avg_sqs=[],
            state_steps=[each["step"] for each in moments],
            fused=True,
            amsgrad=False,
            beta1=_MOMENTUM,
            beta2=0.999,
            lr=rate,
            weight_decay=self._settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _step_filters(self, filters: list[Tensor], rate: float) -> None:
        gradients = torch.stack([cast(Tensor, each.grad) for each in filters])
        momenta = torch.stack([self._moments[each]["exp_avg"] for each in filters])
        ahead = gradients.lerp(momenta, _MOMENTUM)  # Nesterov's look-ahead
        for weight, update in zip(filters, orthogonalised(ahead.flatten(2)), strict=True):
            weight.mul_(1 - rate * self._settings.weight_decay)
            weight.sub_(update.view(weight.shape), alpha=rate)

    def arrays(self) -> dict[str, Array]:
        """Return the optimizer's state in the form that a checkpoint stores."""
        state = {
            index: self._moments[parameter]
            for index, parameter in enumerate(self._module.parameters())
            if parameter in self._moments
        }
        return optimizer_arrays(self._module, state)


def _used(parameters: Iterable[Tensor]) -> list[Tensor]:
    return [each for each in parameters if each.grad is not None]


def orthogonalised(matrices: Tensor) -> Tensor:
    """Move the singular values of `[batch, rows, columns]` near 1, by Newton-Schulz iteration."""
    linear, cubic, quintic = _QUINTIC
    result: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_ROUNDS):
        gram = result @ result.mT
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, factor, result, beta=linear)
    return result
