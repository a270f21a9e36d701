"""Games that other programs export as JSON or CSV.

Usually a row is a game, with its moves in one field. In a score sheet a cell holds a single move.
"""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

from wallzero.errors import WallzeroError
from wallzero.game.position_text import POSITION_PATTERN
from wallzero.game.records.record import POSITION_HEADERS, ChoiceNeededError
from wallzero.game.records.tokens import MOVE, PEEK, TextLine, Token, line_of, lines_of, tokens_of

_SAMPLE = 100  # the rows from which the fields of the moves are chosen
_TALLEST_ROW = 1000  # lines; the limit keeps an unclosed quote from making reading slow
_JSON = re.compile(r'\s*+(?:\[\s*[\["\]{]|(?:.*\n\s*+)??\{\s*"[^"]*"\s*:)')
_GAME_HEADING = re.compile(r"(game|match)[ _]?(id|no\.?|number|#)?", re.IGNORECASE)
_MOVES_HEADING = re.compile(r"(?i)\w*moves")
_FIRST_MOVE = re.compile(rf"[\s\"'\[]*(1\W*)?{MOVE.pattern}|\[\w+ \"")
_NO_HEADINGS = re.compile(rf"\s*([\[{{]|#(?![,;\t])|1[.)]|[^,;\t]*:|{POSITION_PATTERN})")


class Row(NamedTuple):
    place: str
    fields: dict[str, str]
    fault: str = ""
    comment: str = ""  # what the file says about all its games, which goes with the first
    overfull: str | None = None  # the last column, if the row has more cells than the table


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[tuple[int, list[str] | csv.Error]]  # each with the number of its first line


def is_json(text: str) -> bool:
    return bool(_JSON.match(text[: 100 * PEEK]))


def json_rows(text: str) -> Iterator[Row]:
    """A row for each game in a JSON document, or in JSON Lines."""
    values = [("", whole := _decoded(text))]
    if isinstance(whole, ValueError):
        lines = enumerate(text.split("\n"), start=1)
        values = [(f" (line {number})", _decoded(line)) for number, line in lines if line.strip()]
        if 2 * sum(isinstance(value, dict | list) for _, value in values) < len(values):
            raise WallzeroError(f"not JSON: {whole}")
    games = ((line, *each) for line, value in values for each in _games_in(value))
    for number, (line, game, comment) in enumerate(games, start=1):
        place = f"row {number}{line}"
        if isinstance(game, ValueError):
            yield Row(place, {}, f"not JSON: {getattr(game, 'msg', game)}")
            continue
        fields = dict(_flattened(game if isinstance(game, dict) else {"moves": game}))
        if re.search("[\ud800-\udfff]", "".join([comment, *fields, *fields.values()])):
            yield Row(place, {}, "it holds half of a Unicode surrogate pair, which is not text")
        else:
            yield Row(place, fields, comment=comment)


def find_table(text: str) -> Table | None:
    """Parse the text as CSV or TSV, perhaps below a title. Returns None if it is no table."""
    lines = text[: 100 * PEEK].split("\n")
    head = [(index, line[:PEEK]) for index, line in enumerate(lines) if line.strip(" \t,;")][:12]
    if not head or head[0][1].lstrip().startswith(("[", "{")):
        return None
    above = list(takewhile(lambda line: not MOVE.search(line[1]), head))
    first, line = max(reversed(above or head[:1]), key=lambda each: _likeness_to_headings(each[1]))
    cells, below = _cells(line), [each for index, each in head if index > first]
    if len(cells) < 2 or _NO_HEADINGS.match(line):
        return None
    counts = [len(MOVE.findall(cell)) for cell in cells]
    is_game = not counts[0] and sum(counts) == max(counts) > 1
    if not (all(len(_cells(each)) > 1 for each in below[:1]) if above else is_game):
        return None
    rows = list(_csv_rows(text.split("\n"), first, _delimiter(line)))
    headings = rows.pop(0)[1] if above else [""] * len(cells)
    if isinstance(headings, csv.Error):
        raise WallzeroError(f"line {first + 1}: not CSV: {headings}")
    title = [each.strip(" \t,;") for each in lines[:first] if not each.startswith("sep=")]
    rows = [(number, [] if row == headings else row) for number, row in rows]
    return _without_padding(Table(" ".join(title), [each.strip() for each in headings], rows))


def table_rows(table: Table) -> Iterator[Row]:
    *leading, last = (
        name if name and name not in table.headings[:index] else f"column{index + 1}"
        for index, name in enumerate(table.headings)
    )
    filled = ((line, cells) for line, cells in table.rows if cells)
    for number, (line, cells) in enumerate(filled, start=1):
        place, title = f"row {number} (line {line})", table.title if number == 1 else ""
        if isinstance(cells, csv.Error):
            yield Row(place, {}, f"not CSV ({cells}); check its quotes")
            continue
        # Moves in the last column are often left unquoted, commas and all.
        rest = cells[len(leading) :]
        fields = dict(zip([*leading, last], cells, strict=False))
        if is_overfull := any(rest[1:]):
            fields[last] = " ".join(rest)
        yield Row(place, fields, "", title, last if is_overfull else None)


def move_columns(table: Table) -> list[int]:
    """The columns of a score sheet's moves, or none if the table is not a score sheet."""
    rows = [cells for _, cells in table.rows[:_SAMPLE] if isinstance(cells, list)]
    columns: dict[int, list[int]] = {}  # the number of moves in each filled cell
    for index, cell in chain.from_iterable(map(enumerate, rows)):
        if cell.strip():
            count = len(MOVE.findall(cell)) if _FIRST_MOVE.match(cell) else 0
            columns.setdefault(index, []).append(count)
    single = sorted(index for index, each in columns.items() if 2 * each.count(1) >= len(each))
    headings = [each.lower() for each in table.headings]
    named = {headings[index]: index for index in single if index < len(headings)}
    for name, index in named.items():
        if name.startswith("white") and (rival := name.replace("white", "black")) in headings:
            return [index, headings.index(rival)]
    if "moves" in headings or any(2 * sum(n > 1 for n in x) >= len(x) for x in columns.values()):
        return []
    if "move" in named:
        return [named["move"]]
    if sum(index < len(headings) for index in single) < 2:
        return []
    is_two_sided = len(single) == 2 and max(columns) < len(headings)
    return single if is_two_sided else list(range(single[0], max(map(len, rows))))


def sheet_lines(table: Table, columns: Sequence[int]) -> Iterator[TextLine]:
    """Convert a score sheet to lines of text. Cells outside `columns` become comments."""
    yield line_of(1, f"# {table.title}")
    headings, last_game = dict(enumerate(table.headings)), None
    game_column = next((k for k, name in headings.items() if _GAME_HEADING.fullmatch(name)), None)
    for number, row in table.rows:
        if isinstance(row, csv.Error):
            raise WallzeroError(f"line {number}: not CSV ({row}); check its quotes")
        cells = {index: " ".join(cell.split()) for index, cell in enumerate(row) if cell.strip()}
        if game_column in cells and cells[game_column] != last_game:
            if last_game is not None:
                yield line_of(number, "")
            last_game = cells[game_column]
        is_numbered = (
            columns[0] - 1 != game_column
            and len(columns) <= 2
            and re.fullmatch(r"\d+\.?", cells.get(columns[0] - 1, ""))
        )
        turn = cells.pop(columns[0] - 1) if is_numbered else ""
        # An empty cell before a filled one becomes a dash, which is then reported as a bad move.
        moves = " ".join(cells.pop(index, "-") for index in columns).rstrip("- ")
        notes = "; ".join(f"{headings.get(index, '')}: {cell}" for index, cell in cells.items())
        yield line_of(number, f"{turn * bool(moves)} {moves}{' # ' * bool(notes)}{notes}")


def tokens_of_rows(rows: Iterator[Row], field: str | None) -> Iterator[tuple[str, list[Token]]]:
    """Each row's place and the tokens of its game. The row's other fields become headers."""
    sample = list(islice(rows, _SAMPLE))
    field = _choose_field(sample, field)
    for place, fields, fault, comment, overfull in chain(sample, rows):
        if overfull not in (None, field):
            fault = "it has more cells than there are columns"
        if fault or field not in fields:
            yield place, [Token("fault", fault or f"it has no field {field!r}")]
            continue
        headers = [
            Token("header", value, name=_header_name(name, value))
            for name, value in fields.items()
            if name != field and value.strip()
        ]
        text = fields[field]
        if re.match(r"\[\s*[\[\]\"']", text):  # a list that was printed into the cell
            text = text.strip("[] ")
        yield place, [*headers, Token("comment", comment), *tokens_of(lines_of(text))]


def _choose_field(sample: Sequence[Row], asked: str | None) -> str:
    names = list(dict.fromkeys(name for row in sample for name in row.fields))
    if names and asked is not None and asked not in names:
        raise ChoiceNeededError("field", f"there is no field {asked[:40]!r}", names)
    if asked is not None or len(names) <= 1:
        return asked or "".join(names)
    cells = chain.from_iterable(row.fields.items() for row in sample)
    found = list({name: text for name, text in cells if _is_field_of_moves(name, text)})
    if len(found) != 1:
        reason = "several fields hold moves" if found else "no field seems to hold moves"
        raise ChoiceNeededError("field", reason, found or names)
    return found[0]


def _is_field_of_moves(name: str, text: str) -> bool:
    """Whether a field holds a game's moves. A single move counts only under a name such as `moves`,
    because an id such as `d1` looks like a move too."""
    moves = len(MOVE.findall(text[:PEEK]))
    if re.search(r"(?i)moves$|[.]move$|^history[^.]*$", name):
        return moves > 0
    return moves > 1 and bool(_FIRST_MOVE.match(text))


def _header_name(field: str, value: str) -> str:
    """The header name for a field. A position in another program's format gets the prefix
    `Source_`, so that it is kept but not used as the game's start."""
    is_foreign = field.lower() in POSITION_HEADERS and not re.match(POSITION_PATTERN, value)
    return "Source_" * is_foreign + (re.sub(r"\W+", "_", field) or "_")


def _csv_rows(
    lines: Sequence[str], index: int, delimiter: str
) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Yield each row's line number, with its cells or its error. A blank row has no cells.

    After an error, reading resumes at the next line.
    """
    while index < len(lines):
        ahead = (lines[each] + "\n" for each in range(index, min(index + _TALLEST_ROW, len(lines))))
        reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            yield (index := index + 1), error
        else:
            yield index + 1, cells if "".join(cells).strip() else []
            index += reader.line_num


def _delimiter(line: str) -> str:
    return max("\t;,", key=re.sub(r'"[^"]*"', "", line).count)


def _cells(line: str) -> list[str]:
    return next(csv.reader([line], delimiter=_delimiter(line)))


def _likeness_to_headings(line: str) -> tuple[bool, int]:
    """Whether a row has the usual headings, and the number of its cells that have letters."""
    words = [cell.strip().lower() for cell in _cells(line) if any(map(str.isalpha, cell))]
    is_known = {"white", "black"} <= {*words} or any(map(_MOVES_HEADING.fullmatch, words))
    return is_known and len(words) > 1, len(words)


def _without_padding(table: Table) -> Table:
    """Drop the empty headings that a spreadsheet adds where the moves run on over more cells."""
    named = max((index + 1 for index, name in enumerate(table.headings) if name), default=0)
    rows = (cells for _, cells in table.rows[:_SAMPLE] if isinstance(cells, list))
    pairs = (row[named - 1 : named + 1] for row in rows)
    runs_on = any([len(MOVE.findall(cell)) for cell in pair] == [1, 1] for pair in pairs)
    if named and runs_on and _MOVES_HEADING.fullmatch(table.headings[named - 1]):
        return table._replace(headings=table.headings[:named])
    return table


def _decoded(text: str) -> Any:
    """Decode JSON, leaving numbers as text. On failure the ValueError is returned, not raised."""
    try:
        return json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_without_twins)
    except ValueError as error:
        return error
    except RecursionError:
        return ValueError("it is nested too deeply")


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return value


def _games_in(value: Any) -> Iterator[tuple[Any, str]]:
    """Yield each game in a JSON value, with a comment. If an object wraps the list of games, its
    other fields become the first game's comment."""
    comment = ""
    if isinstance(value, dict):
        lists = [name for name, each in value.items() if name != "moves" and _holds_games(each)]
        name = "games" if isinstance(value.get("games"), list) else "".join(lists[:1])
        rest = list(_flattened({key: each for key, each in value.items() if key != name}))
        has_moves = any(_is_field_of_moves(*each) for each in rest)
        if name == "games" or (len(lists) == 1 and not has_moves and not _plies(value[name])):
            value, comment = value[name], "; ".join(map(": ".join, rest))
    for game in value if _holds_games(value) or value == [] else [value]:
        yield game, comment
        comment = ""


def _holds_games(value: Any) -> bool:
    return isinstance(value, list) and any(
        not isinstance(each, str) or len(MOVE.findall(each)) > 1 for each in value
    )


def _flattened(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, each in value.items():
        if isinstance(each, dict):
            yield from _flattened(each, f"{prefix}{name}.")
        elif isinstance(each, list) and all(isinstance(item, str) for item in each):
            yield prefix + name, " ".join(each)
        elif plies := _plies(each):
            yield from ((f"{prefix}{name}.{key}", moves) for key, moves in plies.items())
            yield f"{prefix}{name}.json", json.dumps(each)
        elif each is not None:
            yield prefix + name, each if isinstance(each, str) else json.dumps(each)


def _plies(value: Any) -> dict[str, str]:
    """Join the moves of a list of plies such as `{"move": "e2", "ms": 40}` into a text a field."""
    if not (isinstance(value, list) and value and all(isinstance(each, dict) for each in value)):
        return {}
    plies = [dict(_flattened(each)) for each in value]
    if any(len(MOVE.findall(text)) > 1 for ply in plies for text in ply.values()):
        return {}
    names = [name for name, text in plies[0].items() if MOVE.fullmatch(text)]
    return {name: " ".join(ply.get(name) or "-" for ply in plies) for name in names}
