"""Checkpoints: a network, the settings it was made with, and what its training needs to go on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.files import write_atomically
from wallzero.errors import DamagedFileError
from wallzero.net.architecture import Architecture, Network
from wallzero.net.formats.archive import (
    Archive,
    Format,
    archive_bytes,
    group_of,
    prefixed,
    read_archive,
)

FORMAT = Format("wallzero checkpoint", 3)  # 1 had only residual blocks; 2 no auxiliary heads


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    settings: dict[str, Any]
    """By the names of `training.settings`; each reader takes those it knows."""
    iteration: int = 0
    optimizer: dict[str, Array] = field(default_factory=dict)
    """AdamW's state, as `step.NAME`, `exp_avg.NAME` and `exp_avg_sq.NAME` for each parameter."""
    unaveraged: dict[str, Array] = field(default_factory=dict)
    """The weights that the optimizer steps, if they differ from `network`: that may be their
    running average, and leaves out any auxiliary heads."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Whatever else must travel with the weights."""

    @property
    def positions(self) -> int:
        """The positions that its run had played, which place it in the schedule; 0 if unknown."""
        return int(self.notes.get("run", {}).get("totals", self.notes).get("positions", 0))

    def arrays(self) -> dict[str, Array]:
        groups = {"optimizer": self.optimizer, "unaveraged": self.unaveraged}
        return prefixed({"network": self.network.weights} | groups)

    def with_arrays(self, arrays: Mapping[str, Array]) -> "Checkpoint":
        return replace(
            self,
            network=replace(self.network, weights=group_of(arrays, "network")),
            optimizer=group_of(arrays, "optimizer"),
            unaveraged=group_of(arrays, "unaveraged"),
        )


def save_checkpoint(path: Path, checkpoint: Checkpoint, copies: Iterable[Path] = ()) -> None:
    require_finite(checkpoint, f"refusing to write {path}")
    settings = checkpoint.settings | checkpoint.network.architecture.model_dump()
    fields = {"settings": settings, "iteration": checkpoint.iteration, "notes": checkpoint.notes}
    content = archive_bytes(FORMAT, Archive(fields, checkpoint.arrays()))
    for file in (path, *copies):
        write_atomically(file, content)


def read_checkpoint(path: Path) -> Checkpoint:
    fields, arrays = read_archive(path, FORMAT)
    network = Network(Architecture.among(fields["settings"]), {})
    empty = Checkpoint(network, fields["settings"], fields["iteration"], notes=fields["notes"])
    return empty.with_arrays(arrays)


def require_finite(checkpoint: Checkpoint, complaint: str) -> None:
    for name, array in checkpoint.arrays().items():
        if not np.isfinite(array).all():
            raise DamagedFileError(f"{complaint}: the tensor {name} is not finite")
