"""The commands that train, and that list what can be set."""

import math
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from wallzero.errors import WallzeroError
from wallzero.ui.options import Device, Json, Workers, show

Preset = Annotated[
    str | None, Option(help="quick, cpu, gpu, standard or fast [default: by device].")
]


def train(
    run: Annotated[Path, Option(help="The run's folder; one that has begun is continued.")] = Path(
        "runs/default"
    ),
    preset: Preset = None,
    iterations: Annotated[int | None, Option(min=0, help="The total to reach.")] = None,
    minutes: Annotated[float | None, Option(min=0, help="Train for about this long.")] = None,
    seed: Annotated[int | None, Option(help="Decides everything random [default: 0].")] = None,
    device: Device = "auto",
    selfplay_device: Annotated[
        str, Option(help="auto, cpu, or cards such as cuda:0,cuda:1.")
    ] = "auto",
    workers: Workers = None,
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
        float | None, Option(help="Share of the result in the value target.")
    ] = None,
    eval_minimax: Annotated[
        bool | None, Option(help="Play minimax:2 every fifth iteration.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a network by self-play, or continue training one."""
    if minutes is not None and not math.isfinite(minutes):
        raise WallzeroError(f"--minutes must be a number, not {minutes}")
    deadline = None if minutes is None else time.time() + 60 * minutes
    from wallzero.training.loop import Limits
    from wallzero.training.loop import train as run_training
    from wallzero.training.opening import Recipe
    from wallzero.training.placement import find_machine
    from wallzero.training.presets import ANY_GUMBEL, parse_assignments, read_settings_file
    from wallzero.ui.progress import Display

    flags: dict[str, Any] = {
        "preset": preset,
        "seed": seed,
        "games": games,
        "sims": sims,
        "search": {True: ANY_GUMBEL, False: "puct", None: None}[gumbel],
        "reanalyze": reanalyze,
        "value_lambda": value_lambda,
        "minimax_every": {True: 5, False: 0, None: None}[eval_minimax],
    }
    overrides = read_settings_file(config) if config else {}
    overrides |= parse_assignments(assignments or [])
    overrides |= {name: value for name, value in flags.items() if value is not None}
    recipe, limits = Recipe(overrides, resume, teacher, from_games), Limits(iterations, deadline)
    machine, display = find_machine(device, selfplay_device, workers), Display(deadline)
    try:
        state = run_training(run, recipe, limits, machine, display)
    except KeyboardInterrupt:
        display.note(f"Stopped. Finished iterations are in {run}; the same command continues them.")
        raise
    reached, best = state.latest.iteration, state.best.iteration
    text = f"{run} is at iteration {reached}; its best network is from iteration {best}."
    show({"run": str(run), "iterations": reached, "best_iteration": best}, text, as_json)


def settings(preset: Preset = None, as_json: Json = False) -> None:
    """Print every setting with its meaning, as a TOML file for `train --config`."""
    import tomli_w

    from wallzero.training.presets import resolve_settings

    chosen = resolve_settings({}, {"preset": preset or "cpu"})
    fields = type(chosen).model_fields
    entries = [
        f"# {fields[name].description}\n{tomli_w.dumps({name: value})}" for name, value in chosen
    ]
    show(dict(chosen), "\n".join(entries).rstrip(), as_json)
