"""The command that draws how one run, or several, are doing."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wallzero.ui.commands.options import Force, Json, Workers, show


def report(
    run: Annotated[
        list[Path], Argument(metavar="DIR...", help="Run folders; they may be in training.")
    ],
    out: Annotated[
        Path | None,
        Option(help="A .png, .svg or .pdf [default: DIR/report.png, or comparison.png]."),
    ] = None,
    table: Annotated[
        Path | None, Option(help="Also write a CSV with a row for each rated checkpoint.")
    ] = None,
    force: Force = False,
    play: Annotated[bool, Option(help="Hold a short tournament, if the Elo needs one.")] = True,
    games: Annotated[
        int | None,
        Option(min=1, max=10_000, help="Games between each two checkpoints [default: 2 to 20]."),
    ] = None,
    sims: Annotated[
        int | None, Option(min=0, help="Simulations a move in those games [default: 16].")
    ] = None,
    checkpoints: Annotated[
        int | None, Option(min=1, help="To rate in each run [default: 6 of one, 4 of several].")
    ] = None,
    tensorboard: Annotated[
        bool, Option(help="Also write the curves for TensorBoard, in the run folder.")
    ] = False,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Draw a run's losses, Elo, speed and games in one picture, or compare several runs."""
    from wallzero.experiments.ratings import TournamentSize
    from wallzero.experiments.report import make_report
    from wallzero.ui.progress import Display
    from wallzero.workers.hardware import find_hardware

    made = make_report(
        run,
        out=out,
        table=table,
        force=force,
        tensorboard=tensorboard,
        tournament_size=TournamentSize(games, sims, checkpoints),
        hardware=find_hardware("cpu", workers) if play else None,
        observer=Display(),
    )
    result = {"file": str(made.file), "iterations": max(made.runs.values()), "runs": made.runs}
    text = f"Wrote {made.file}" + (f" and {table}" if table else "")
    show(result | {"ratings": made.rows}, text, as_json)
