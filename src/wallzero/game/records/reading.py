"""Reading games as people write them, and as programs export them.

The reader decides what form the text has, splits it into games, and only then plays their moves.
"""

import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wallzero.errors import WallzeroError
from wallzero.game.actions import Game
from wallzero.game.position_text import position_text
from wallzero.game.records import tables
from wallzero.game.records.dialects import find_dialect
from wallzero.game.records.draft import Draft
from wallzero.game.records.layouts import split_games
from wallzero.game.records.record import BadGame, Record, Result
from wallzero.game.records.tokens import lines_of, tokens_of
from wallzero.game.state import State

LONGEST_LINE = 16_000_000  # characters
_SUFFIXES = (".txt", ".pgn", ".gz", ".json", ".jsonl", ".csv", ".tsv")  # of a folder's games


class Reading(NamedTuple):
    """Options for reading games, which supply what a file does not say about itself."""

    start: State  # of a game that gives no position
    dialect: str = "standard"
    field: str | None = None  # for JSON or CSV: the field with the moves, if that is ambiguous
    layout: str | None = None  # of text: `lines` or `blocks`, if both fit


def read_records(
    path: Path, reading: Reading, skip: Callable[[str], None] | None = None
) -> Iterator[Record]:
    """Read the games in a file, or in a folder's files in name order. `.gz` files are unzipped.

    An unreadable game raises an error, unless `skip` is given: then `skip` is called with the
    reason, and reading goes on.
    """
    files = [x for x in path.glob("[!.]*") if x.suffix.lower() in _SUFFIXES and x.is_file()]
    for file in sorted(files) if path.is_dir() else [path]:
        try:
            for draft in _drafts_in_file(file, reading):
                if draft.fault is None:
                    yield draft.record
                elif skip:
                    skip(f"{file}, {draft.fault}")
                else:
                    raise _error(draft.fault, str(file), ". --skip-bad leaves such games out")
        except WallzeroError as error:
            if not skip or file == path:
                raise
            skip(str(error))  # One unreadable file must not stop the rest of its folder.


def parse_records(text: str, reading: Reading) -> Iterator[Record | BadGame]:
    for draft in _drafts(text, reading):
        yield draft.fault or draft.record


def read_games(path: Path, start: State) -> Iterator[Game]:
    """The main lines of a file's games, which must all begin at `start`."""
    return (game for game, _ in read_games_with_results(path, start))


def read_games_with_results(path: Path, start: State) -> Iterator[tuple[Game, Result]]:
    advice = ". `wallzero convert --skip-bad` leaves such games out"
    return _main_lines(_drafts_in_file(path, Reading(start)), start, str(path), advice)


def parse_game(text: str, start: State, source: str) -> Game:
    """Parse a text with one game, which may have no moves. Errors call the text `source`."""
    games = list(_main_lines(_drafts(text, Reading(start, layout="blocks")), start, source))
    if len(games) > 1:
        raise WallzeroError(f"{source} holds {len(games)} games; give one")
    return games[0][0] if games else ()


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def is_table(path: Path) -> bool:
    """Whether the file is JSON or CSV, and so would lose its format if rewritten as records."""
    text = _cleaned(_read_text(path))
    return tables.is_json(text) or tables.find_table(text) is not None


def _read_text(path: Path) -> str:
    lines = []
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(LONGEST_LINE + 1):
                lines.append(line)
                if len(line) > LONGEST_LINE:
                    limit = f"the limit is {LONGEST_LINE:,} characters"
                    raise WallzeroError(f"{path}, line {len(lines)} is too long: {limit}")
    except UnicodeDecodeError as error:
        raise WallzeroError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise WallzeroError(f"cannot read {path}: {cause}") from error
    return "".join(lines)


def _cleaned(text: str) -> str:
    """Normalise line ends, and remove Markdown code fences and the BOMs of joined files."""
    text = re.sub(r"(?m)^(\ufeff|```\w*[ \t]*$)", "", re.sub(r"\r\n?|\v", "\n", text))
    return text.replace("\ufeff", "\n")


def _drafts_in_file(path: Path, reading: Reading) -> Iterator[Draft]:
    text = _read_text(path)
    try:
        yield from _drafts(text, reading)
    except WallzeroError as error:
        raise WallzeroError(f"{path}: {error}") from error


def _drafts(text: str, reading: Reading) -> Iterator[Draft]:
    new_draft = partial(Draft, reading.start, find_dialect(reading.dialect))
    text, layout = _cleaned(text), reading.layout
    rows, lines = None, lines_of(text)
    if tables.is_json(text):
        rows = tables.json_rows(text)
    elif table := tables.find_table(text):
        if reading.field is None and (columns := tables.move_columns(table)):
            lines = tables.sheet_lines(table, columns)
            layout = layout or ("lines" if len(columns) > 2 else "blocks")
        else:
            rows = tables.table_rows(table)
    if rows:
        for place, tokens in tables.tokens_of_rows(rows, reading.field):
            yield new_draft().read(tokens, place)
    else:
        for game in split_games(list(lines), layout, new_draft):
            yield new_draft().read(tokens_of(game))


def _main_lines(
    drafts: Iterable[Draft], start: State, source: str, advice: str = ""
) -> Iterator[tuple[Game, Result]]:
    for number, draft in enumerate(drafts, start=1):
        if draft.fault:
            raise _error(draft.fault, source, advice)
        if draft.start != start:
            raise WallzeroError(
                f"{source}: game {number} begins at {draft.record.position}, "
                f"and here games must begin at {position_text(start)}"
            )
        if draft.actions:
            yield tuple(draft.actions), draft.record.result


def _error(fault: BadGame, source: str, advice: str) -> WallzeroError:
    return type(fault.error)(f"{source}, {fault}{'' if fault.dialect else advice}")
