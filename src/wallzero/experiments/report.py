"""The report: from run folders to a picture, and to the table of ratings behind it."""

import csv
import io
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wallzero._support.extras import require_extra
from wallzero._support.files import require_replaceable, write_atomically
from wallzero.errors import WallzeroError
from wallzero.experiments.curves import TensorBoard
from wallzero.experiments.ratings import (
    MAX_RUNS,
    REPORT_GAMES_FILE,
    Ratings,
    TournamentSize,
    play_for_ratings,
    stored_ratings,
)
from wallzero.experiments.runs import Networks, Run, Variant, factory_of, find_variants, read_run
from wallzero.workers.hardware import Hardware
from wallzero.workers.progress import Observer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class ReportResult:
    file: Path
    figure: "Figure" = field(repr=False)
    rows: list[dict[str, Any]] = field(repr=False)  # of the table: one for each rated checkpoint
    runs: dict[str, int]  # the last iteration of each


def make_report(
    paths: Sequence[Path],
    *,
    networks: Networks = None,
    out: Path | None,
    table: Path | None,
    force: bool,
    tensorboard: bool,
    tournament_size: TournamentSize,
    hardware: Hardware | None,
    observer: Observer,
) -> ReportResult:
    """Rate the runs and draw their picture. Without `hardware`, only stored ratings are used."""
    require_extra("plot")
    if tensorboard:
        require_extra("tensorboard")
    from wallzero.experiments.figures import comparison_figure, run_figure, save_figure

    paths = sorted({path.resolve(): path for path in paths}.values())
    if not 1 <= len(paths) <= MAX_RUNS:
        raise WallzeroError(f"a report takes 1 to {MAX_RUNS} runs, not {len(paths)}")
    first, *others = runs = [read_run(path, observer) for path in paths]
    factories = {run: factory_of(run.newest, run.path, networks, observer) for run in runs}
    out = _picture_file(out, None if others else first, force)
    games_file = out.with_suffix(".json") if others else first.path / REPORT_GAMES_FILE
    if table:
        if table.resolve() in (out.resolve(), games_file.resolve()):
            raise WallzeroError(f"the report itself writes {table}; give the table another name")
        require_replaceable(table, force)
    variants = find_variants(runs, observer)

    ratings, are_enough = stored_ratings(factories)
    is_size_given = tournament_size != TournamentSize()
    if hardware and (is_size_given or not are_enough):
        try:
            ratings = play_for_ratings(factories, tournament_size, games_file, hardware, observer)
        except WallzeroError as error:
            if table or networks is not None or is_size_given:  # The Elo was asked for.
                raise
            state = "not up to date" if any(ratings.by_run.values()) else "left out"
            observer.warn(f"The Elo is {state}: {error}")

    rows = _rows_of(variants, ratings)
    if table:
        if not rows:
            raise WallzeroError(f"no checkpoint is rated yet, so {table} needs games to be played")
        write_atomically(table, _as_csv(rows))
    if others:
        figure = comparison_figure(variants, rows, ratings.title)
    else:
        figure = run_figure(first, rows, ratings.title)
    save_figure(out, figure)
    for run in runs if tensorboard else ():
        with closing(TensorBoard(run.folder)) as board:
            board.add(run.metrics[-1])
    reached = {str(run.path): run.metrics[-1]["iteration"] for run in runs}
    return ReportResult(out, figure, rows, reached)


def _picture_file(out: Path | None, sole: Run | None, force: bool) -> Path:
    """Choose the picture's file. Only a run's earlier report.png is replaced without `force`."""
    own = sole and sole.path / "report.png"
    file = out or own or Path("comparison.png")
    if file.suffix.lower() not in PICTURE_SUFFIXES:
        raise WallzeroError(f"{file} should end in one of {', '.join(PICTURE_SUFFIXES)}")
    is_earlier_report = file == own and file.is_file() and b"Matplotlib" in file.read_bytes()
    require_replaceable(file, force or is_earlier_report)
    return file


def _rows_of(variants: Sequence[Variant], ratings: Ratings) -> list[dict[str, Any]]:
    return [
        {"variant": label, "seed": run.seed, "seconds": seconds, "positions": positions}
        | {key: round(elo, 1) for key, elo in rating._asdict().items()}
        | {"run": str(run.path), "iteration": iteration}
        for label, runs in variants
        for run in runs
        for iteration, (seconds, positions) in run.progress.items()
        if (rating := ratings.by_run[run].get(iteration))
    ]


def _as_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_as_cell, row.values()) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _as_cell(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would otherwise run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
