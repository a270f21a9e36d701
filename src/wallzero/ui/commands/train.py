"""The commands that train, and that list what can be set."""

import math
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from wallzero._support.extras import require_extra
from wallzero.errors import WallzeroError
from wallzero.training.run.length import RunLength
from wallzero.training.run.watchdog import Heartbeat
from wallzero.ui.commands.options import Device, Json, Ray, Workers, show
from wallzero.ui.supervision import (
    STALL_SECONDS,
    StallSeconds,
    Supervision,
    Watchdog,
    run_supervised,
)

DEFAULT_RUN = Path("runs/default")
_CLUSTER_STALL_FACTOR = 5
_PRESETS = "quick, cpu, gpu, standard or fast"


def train(
    run: Annotated[Path, Option(help="The run's folder, new or to continue.")] = DEFAULT_RUN,
    preset: Annotated[str | None, Option(help=f"{_PRESETS} [default: by device].")] = None,
    iterations: Annotated[int | None, Option(min=0, help="The total to reach.")] = None,
    minutes: Annotated[
        float | None, Option(min=0, help="Stop after this long, keeping all work.")
    ] = None,
    seed: Annotated[int | None, Option(help="Decides everything random [default: 0].")] = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="The name under which `report` groups runs.")
    ] = None,
    device: Device = "auto",
    selfplay_device: Annotated[
        str, Option(help="auto, cpu, or GPUs such as cuda:0,cuda:1.")
    ] = "auto",
    workers: Workers = None,
    ray: Ray = None,
    watchdog: Watchdog = True,
    stall_seconds: StallSeconds = STALL_SECONDS,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any of `wallzero settings`.")
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    resume: Annotated[
        str | None, Option(metavar="FILE", help="Begin from a checkpoint or a classic .pt.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="PLAYER", help="Begin from this player's games.")
    ] = None,
    from_games: Annotated[
        Path | None, Option(help="Begin from recorded games, plain or .gz.")
    ] = None,
    games: Annotated[int | None, Option(help="Self-play games an iteration.")] = None,
    sims: Annotated[int | None, Option(help="Simulations a move.")] = None,
    gumbel: Annotated[bool | None, Option(help="Gumbel search, or PUCT.")] = None,
    reanalyze: Annotated[
        float | None, Option(help="Share of the replay to search again each iteration.")
    ] = None,
    value_lambda: Annotated[
        float | None, Option(help="Share of the return in the value target.")
    ] = None,
    eval_minimax: Annotated[
        bool | None, Option(help="Play minimax:2 every fifth iteration.")
    ] = None,
    tensorboard: Annotated[
        bool, Option(help="Also write the curves for TensorBoard, in the run folder.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Train a network by self-play, or continue training one."""
    if minutes is not None and not math.isfinite(minutes):
        raise WallzeroError(f"--minutes must be a number, not {minutes}")
    if tensorboard:
        require_extra("tensorboard")
    flags: dict[str, Any] = {
        "preset": preset,
        "seed": seed,
        "games": games,
        "sims": sims,
        "search": {True: "auto", False: "puct", None: None}[gumbel],
        "reanalyze": reanalyze,
        "value_lambda": value_lambda,
        "minimax_every": {True: 5, False: 0, None: None}[eval_minimax],
    }
    request = _Request(
        run=run,
        sources=(config, assignments or [], flags),
        beginnings=(resume, teacher, from_games),
        length=RunLength.from_now(iterations, minutes),
        hardware=(device, selfplay_device, workers, ray),
        variant=variant,
        tensorboard=tensorboard,
    )
    farewell = f"Stopped. Finished iterations are saved; run the same command to continue {run}."
    # A cluster's nodes compile, and are given up for lost, while this machine is idle.
    stall_limit = stall_seconds * (1 if ray is None else _CLUSTER_STALL_FACTOR)
    supervision = Supervision(watchdog, stall_limit, run, farewell)
    reached, best = run_supervised(partial(_train, request), supervision)
    text = f"{run} is at iteration {reached}; its best network is from iteration {best}."
    show({"run": str(run), "iterations": reached, "best_iteration": best}, text, as_json)


class _Request(NamedTuple):
    """The options as plain values, which reach the watchdog's child without importing PyTorch."""

    run: Path
    sources: tuple[Path | None, list[str], dict[str, Any]]
    beginnings: tuple[str | None, str | None, Path | None]
    length: RunLength
    hardware: tuple[str, str, int | None, str | None]
    variant: str | None
    tensorboard: bool


def _train(request: _Request, heartbeat: Heartbeat) -> tuple[int, int]:
    """Train, and return the numbers of the latest iteration and of the best one."""
    length = request.length.paused()  # Anew, since the time before a restart was training.

    from wallzero.experiments.curves import TensorBoard
    from wallzero.training.presets import gather_overrides
    from wallzero.training.run import driver
    from wallzero.training.run.folder import RunFolder
    from wallzero.training.run.placement import find_machine
    from wallzero.training.run.start import Recipe
    from wallzero.ui.progress import Display

    recipe = Recipe(
        gather_overrides(*request.sources), *request.beginnings, variant=request.variant
    )
    machine = find_machine(*request.hardware)
    with closing(TensorBoard(RunFolder(request.run))) as board:
        display = Display(heartbeat, board.add if request.tensorboard else None)
        state = driver.train(request.run, recipe, length, machine, display)
    return state.latest.iteration, state.best.iteration


def settings(
    preset: Annotated[str, Option(help=f"{_PRESETS}.")] = "cpu", as_json: Json = False
) -> None:
    """Print every setting with its meaning, as a TOML file for `train --config`."""
    import tomli_w

    from wallzero.training.presets import resolve_settings

    chosen = resolve_settings({}, {"preset": preset})
    fields = type(chosen).model_fields
    entries = [
        f"# {fields[name].description}\n{tomli_w.dumps({name: value})}" for name, value in chosen
    ]
    show(dict(chosen), "\n".join(entries).rstrip(), as_json)
