"""Progress bars and notes, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from wallzero._support.wording import duration
from wallzero.training.run.watchdog import Heartbeat, HeartbeatKind
from wallzero.workers.progress import Advance, Observer, Report

_SECONDS_BETWEEN_LINES = 30


class Display(Observer):
    """Shows progress on standard error, and passes it to the watchdog as a heartbeat."""

    def __init__(
        self,
        heartbeat: Heartbeat = lambda _: None,
        record: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        self._heartbeat, self._record = heartbeat, record
        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def note(self, text: str) -> None:
        self._console.print(text)

    def warn(self, text: str) -> None:
        self.note(text)

    @contextmanager
    def stage(self, name: str, total: int | None) -> Iterator[Report]:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[rate]}"),
            TimeRemainingColumn(),
        )
        self._heartbeat(HeartbeatKind.PROGRESS)
        is_hidden = not self._console.is_terminal
        with Progress(
            *columns, console=self._console, transient=True, refresh_per_second=4, disable=is_hidden
        ) as bars:
            task, began, positions = bars.add_task(name, total=total, rate=""), time.monotonic(), 0
            next_line = began + _SECONDS_BETWEEN_LINES

            def report(advance: Advance) -> None:
                nonlocal positions, next_line
                self.pulse(advance)
                positions += advance.positions
                rate = positions / max(time.monotonic() - began, 1e-3)
                bars.update(task, advance=advance.finished, rate=f"{rate:,.0f} positions/s")
                if is_hidden and time.monotonic() >= next_line:  # A log file has no bar.
                    next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
                    done = f"{bars.tasks[0].completed:,.0f}{f' of {total:,}' if total else ''}"
                    self.note(f"{name}: {done}, {rate:,.0f} positions/s")

            yield report

    def pulse(self, _: Advance) -> None:
        self._heartbeat(HeartbeatKind.PROGRESS)

    def iteration(self, metrics: dict[str, Any], seconds_left: float) -> None:
        self._heartbeat(HeartbeatKind.SAVED)
        if self._record:
            self._record(metrics)
        games, positions = metrics["games"], metrics["positions"]
        length = f" of {positions / games:.0f} plies" if games else ""
        parts = [
            f"iteration {metrics['iteration']}",
            f"{games} games{length}, {metrics['draws']} drawn",
            f"{positions / max(metrics['selfplay_seconds'], 1e-3):,.0f} positions/s",
            f"loss {metrics['policy_loss']:.3f} policy, {metrics['value_loss']:.3f} value",
        ]
        if "gate" in metrics:
            decision = "promoted" if metrics["promoted"] else "not promoted"
            parts.append(f"gate {_record(metrics['gate'])}, {decision}")
        if "student" in metrics:
            parts.append(f"student agrees {metrics['student']['agreement']:.0%}")
        if "student_gate" in metrics:
            parts.append(f"student's gate {_record(metrics['student_gate'])}")
        if "teacher_gate" in metrics:
            parts.append(f"against the teacher {_record(metrics['teacher_gate'])}")
        if "minimax" in metrics:
            parts.append(f"against minimax:2 {_record(metrics['minimax'])}")
        if "elo" in metrics:
            from wallzero.arena.elo_fit import Rating
            from wallzero.training.rating import describe_rating  # imports PyTorch

            parts.append(describe_rating(Rating._make(metrics[name] for name in Rating._fields)))
        self.note(" | ".join([*parts, f"{duration(seconds_left)} left"]))


def _record(tally: dict[str, int]) -> str:
    return "+{wins} -{losses} ={draws}".format(**tally)
