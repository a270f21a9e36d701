"""Commands that measure speed, and check that it changes nothing."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Exit, Option

from wallzero.errors import WallzeroError
from wallzero.training.run.watchdog import Heartbeat
from wallzero.ui.commands.options import (
    Device,
    Games,
    Json,
    PlayerName,
    Precision,
    Seed,
    Sims,
    Workers,
    show,
)
from wallzero.ui.supervision import (
    STALL_SECONDS,
    StallSeconds,
    Supervision,
    Watchdog,
    run_supervised,
)

Plies = Annotated[int, Option("--plies", "--max-moves", min=1, help="Plies of each game.")]


def bench(
    player: Annotated[str | None, Argument(help="[default: a random `standard` network]")] = None,
    seconds: Annotated[float, Option(min=0, max=86_400, help="Time for each measurement.")] = 5,
    plies: Plies = 60,
    positions: Annotated[
        Path | None, Option(help="Also search the first games of this file.")
    ] = None,
    stages: Annotated[
        list[str] | None,
        Option(
            "--stage",
            help="Only this of the GPU ladder: cudnn, fused, selfplay, learning or standard.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="With --stage, change a setting."),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    workers: Workers = None,
    watchdog: Watchdog = False,
    stall_seconds: StallSeconds = STALL_SECONDS,
    as_json: Json = False,
) -> None:
    """Measure each speed-up against the plain baseline, and the time of an iteration."""
    request = _BenchRequest(player, positions, seconds, plies, seed, device, workers)
    if (assignments and not stages) or (stages and (player or positions)):
        raise WallzeroError("--set needs --stage, which takes no PLAYER or --positions")
    work = (
        partial(_stages, request, stages, assignments or []) if stages else partial(_bench, request)
    )
    result, text = run_supervised(work, Supervision(watchdog, stall_seconds))
    show(result, text, as_json)


class _BenchRequest(NamedTuple):
    player: str | None
    positions: Path | None
    seconds: float
    plies: int
    seed: int
    device: str
    workers: int | None


def _bench(request: _BenchRequest, heartbeat: Heartbeat) -> tuple[dict[str, Any], str]:
    from wallzero._support.resources import available_cores
    from wallzero.bench.ladder import Bench
    from wallzero.bench.suite import measure
    from wallzero.net.devices import CPU, resolve_device
    from wallzero.players.loading import find_checkpoint
    from wallzero.ui.progress import Display
    from wallzero.ui.reports.bench import bench_result, bench_text
    from wallzero.workers.hardware import usable_gpu
    from wallzero.workers.local import InlineWorker, local_workers

    player, positions, seconds, plies, seed, device, workers = request
    learner = resolve_device(device)
    checkpoint = None if player is None else find_checkpoint(player)
    gpu = InlineWorker(learner) if device != CPU and usable_gpu(learner) else None
    with local_workers([CPU] * (workers or available_cores())) as cores:
        setup = Bench(seconds, plies, seed, cores, learner, gpu, Display(heartbeat=heartbeat))
        measured = measure(checkpoint, positions, setup)
    return bench_result(measured), bench_text(measured, len(cores.devices))


def _stages(
    request: _BenchRequest, names: list[str], assignments: list[str], heartbeat: Heartbeat
) -> tuple[dict[str, Any], str]:
    from wallzero.bench.gpu import GPU_STAGES, GpuBench, run_gpu_stages
    from wallzero.training.presets import gather_overrides
    from wallzero.ui.progress import Display
    from wallzero.ui.reports.bench import gpu_lines
    from wallzero.workers.hardware import find_hardware

    if unknown := next((name for name in names if name not in GPU_STAGES), None):
        raise WallzeroError(f"unknown stage {unknown!r}: choose from {', '.join(GPU_STAGES)}")
    # The presets are far too large for a CPU, so it is measured only when it is named.
    device = find_hardware("cuda" if request.device == "auto" else request.device, 1)[0]
    setup = GpuBench(
        str(device), request.seconds, request.seed, gather_overrides(None, assignments, {})
    )
    figures = run_gpu_stages(setup, names, Display(heartbeat=heartbeat))
    return {"card": figures, "device": device}, "\n".join(gpu_lines(figures))


def verify(
    player: PlayerName,
    games: Games = 2,
    plies: Plies = 30,
    sims: Sims = None,
    seed: Seed = 0,
    device: Device = "cpu",
    precision: Precision = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Compare the fast path with the reference in seeded games. Exits with 1 if they differ."""
    from wallzero.bench.verify import tolerance_on
    from wallzero.bench.verify import verify as verify_games
    from wallzero.net.devices import CPU, describe_device
    from wallzero.players.loading import engine_of, find_checkpoint
    from wallzero.players.network import NetworkPlayer
    from wallzero.self_play.games import SelfPlay
    from wallzero.ui.progress import Display
    from wallzero.workers.hardware import find_hardware, open_workers

    network = NetworkPlayer(player, engine_of(find_checkpoint(player), sims))
    engine = network.with_settings(precision=precision or network.settings.precision).engine
    hardware = find_hardware(device, workers)
    with Display().stage("Verifying", None) as report:
        engine.warm_up()
        with open_workers(hardware, games) as pool:
            place = pool.devices[0]
            found = verify_games(SelfPlay(engine, range(games), seed), plies, pool, report)
    arithmetic = "fp32" if place == CPU else engine.settings.precision
    allowed, passed = tolerance_on(place, arithmetic), found.passes_on(place, arithmetic)
    lines = [
        f"{found.identical} of {found.searches} searches were identical to the reference, "
        f"bit for bit, on {describe_device(place)} in {arithmetic}.",
        f"{found.same_visits / found.searches:.1%} had the same visits and move.",
        f"{found.same_move / found.searches:.1%} had the same move; "
        f"{1 - allowed.other_moves:.0%} must.",
        f"The network's outputs were within {found.network_error:.1e} of PyTorch's; "
        f"they must be within {allowed.network:g}.",
    ]
    if found.first_difference is not None:
        lines.append(f"One difference came after the moves: {found.first_difference or '(none)'}")
    show(
        found._asdict() | {"device": place, "precision": arithmetic, "passed": passed},
        "\n".join(lines),
        as_json,
    )
    if not passed:
        raise Exit(1)
