"""The run folder: what is written in which order, so that a stop at any moment loses nothing.

An iteration's checkpoint names its other files, and is written after them. Renaming it into place
commits the iteration. `docs/formats.md` has the details.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import tomli_w

from wallzero._support.files import append_line, discard, locked, write_atomically
from wallzero.net.formats.archive import Archive, Format, write_archive
from wallzero.net.formats.checkpoint import Checkpoint, save_checkpoint
from wallzero.net.formats.loading import BEST_FILE
from wallzero.training.presets import FORMAT_VERSION, read_settings_file
from wallzero.training.run.history import read_history
from wallzero.training.settings import Settings
from wallzero.training.state import RunState
from wallzero.workers.progress import Metrics

SHARD_FORMAT = Format("wallzero replay", 2)  # 1 lacked game, action, margin and future
UNFINISHED_FORMAT = Format("wallzero unfinished games", 1)
CHECKPOINTS_PER_DOUBLING = 4


def is_kept(iteration: int, newest: int) -> bool:
    """Whether to keep a checkpoint: all recent ones stay, and the spacing doubles with the age."""
    age = (newest - iteration) // (2 * CHECKPOINTS_PER_DOUBLING)
    return iteration % (1 << age.bit_length()) == 0


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings_file = path / "settings.toml"
        self.metrics_file = path / "metrics.jsonl"
        self.best_file = path / BEST_FILE
        self.latest_file = path / "latest.safetensors"
        self.suspended_file = path / "suspended.safetensors"

    def checkpoint_file(self, iteration: int) -> Path:
        return self.path / "checkpoints" / f"{iteration:06d}.safetensors"

    def shard_file(self, iteration: int, revised: int) -> Path:
        return self.path / "replay" / f"{iteration:06d}-{revised:06d}.safetensors"

    def unfinished_file(self, iteration: int) -> Path:
        return self.path / "unfinished" / f"{iteration:06d}.safetensors"

    def student_file(self, iteration: int) -> Path:
        return self.path / "students" / f"{iteration:06d}.safetensors"

    def iterations(self) -> list[int]:
        """Return the iterations that have a checkpoint, oldest first."""
        files = self.path.glob("checkpoints/*.safetensors")
        return sorted(int(file.stem) for file in files if file.stem.isdecimal())

    @property
    def has_begun(self) -> bool:
        return bool(self.iterations()) or self.latest_file.exists() or self.best_file.exists()

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path / ".lock", self.path)

    def read_settings(self) -> dict[str, Any]:
        return read_settings_file(self.settings_file) if self.settings_file.exists() else {}

    def write_settings(self, settings: Settings) -> None:
        values = {"format_version": FORMAT_VERSION} | settings.model_dump()
        write_atomically(self.settings_file, tomli_w.dumps(values).encode())

    def read_metrics(self) -> list[Metrics]:
        return read_history(self.metrics_file).rows

    def commit(self, state: RunState, before: RunState | None = None) -> None:
        """Save a state that `RunState.recorded` returned. Its arrays must be on the host."""
        latest, best, iteration = state.latest, state.best, state.latest.iteration
        for shard, samples in state.unsaved.items():
            write_archive(self.shard_file(*shard), SHARD_FORMAT, Archive({}, samples._asdict()))
        if state.unfinished:
            archive = Archive({}, state.unfinished.arrays())
            write_archive(self.unfinished_file(iteration), UNFINISHED_FORMAT, archive)
        if state.student:
            save_checkpoint(self.student_file(iteration), state.student)
        copies = [self.best_file, self.latest_file] if best is latest else [self.latest_file]
        save_checkpoint(self.checkpoint_file(iteration), latest, copies)
        if metrics := state.record["metrics"]:
            append_line(self.metrics_file, json.dumps(metrics))
        if best is not latest and not (before and before.best.iteration == best.iteration):
            save_checkpoint(self.best_file, best)
        self._prune(iteration, [each.latest for each in (before, state) if each])

    def _files_of(self, commit: Checkpoint) -> Iterator[Path]:
        record = commit.notes["run"]
        yield from (self.shard_file(*name) for name in record["shards"])
        yield self.unfinished_file(commit.iteration)
        yield self.student_file(commit.iteration)
        yield self.checkpoint_file(record["best"])
        if (candidate := record.get("candidate")) is not None:
            yield from (self.checkpoint_file(candidate), self.student_file(candidate))

    def _prune(self, newest: int, commits: Sequence[Checkpoint]) -> None:
        """Delete old files. The last two commits stay complete, so one can be a fallback."""
        spare = {
            self.checkpoint_file(iteration)
            for iteration in self.iterations()[1:]
            if iteration < newest and not is_kept(iteration, newest)
        }
        for pattern in (
            "replay/[0-9]*-[0-9]*",
            "unfinished/[0-9]*",
            "students/[0-9]*",
            "suspended",
        ):
            spare.update(self.path.glob(f"{pattern}.safetensors"))
        for file in spare.difference(*map(self._files_of, commits)):
            discard(file)
