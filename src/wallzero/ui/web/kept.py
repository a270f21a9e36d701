"""The games that the board keeps: a folder with one record in each file."""

import hashlib
import os
from pathlib import Path

import platformdirs

from wallzero._support.files import write_atomically
from wallzero.errors import WallzeroError
from wallzero.game.records.reading import Reading, read_records
from wallzero.game.records.record import Record
from wallzero.game.records.writing import record_text
from wallzero.game.state import State


def usual_folder() -> Path:
    return platformdirs.user_data_path("wallzero", appauthor=False) / "games"


class KeptGames:
    """The folder of kept games. A game's name is its file's stem; its revision is the file's hash.

    A write names the revision that it builds on, so it never replaces what another tab or an editor
    has written since.
    """

    def __init__(self, folder: Path, start: State) -> None:
        self.folder, self._reading = folder, Reading(start)
        self._records: dict[str | None, Record] = {}  # by revision, as parsing is slow
        self._unreviewed: dict[str | None, str | None] = {}  # a revision before its reviews

    def names(self) -> list[str]:
        """List the games' names, the most recently changed first."""
        files = sorted(self.folder.glob("*.txt"), key=lambda path: -path.lstat().st_mtime_ns)
        return [path.stem for path in files]

    def read(self, name: str) -> tuple[Record, str | None]:
        """The game, and its revision."""
        path, revision = self._path(name), self._revision(name)
        if revision not in self._records:
            faults: list[str] = []
            records = list(read_records(path, self._reading, faults.append))
            if faults or len(records) != 1:
                raise WallzeroError(faults[0] if faults else f"{path} does not hold just one game")
            self._records[revision] = records[0]
        return self._records[revision], revision

    def write(self, name: str, record: Record, base: str | None, is_review: bool) -> str | None:
        """Write a game and return its revision, or return None if the file is no longer `base`.

        A review can be made again, so a file that has only been reviewed still counts as `base`.
        It also keeps its modification time, so that looking at an old game does not make it new.
        """
        path, content = self._path(name), record_text(record).encode()
        old, new = self._revision(name), _revision_of(content)
        if old == new:
            return new
        if not self._is_same(old, base):
            return None
        reviewed = path.stat() if is_review and old else None
        write_atomically(path, content)
        if reviewed:
            os.utime(path, ns=(reviewed.st_atime_ns, reviewed.st_mtime_ns))
            self._unreviewed[new] = self._unreviewed.get(old, old)
        return new

    def delete(self, name: str, base: str | None) -> None:
        """Delete a game, unless its file has changed since the revision `base`."""
        if self._is_same(self._revision(name), base):
            self._path(name).unlink(missing_ok=True)

    def _is_same(self, one: str | None, other: str | None) -> bool:
        return self._unreviewed.get(one, one) == self._unreviewed.get(other, other)

    def _revision(self, name: str) -> str | None:
        path = self._path(name)
        return _revision_of(path.read_bytes()) if path.is_file() else None

    def _path(self, name: str) -> Path:
        path = self.folder / f"{name}.txt"
        if path.stem != name or not name.isprintable():
            raise WallzeroError(f"{name[:40]!r} is not the name of a kept game")
        return path


def _revision_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
