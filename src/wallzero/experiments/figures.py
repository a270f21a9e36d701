"""The report's two pictures: of one run, and of several variants side by side."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter, StrMethodFormatter

from wallzero._support.arrays import Array
from wallzero._support.files import write_atomically
from wallzero._support.wording import counted, duration, time_unit
from wallzero.experiments.curves import GAME_LENGTH, SELF_PLAY, Measure, losses_in
from wallzero.experiments.runs import Run, Variant

_INK = "#2563a8"
_SMOOTHED_POINTS = 30  # a longer curve also gets a running mean over this share of itself
_LABEL_LENGTH = 110
_MOST_POINTS = 2000  # of a mean over seeds

RatingRows = Sequence[Mapping[str, Any]]
"""A report's rows: one for each rated checkpoint."""


class Curve(NamedTuple):
    x: Array
    y: Array


def save_figure(path: Path, figure: Figure) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=100)
    write_atomically(path, picture.getvalue())


def run_figure(run: Run, table: RatingRows, elo_title: str) -> Figure:
    """Draw one run: Elo against training time, and every other measure against the iteration."""
    measures, last = [*losses_in(run.metrics), *SELF_PLAY], run.metrics[-1]
    rows = math.ceil((1 + len(measures)) / 3)
    figure = Figure(figsize=(12, 0.4 + 2.7 * rows), layout="constrained")
    title = f"{run.path}: iteration {last['iteration']}, after {duration(last['total_seconds'])}"
    figure.suptitle(_drawable(title), fontweight="bold", parse_math=False)

    axes = figure.add_subplot(rows, 3, 1)
    _set_title(axes, f"{elo_title}, with 95% intervals")
    unit, length = time_unit(last["total_seconds"])
    if table:
        seconds, elo, low, high = (
            np.array([row[key] for row in table])
            for key in ("seconds", "elo", "elo_low", "elo_high")
        )
        axes.plot(seconds / length, elo, "o-", color=_INK)
        axes.fill_between(seconds / length, low, high, color=_INK, alpha=0.2, linewidth=0)
        axes.vlines(seconds / length, low, high, color=_INK, alpha=0.3)
        axes.set_xlabel(f"training time, {unit}")
    else:
        _say_unrated(axes)
    for place, measure in enumerate(measures, start=2):
        _draw_measure(figure.add_subplot(rows, 3, place), measure, run)
    return _tidied(figure)


def _draw_measure(axes: Axes, measure: Measure, run: Run) -> None:
    curve = [row["iteration"] for row in run.metrics], [measure.of(row) for row in run.metrics]
    window = len(run.metrics) // _SMOOTHED_POINTS
    axes.plot(*curve, color=_INK, marker="" if window else ".", alpha=0.3 if window > 1 else 1)
    if window > 1:
        means = (np.convolve(each, np.ones(window) / window, "valid") for each in curve)
        axes.plot(*means, color=_INK)
    _set_title(axes, measure.title)
    axes.set_xlabel("iteration")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if measure.is_share:
        axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_formatter(
        PercentFormatter(1) if measure.is_share else StrMethodFormatter("{x:,.8g}")
    )


def comparison_figure(variants: Sequence[Variant], table: RatingRows, elo_title: str) -> Figure:
    """Draw Elo, losses and game length: against time on the left, and positions on the right."""
    metrics = [row for variant in variants for run in variant.runs for row in run.metrics]
    measures = [*losses_in(metrics), GAME_LENGTH]
    heights = [3.5, *[1.6] * len(measures)]
    size = 12, sum(heights) + 0.8 + 0.22 * len(variants)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(heights), 2, sharex="col", sharey="row", height_ratios=heights)
    unit, length = time_unit(max(row["total_seconds"] for row in metrics))

    handles = []
    for number, (label, runs) in enumerate(variants):
        style: dict[str, Any] = {
            "color": f"C{number}",
            "linestyle": ("-", "--", ":", "-.")[number // 10 % 4],
        }
        by_seed = [_curves_of(run, table, measures, length) for run in runs]
        for axes, curves in zip(panels.flat, zip(*by_seed, strict=True), strict=True):
            _draw_seeds(axes, curves, style, with_dots=axes in panels[0])
        cut = label if len(label) <= _LABEL_LENGTH else label[:_LABEL_LENGTH] + "…"
        text = f"{_drawable(cut)} ({counted(len(runs), 'seed')})"
        handles.append((Line2D([], [], **style), text))

    for axes, title in zip(panels[:, 0], [elo_title, *(m.title for m in measures)], strict=True):
        _set_title(axes, title)
    if not table:
        _say_unrated(*panels[0])
    panels[-1, 0].set_xlabel(f"training time, {unit}")
    panels[-1, 1].set_xlabel("positions played")
    panels[-1, 1].xaxis.set_major_formatter(EngFormatter())
    legend = figure.legend(
        [line for line, _ in handles],
        [f" {text}" for _, text in handles],  # Matplotlib hides a label that begins with "_".
        title="Means over seeds, with 95% intervals",
        loc="outside upper center",
        frameon=False,
    )
    for entry in legend.get_texts():
        entry.set_parse_math(False)
    return _tidied(figure)


def _curves_of(run: Run, table: RatingRows, measures: Sequence[Measure], unit: int) -> list[Curve]:
    """Return a run's curve for each panel, row by row. `unit` is the time unit, in seconds."""
    rated = [row for row in table if row["run"] == str(run.path)]
    series = [[(row["seconds"], row["positions"], row["elo"]) for row in rated]]
    series += [
        [(*run.progress[row["iteration"]], measure.of(row)) for row in run.metrics]
        for measure in measures
    ]
    curves = []
    for points in series:
        known = [point for point in points if math.isfinite(point[2])]
        seconds, positions, y = np.array(known, float).reshape(-1, 3).T
        curves += [Curve(seconds / unit, y), Curve(positions, y)]
    return curves


def _draw_seeds(
    axes: Axes, curves: Sequence[Curve], style: Mapping[str, Any], with_dots: bool
) -> None:
    """Draw the mean over seeds, only where every seed has a value: it would jump where one ends."""
    colour, x = style["color"], np.unique(np.concatenate([curve.x for curve in curves]))
    for curve in curves:
        x = x[(x >= curve.x.min(initial=np.inf)) & (x <= curve.x.max(initial=-np.inf))]
    if len(x):
        x = x[:: math.ceil(len(x) / _MOST_POINTS)]
        y = np.array([np.interp(x, *curve) for curve in curves])
        mean = y.mean(axis=0)
        axes.plot(x, mean, **style)
        if (seeds := len(curves)) > 1:
            margin = student_t_95(seeds - 1) * y.std(axis=0, ddof=1) / math.sqrt(seeds)
            axes.fill_between(
                x, mean - margin, mean + margin, color=colour, alpha=0.15, linewidth=0
            )
    if with_dots or len(x) < 2:
        for curve in curves:
            axes.plot(*curve, ".", color=colour, alpha=0.6)


def student_t_95(degrees: int) -> float:
    """The value that Student's t with these degrees of freedom stays within 95% of the time.

    With t = sqrt(degrees) tan(a), the density of a is proportional to cos(a) ** (degrees - 1).
    """
    edges = np.linspace(0, np.pi / 2, 2001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def _drawable(name: str) -> str:
    """Escape the bytes of a folder's name that are not UTF-8, as the table does."""
    return name.encode(errors="backslashreplace").decode()


def _set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=11, parse_math=False)


def _say_unrated(*panels: Axes) -> None:
    for axes in panels:
        axes.text(0.5, 0.5, "Not rated", ha="center", transform=axes.transAxes)


def _tidied(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
