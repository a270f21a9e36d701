"""The GPU ladder: the network, self-play, learning and a whole iteration, each on its own.

It is sized for a GPU. With few slots it also runs on a CPU.
"""

import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from wallzero._support.runtime import EAGER_CALLS
from wallzero.bench.iteration_time import samples_per_second
from wallzero.errors import WallzeroError
from wallzero.net import devices
from wallzero.net.architecture import Network
from wallzero.net.cuda.choice import GpuNetwork, can_fuse
from wallzero.net.cuda.cudnn import CudnnNetwork
from wallzero.net.cuda.fused.network import FusedNetwork
from wallzero.net.devices import is_cuda, reporting_out_of_memory, runtime_on
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.modules import fully_random_network
from wallzero.self_play.games import SelfPlay, play_continuously, slots_after
from wallzero.training.presets import resolve_settings
from wallzero.training.run import driver
from wallzero.training.run.folder import RunFolder
from wallzero.training.run.length import RunLength
from wallzero.training.run.placement import Machine
from wallzero.training.run.start import Recipe
from wallzero.training.schedule import phases
from wallzero.training.settings import Settings
from wallzero.training.targets import on_host
from wallzero.workers.local import InlineWorker
from wallzero.workers.progress import Observer

NETWORK_BATCH = 16_384


@dataclass
class GpuBench:
    device: str
    seconds: float  # for each rate
    seed: int
    overrides: dict[str, object]  # of the presets' settings

    @cached_property
    def _settings(self) -> Settings:
        """Those that the `gpu` preset's schedule ends with, as a long run mostly has."""
        return phases(resolve_settings({}, {"preset": "gpu"} | self.overrides))[-1]

    @cached_property
    def _network(self) -> Network:
        return fully_random_network(self._settings.architecture, self.seed)

    def cudnn(self) -> float:
        precision = self._settings.precision
        return self._evaluations(
            CudnnNetwork(self._network, devices.torch_device(self.device), precision)
        )

    def fused(self) -> float:
        if not can_fuse(self._network.architecture, device := devices.torch_device(self.device)):
            raise WallzeroError("the fused kernel cannot run here")
        return self._evaluations(FusedNetwork(self._network, device))

    def _evaluations(self, network: GpuNetwork) -> float:
        runtime, batch = runtime_on(self.device), min(NETWORK_BATCH, 2 * self._settings.games)
        planes = torch.randint(2, (batch, *self._settings.planes_shape), dtype=torch.int8)
        planes = planes.to(devices.torch_device(self.device))

        def evaluate() -> None:
            network(planes)

        def lap() -> int:
            replay()
            return batch

        replay = runtime.capture(evaluate)
        return self._rate(lap, warm_ups=EAGER_CALLS + 1)

    def selfplay(self) -> float:
        """Measure the simulations a second of continuous self-play, as training plays it."""
        settings, worker = self._settings, InlineWorker(self.device)
        engine = settings.engine(self._network)
        plan = SelfPlay(engine, range(settings.games), self.seed, rounds=settings.rounds)

        def lap() -> int:
            nonlocal plan
            rounds = play_continuously(plan, worker)
            plan = plan.at(slots_after(on_host(rounds[-1]), plan.rule))
            return sum(int(plies.simulations.sum()) for plies in rounds)

        return self._rate(lap)

    def learning(self) -> float:
        checkpoint = Checkpoint(self._network, dict(self._settings))
        return samples_per_second(
            checkpoint, self._settings, self.device, self.device, self.seconds
        )

    def standard(self) -> float:
        """Time the second iteration of the `standard` preset from random weights, in seconds."""
        recipe = Recipe(
            {"preset": "standard", "seed": self.seed, "minimax_every": 0} | self.overrides
        )
        machine = Machine(self.device, [self.device], cores=1, replay_device=self.device)
        with tempfile.TemporaryDirectory() as folder:
            driver.train(Path(folder), recipe, RunLength(iterations=2), machine, Observer())
            seconds: float = RunFolder(Path(folder)).read_metrics()[-1]["seconds"]
        return seconds

    def _rate(self, lap: Callable[[], int], warm_ups: int = 1) -> float:
        for _ in range(warm_ups):
            lap()
        began, count = self._clock(), 0
        while not count or time.perf_counter() - began < self.seconds:
            count += lap()
        return count / (self._clock() - began)

    def _clock(self) -> float:
        if is_cuda(self.device):
            torch.cuda.synchronize(self.device)
        return time.perf_counter()


class GpuStage(NamedTuple):
    measure: Callable[[GpuBench], float]
    title: str
    unit: str
    target: float | None = None  # on an H100 or H200


GPU_STAGES = {
    "cudnn": GpuStage(GpuBench.cudnn, "The network by cuDNN", "evaluations/s"),
    "fused": GpuStage(GpuBench.fused, "The network in one kernel", "evaluations/s", 8e6),
    "selfplay": GpuStage(GpuBench.selfplay, "Self-play", "simulations/s", 6e6),
    "learning": GpuStage(GpuBench.learning, "Learning", "samples/s", 8e5),
    "standard": GpuStage(GpuBench.standard, "A `standard` iteration", "s", 7.8),
}


def run_gpu_stages(bench: GpuBench, names: Iterable[str], observer: Observer) -> dict[str, float]:
    figures = {}
    for name in names:
        with observer.stage(GPU_STAGES[name].title, None), reporting_out_of_memory():
            figures[name] = GPU_STAGES[name].measure(bench)
    return figures
