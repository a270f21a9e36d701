"""Gradient steps on batches from the replay."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim.swa_utils import get_ema_multi_avg_fn

from wallzero._support.arrays import Array
from wallzero._support.rng import Purpose
from wallzero.errors import WallzeroError
from wallzero.net import devices
from wallzero.net.architecture import Architecture, Network
from wallzero.net.cpu.learning import Forward, fastest_forward
from wallzero.net.custom.module import CustomModule, custom_module_of
from wallzero.net.formats.archive import group_of, prefixed
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.modules import Prediction, memory_format_on, new_module, to_arrays, to_tensors
from wallzero.training import auxiliary
from wallzero.training.losses import Objective, custom_extra_losses, custom_loss, losses_of
from wallzero.training.optimizer import Optimizer
from wallzero.training.replay import Batch, Replay
from wallzero.training.settings import Settings
from wallzero.training.stages import Stage
from wallzero.workers.progress import Advance

USUAL_LOSSES = ("policy_loss", "value_loss", "loss")
_PROBES = 16  # positions on which the last step's output is checked


@dataclass
class Learners:
    """One `Learner` for each network shape that a run trains, and what those learners share."""

    settings: Settings
    replay: Replay
    device: str
    objective: Objective = field(default_factory=Objective)
    time_lr_factor: Callable[[], float] = lambda: 1  # scales the step sizes as the time limit nears
    position_lr_factor: float = 1  # scales the step sizes as the run grows
    shares_cores: bool = False  # self-play is running at this moment
    is_abandoned: bool = False  # self-play has failed or been interrupted, so steps are of no use
    by_shape: dict[Architecture, "Learner"] = field(default_factory=dict)

    def follow(self, settings: Settings, position_lr_factor: float) -> None:
        """Use these settings from now on. If they changed, `of` builds each learner anew."""
        self.position_lr_factor = position_lr_factor
        if settings != self.settings:
            self.settings, self.by_shape = settings, {}
            self.replay.follow(settings)

    def of(self, checkpoint: Checkpoint) -> "Learner":
        if (architecture := checkpoint.network.architecture) not in self.by_shape:
            self.by_shape[architecture] = Learner(self, checkpoint)
        return self.by_shape[architecture]


class Learner:
    """A network, its optimizer and the running average of its weights.

    It is reused until the settings change, so that its CUDA graph is captured only once.
    """

    def __init__(self, shared: Learners, checkpoint: Checkpoint):
        settings, replay, device = shared.settings, shared.replay, shared.device
        self._settings, self._replay, self._objective = settings, replay, shared.objective
        self._device, self._shared = devices.torch_device(device), shared
        self.module, self._heads = _module_on(self._device, checkpoint.network), None
        if settings.auxiliary_heads and settings.network == "wallzero":
            self._heads = auxiliary.AuxiliaryHeads(self.module, checkpoint.network.architecture)
            self.module.add_module(auxiliary.NAME, self._heads.to(self._device))
        self._weights = self.module.state_dict()
        self._playing_weights = {name: self._weights[name] for name in checkpoint.network.weights}
        self._first_weights = to_arrays(self._weights)
        self._average = {
            name: torch.empty_like(tensor)
            for name, tensor in self._playing_weights.items()
            if settings.weight_averaging and tensor.is_floating_point()
        }
        self._uses_bf16 = (
            devices.is_cuda(device)
            and settings.precision != "fp32"
            and torch.cuda.get_device_capability(device) >= (8, 0)
        )
        self._loss_sums = {name: torch.zeros((), device=self._device) for name in USUAL_LOSSES}
        self._forward: Forward = self.module
        self._differentiate: Callable[[], None] = self._set_gradients
        if settings.capture_steps:
            self._differentiate = replay.runtime.capture(self._set_gradients)
        self._load(checkpoint)

    def _load(self, checkpoint: Checkpoint) -> None:
        """Load a checkpoint. Weights are copied in place, so a captured CUDA graph stays valid."""
        # The checkpoint may have auxiliary heads where the settings have none, or the reverse.
        stored = self._first_weights | checkpoint.network.weights | checkpoint.unaveraged
        self.module.load_state_dict(to_tensors({name: stored[name] for name in self._weights}))
        for name, average in self._average.items():
            average.copy_(torch.tensor(checkpoint.network.weights[name]))
        moments = checkpoint.optimizer.items()
        known = {key: each for key, each in moments if key.partition(".")[2] in self._weights}
        self._optimizer = Optimizer(self.module, self._settings, known)
        self._held: Network | None = checkpoint.network

    def learn(
        self, origin: Checkpoint, iteration: int, steps: int, stage: Stage
    ) -> tuple[Checkpoint, dict[str, float]]:
        """Take `steps` steps from `origin`. Return the new checkpoint and the mean losses."""
        checkpoint = origin.with_arrays(stage.work) if stage.work else origin
        taken = int(stage.work.get("steps", 0))
        self._restore_sums(stage.work)
        if checkpoint.network is not self._held:
            self._load(checkpoint)
        if taken < steps:
            self._held = None
            key = self._settings.key(iteration, Purpose.LEARNING)
            taken = self._take_steps(range(taken, steps), key, stage)
            checkpoint = self._checkpoint(origin)
            self._held = checkpoint.network
        sums = to_arrays(self._loss_sums)
        means = {name: float(total / np.float32(max(1, steps))) for name, total in sums.items()}
        counts = {"steps": np.array(taken), "sums": np.array([*map(sums.pop, USUAL_LOSSES)])}
        stage.keep(checkpoint.arrays() | counts | prefixed({"extra": sums}), taken == steps)
        return replace(checkpoint, iteration=iteration), means

    def _restore_sums(self, work: dict[str, Array]) -> None:
        """Reset the loss sums to those in `work`, in place, since a CUDA graph adds to them."""
        sums = dict(zip(USUAL_LOSSES, work.get("sums", ()), strict=False)) | group_of(work, "extra")
        for name in [*self._loss_sums, *sums]:
            self._sum_of(name).fill_(float(sums.get(name, 0)))

    def _sum_of(self, loss: str) -> Tensor:
        if loss not in self._loss_sums:
            self._loss_sums[loss] = torch.zeros((), device=self._device)
        return self._loss_sums[loss]

    def _take_steps(self, steps: range, key: int, stage: Stage) -> int:
        """Take the steps until the deadline passes. Return the number of the next step to take."""
        replay, random, step = self._replay, np.random.default_rng(key), steps.start
        for _ in range(step):
            replay.draw_ages(random)
        allow_tf32 = self._settings.precision != "fp32"
        with (
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=allow_tf32),
            torch.random.fork_rng(devices=[]),
            fastest_forward(self.module, lambda: self._shared.shares_cores) as self._forward,
        ):
            while step < steps.stop and not (
                stage.deadline.has_passed() or self._shared.is_abandoned
            ):
                torch.default_generator.manual_seed(key + step)  # for a module's dropout
                replay.choose(replay.draw_ages(random))
                self._differentiate()
                self._update()
                step += 1
                stage.report(Advance(finished=1, positions=self._settings.batch_size))
        # The losses were taken before each step, so they say nothing of the last one.
        logits, value, _ = self.predict(Batch._make(each[:_PROBES] for each in self.draw(random)))
        checked = self._loss_sums | {"output": logits.amax() + value.sum()}
        if faults := [name for name in checked if not checked[name].isfinite()]:
            extra = [name for name in faults if name not in (*USUAL_LOSSES, "output")]
            advice = "continue with a lower learning_rate and muon_rate"
            if extra and self._objective.extra_losses:
                faults, advice = extra, "look for a NaN in extra_losses"
            raise WallzeroError(
                f"the {faults[0]} is no longer finite, so this iteration was not saved; {advice}"
            )
        return step

    def draw(self, random: np.random.Generator) -> Batch:
        self._replay.choose(self._replay.draw_ages(random))
        return self._batch()

    @torch.no_grad()
    def predict(self, batch: Batch) -> Prediction:
        """Evaluate a batch with the averaged weights, which are the ones that play."""
        prediction: Prediction = functional_call(
            self.module.eval(), self._average, batch.planes, tie_weights=False
        )
        self.module.train()
        return prediction

    def _batch(self) -> Batch:
        return Batch._make(column.to(self._device) for column in self._replay.batch())

    def _set_gradients(self) -> None:
        self.module.zero_grad()
        batch = self._batch()
        # A graph cannot capture autocast's cache of cast weights.
        with torch.autocast(
            self._device.type, torch.bfloat16, self._uses_bf16, cache_enabled=False
        ):
            if isinstance(self.module, CustomModule):
                prediction, outputs = self.module.with_extra_outputs(batch.planes)
            else:
                prediction, outputs = self._forward(batch.planes), {}
            policy, value = losses_of(prediction, batch, self._settings.network == "classic")
            extra = self._heads.losses(batch) if self._heads else {}
            loss, extra_losses = self._objective
            if extra_losses:
                extra |= custom_extra_losses(extra_losses, outputs, batch)
            usual = policy + self._settings.value_weight * value
            total = sum(extra.values(), custom_loss(loss, prediction, batch) if loss else usual)
        total.backward()
        for name, part in ({"policy": policy, "value": value} | extra).items():
            self._sum_of(f"{name}_loss").add_(part.detach())
        self._sum_of("loss").add_(total.detach())

    def _update(self) -> None:
        """Update the weights and their average, outside the CUDA graph since step sizes change."""
        self._optimizer.step(self._shared.position_lr_factor * self._shared.time_lr_factor())
        if self._average:
            # Early on the average forgets faster, or it would be held back by the random start.
            steps = self._optimizer.steps_taken
            decay = min(self._settings.weight_averaging, steps / (steps + 9))
            weights = [self._weights[name] for name in self._average]
            get_ema_multi_avg_fn(decay)(list(self._average.values()), weights, None)

    def _checkpoint(self, origin: Checkpoint) -> Checkpoint:
        return replace(
            origin,
            network=replace(
                origin.network, weights=to_arrays(self._playing_weights | self._average)
            ),
            optimizer=self._optimizer.arrays(),
            unaveraged=to_arrays(self._weights) if self._average or self._heads else {},
        )


def _module_on(device: torch.device, network: Network) -> nn.Module:
    if network.factory:  # It keeps its own layout, on which a `view` in it may depend.
        return custom_module_of(network).to(device)
    module = new_module(network.architecture)
    module.to(device, memory_format=memory_format_on(device))  # type: ignore[call-overload]
    return module
