"""Samples in a NumPy or safetensors file, which a program can also open without wallzero."""

import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.files import replacing
from wallzero._support.resources import spare_memory
from wallzero.errors import DamagedFileError, WallzeroError
from wallzero.game.encoding import PLANE_SCALES
from wallzero.net.formats.archive import Archive, Format, check_format, read_archive, write_archive
from wallzero.search.settings import TYPICAL_PLIES_A_BOARD_ROW
from wallzero.self_play.samples import TRAJECTORY_FIELDS, Samples

FORMAT = Format("wallzero sample set", 2)  # 1 lacked the `TRAJECTORY_FIELDS`
_NUMPY, _SAFETENSORS = ".npz", ".safetensors"


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in (_NUMPY, _SAFETENSORS)


def require_room(rows: int, size: int, width: int, subject: str, advice: str) -> None:
    """Refuse samples that will not fit in memory, at `width` bytes for each value of a plane."""
    needed = width * rows * size * size * len(PLANE_SCALES)
    if needed > (spare := spare_memory()):
        raise WallzeroError(
            f"the arrays of {subject} need about {needed / 1e9:,.1f} GB of memory, and "
            f"{spare / 1e9:,.1f} GB is free; {advice}"
        )


def require_room_for_games(games: int, size: int, move_cap: int) -> None:
    """Their planes are held as float32, as int8 and in the file at once."""
    rows = games * min(move_cap, TYPICAL_PLIES_A_BOARD_ROW * size)
    advice = "play fewer at a time, each time with another seed"
    require_room(rows, size, 8, f"{games:,} games", advice)


def write_samples(path: Path, samples: Samples) -> None:
    arrays: dict[str, Any] = vars(samples) | {"planes": samples.planes.astype(np.int8)}
    if path.suffix.lower() == _SAFETENSORS:
        write_archive(path, FORMAT, Archive({}, arrays))
    else:
        with replacing(path) as file:
            np.savez_compressed(file, format=FORMAT.name, format_version=FORMAT.version, **arrays)


def read_samples(path: Path) -> Samples:
    arrays = _read_arrays(path)
    arrays["planes"] = arrays["planes"].astype(np.float32)
    return Samples(**arrays)


def _read_arrays(path: Path) -> dict[str, Array]:
    if path.suffix.lower() == _SAFETENSORS:
        return read_archive(path, FORMAT).arrays
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            labels = {name: str(stored.get(name)) for name in ("format", "format_version")}
            check_format(path, FORMAT, labels)
            names = [field.name for field in fields(Samples)]
            lacking = TRAJECTORY_FIELDS if labels["format_version"] == "1" else ()
            return {name: stored[name] for name in names if name not in lacking}
    except OSError as error:
        raise WallzeroError(f"cannot read {path}: {error.strerror}") from error
    except (BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise DamagedFileError(f"{path} is truncated, damaged or not a {FORMAT.name}") from error
