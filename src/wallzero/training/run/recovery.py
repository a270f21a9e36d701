"""Opening a run folder at its last intact state, and rebuilding the files derived from that."""

import heapq
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.files import PARTIAL_SUFFIX, discard, set_aside, write_atomically
from wallzero.errors import DamagedFileError
from wallzero.net.formats.archive import read_archive
from wallzero.net.formats.checkpoint import Checkpoint, save_checkpoint
from wallzero.net.formats.loading import load_checkpoint
from wallzero.self_play.plies import size_of
from wallzero.training.run.folder import SHARD_FORMAT, UNFINISHED_FORMAT, RunFolder
from wallzero.training.run.history import History, read_history
from wallzero.training.state import Candidates, RunState, Totals, Unfinished
from wallzero.training.targets import UNKNOWN, PackedSamples, Shard
from wallzero.workers.progress import Metrics

Contents = TypeVar("Contents")


def open_run(folder: RunFolder, warn: Callable[[str], None]) -> RunState:
    """Load the last intact state and repair the folder. `warn` is told of each problem found."""
    history = read_history(folder.metrics_file)
    reader = _RunReader(folder, history.rows, warn)
    state = reader.last_state()
    for checkpoint in (state.best, state.latest):
        if not reader.read(file := folder.checkpoint_file(checkpoint.iteration), load_checkpoint):
            save_checkpoint(file, checkpoint)
    _repair_history(folder, history, reader, state, warn)
    for file in reader.foreign_files:
        warn(f"{file} was no whole checkpoint of this run; it is now {set_aside(file).name}")
    save_checkpoint(folder.best_file, state.best)
    save_checkpoint(folder.latest_file, state.latest)
    for leftover in folder.path.glob(f"*/*.safetensors{PARTIAL_SUFFIX}"):
        discard(leftover)
    return state


def read_shards(folder: RunFolder, names: Iterable[Shard]) -> Iterator[tuple[Shard, PackedSamples]]:
    """Read the shards one at a time, so that a replay never has to fit in memory twice."""
    return ((shard, _read_samples(folder.shard_file(*shard))) for shard in names)


def read_replay(folder: RunFolder) -> list[PackedSamples]:
    """Read the replay's shards, oldest first. Nothing is written, so the run may be in training."""
    if not (iterations := folder.iterations()):
        return []
    record = load_checkpoint(folder.checkpoint_file(iterations[-1])).notes["run"]
    return [_read_samples(folder.shard_file(*name)) for name in record["shards"]]


def _repair_history(
    folder: RunFolder,
    history: History,
    reader: "_RunReader",
    state: RunState,
    warn: Callable[[str], None],
) -> None:
    """Rewrite `metrics.jsonl`, restoring missing lines from the checkpoints that still exist."""
    file, newest = folder.metrics_file, state.latest.iteration
    rows = {row["iteration"]: row for row in history.rows if row["iteration"] < newest}
    kept = folder.iterations()
    lacking = [each for each in kept[1:] if each < newest and each not in rows]
    commits = filter(None, (reader.commit_in(folder.checkpoint_file(each)) for each in lacking))
    restored = {each.iteration: row for each in commits if (row := each.notes["run"]["metrics"])}
    if restored:
        lost = newest - 1 - kept[0] - sum(each > kept[0] for each in rows | restored)
        rest = f"; {lost} had no checkpoint left, and are lost" if lost else ""
        warn(f"{file} lacked lines, which are restored from the checkpoints{rest}")
    if history.stray_lines:
        line, copy = history.stray_lines[0], set_aside(file).name
        warn(f"{file}, line {line}, was no iteration's metrics; the file as it was is now {copy}")
    lines = [row for _, row in sorted((rows | restored).items())] + [state.record["metrics"]]
    write_atomically(file, "".join(json.dumps(row) + "\n" for row in lines if row).encode())


class _LoadedState(NamedTuple):
    state: RunState
    is_intact: bool  # every file that its record names could be read


class _RunReader:
    """Reads a run's files, passing over the damaged ones."""

    def __init__(self, folder: RunFolder, rows: list[Metrics], warn: Callable[[str], None]) -> None:
        self._folder, self._warn = folder, warn
        self._damaged: set[Path] = set()
        published = list(filter(Path.exists, (folder.latest_file, folder.best_file)))
        self._copies = {file: copy for file in published if (copy := self._own_copy(file, rows))}
        self.foreign_files = [file for file in published if file not in self._copies]

    def _own_copy(self, file: Path, rows: list[Metrics]) -> Checkpoint | None:
        """Load the best or latest copy, if it matches the run's checkpoint or its metrics."""
        if (copy := self.read(file, load_checkpoint)) is None:
            return None
        original = self._folder.checkpoint_file(copy.iteration)
        if original.exists() and (twin := self.read(original, load_checkpoint)):
            return twin if twin.network.fingerprint == copy.network.fingerprint else None
        if "run" not in copy.notes:
            return None
        if (metrics := copy.notes["run"]["metrics"]) is None:  # where its run began
            return copy if all(row["iteration"] > copy.iteration for row in rows) else None
        return copy if metrics in rows or not rows else None

    def read(self, file: Path, load: Callable[[Path], Contents]) -> Contents | None:
        try:
            return load(file)
        except DamagedFileError as error:
            if file not in self._damaged:
                self._warn(str(error))
            self._damaged.add(file)
            return None

    def last_state(self) -> RunState:
        states = map(self._state_of, self._commits())
        newest = next(states, None)
        if newest is None:
            raise DamagedFileError(f"{self._folder.path} holds no whole checkpoint of a run")
        if not newest.is_intact and (before := next(states, None)):
            is_previous = before.state.latest.iteration == newest.state.latest.iteration - 1
            newest = before if is_previous and before.is_intact else newest
        if self._damaged:
            rest = "" if newest.is_intact else ", without what is lost"
            self._warn(f"falling back to iteration {newest.state.latest.iteration}{rest}")
        return newest.state

    def _commits(self) -> Iterator[Checkpoint]:
        """Yield one readable checkpoint for each iteration that has one, newest first."""
        folder = self._folder
        files = [folder.checkpoint_file(iteration) for iteration in reversed(folder.iterations())]
        # The published copies count too: they may be newer than any checkpoint that is left.
        copies = [copy for copy in self._copies.values() if "run" in copy.notes]
        copies.sort(key=lambda each: -each.iteration)
        history = filter(None, map(self.commit_in, files))
        newest_first = heapq.merge(history, copies, key=lambda each: -each.iteration)
        for _, (latest, *_) in groupby(newest_first, key=lambda each: each.iteration):
            yield latest

    def _state_of(self, latest: Checkpoint) -> _LoadedState:
        folder, record, lacking = self._folder, latest.notes["run"], []

        def part(file: Path, load: Callable[[Path], Contents]) -> Contents | None:
            lacking.append((found := self.read(file, load)) is None)
            return found

        named = map(Shard._make, record["shards"])
        shards = [shard for shard in named if part(folder.shard_file(*shard), _read_samples)]
        unfinished = student = candidates = student_candidate = None
        if record.get("has_unfinished"):
            unfinished = part(folder.unfinished_file(latest.iteration), _read_unfinished)
        if record.get("has_student"):
            student = part(folder.student_file(latest.iteration), load_checkpoint)
        if number := record.get("student_candidate"):
            student_candidate = part(folder.student_file(number), load_checkpoint)
        if number := record.get("candidate"):
            file = folder.checkpoint_file(number)
            candidate = latest if number == latest.iteration else part(file, load_checkpoint)
            candidates = Candidates(candidate, student_candidate) if candidate else None
        best = self._best(record["best"]) or latest
        totals = Totals(**record.get("totals", {}))
        state = RunState(latest, best, shards, unfinished, student, candidates, totals)
        return _LoadedState(state, not any(lacking))

    def commit_in(self, file: Path) -> Checkpoint | None:
        found = self.read(file, load_checkpoint)
        return found if found and "run" in found.notes else None

    def _best(self, iteration: int) -> Checkpoint | None:
        found = self.read(self._folder.checkpoint_file(iteration), load_checkpoint)
        found = found or self._copies.get(self._folder.best_file)
        return found if found and found.iteration == iteration else None


def _read_samples(file: Path) -> PackedSamples:
    arrays = read_archive(file, SHARD_FORMAT).arrays
    rows, size = len(arrays["state"]), size_of(arrays["policy"].shape[1])
    lacking: dict[str, Array] = {
        "game": np.full(rows, UNKNOWN),
        "action": np.full(rows, UNKNOWN),
        "margin": np.zeros(rows, np.float32),
        "future": np.zeros((rows, size, size), np.uint8),
    }
    return PackedSamples(**lacking | arrays)


def _read_unfinished(file: Path) -> Unfinished:
    return Unfinished.of(read_archive(file, UNFINISHED_FORMAT).arrays)
