"""All of `wallzero bench`, in order."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch

from wallzero.bench.gpu import GPU_STAGES, GpuBench, run_gpu_stages
from wallzero.bench.iteration_time import IterationTime, estimate
from wallzero.bench.ladder import Bench, Rung, run_ladder
from wallzero.bench.recorded import GAMES, RecordedRates, search_recorded
from wallzero.bench.throughput import Throughput, measure_throughput
from wallzero.errors import WallzeroError
from wallzero.game.records.reading import read_games
from wallzero.net.cuda.choice import can_fuse
from wallzero.net.devices import torch_device
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.modules import random_network
from wallzero.players.loading import engine_of
from wallzero.training.presets import preset_settings
from wallzero.training.settings import Settings


class Measurements(NamedTuple):
    ladder: list[Rung]
    recorded: RecordedRates | None
    iteration: list[IterationTime]  # empty unless the network is of the `standard` preset
    throughput: Throughput
    gpu: dict[str, float]  # the GPU ladder; empty without a GPU


def measure(checkpoint: Checkpoint | None, games_file: Path | None, bench: Bench) -> Measurements:
    """Run every benchmark. Without a checkpoint, use a `standard` network with random weights."""
    standard = Settings.checked(preset_settings("standard"))
    checkpoint = checkpoint or Checkpoint(
        random_network(standard.architecture, bench.seed), dict(standard)
    )
    engine = engine_of(checkpoint)
    architecture = checkpoint.network.architecture
    is_standard = architecture == standard.architecture and engine.settings.sims == standard.sims
    games = list(islice(read_games(games_file, architecture.start), GAMES)) if games_file else []
    if games_file and not games:
        raise WallzeroError(f"{games_file} holds no games")

    engine.warm_up()
    threads = torch.get_num_threads()
    ladder = list(run_ladder(engine, bench))
    torch.set_num_threads(threads)  # The lower rungs hold PyTorch to one core.
    return Measurements(
        ladder=ladder,
        recorded=search_recorded(engine, games, bench) if games else None,
        throughput=measure_throughput(bench),
        iteration=estimate(ladder, checkpoint, standard, bench) if is_standard else [],
        gpu=_gpu_ladder(bench) if bench.gpu else {},
    )


def _gpu_ladder(bench: Bench) -> dict[str, float]:
    device = bench.learner_device
    fuses = can_fuse(Settings.checked(preset_settings("gpu")).architecture, torch_device(device))
    names = [name for name in GPU_STAGES if fuses or name != "fused"]
    return run_gpu_stages(GpuBench(device, bench.seconds, bench.seed, {}), names, bench.observer)
