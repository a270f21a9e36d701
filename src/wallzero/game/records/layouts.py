"""Splitting text into games.

A file has one layout: a game a line, or a game a block of lines. The layout is chosen first, from
the whole file, and it alone says where a game ends. So a typo cannot move the end of any game.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import TypeAlias

from wallzero.errors import WallzeroError
from wallzero.game.records.draft import Draft
from wallzero.game.records.record import FORMAT_HEADER, ChoiceNeededError
from wallzero.game.records.tokens import (
    ENDING,
    MOVE,
    NUMBER,
    PEEK,
    WORD,
    TextLine,
    Token,
    tokens_of,
)
from wallzero.game.rules import flipped

LAYOUTS = ("lines", "blocks")

Lines: TypeAlias = list[TextLine]

_END = re.compile(rf"(?:{ENDING})\Z")
_SEQUEL = re.compile(r"[()!?$]|1\s*(…|\.\s*\.)")
_BARE_MOVES = re.compile(rf"(?:{MOVE.pattern}|[\s,;])*+|\*")


def split_games(lines: Lines, layout: str | None, new_draft: Callable[[], Draft]) -> list[Lines]:
    """Split lines into games. If `layout` is None, it is inferred from the whole file."""
    if layout not in (None, *LAYOUTS):
        raise WallzeroError(f"unknown layout {str(layout)[:20]!r}: choose lines or blocks")
    blocks = list(_split(lines, by_line=False))
    if layout == "blocks":
        return blocks
    parts = [list(_split(block, by_line=True)) for block in blocks]
    # Only the blocks with several lines of moves are read differently in the two layouts.
    disputed = [each for each in parts if len(each) > 1]
    numbers = [[_number(_moves(game)) for game in each] for each in disputed]
    steps = [b == a + 1 and a > 0 for each in numbers for a, b in pairwise(each)]
    is_numbered = any(steps) and _most(steps)
    later_lines = [_moves(game) for each in disputed for game in each[1:]]
    games = [[*map(_as_list_item, game)] if is_numbered else game for game in chain(*parts)]
    if layout or not disputed:
        return games
    if is_numbered and not _most(len(_words(_moves(x))) > 2 for x in chain(*disputed)):
        return blocks  # The numbers count turns, not games.

    def is_legal(game: Iterable[TextLine]) -> bool:
        return new_draft().read(tokens_of(game)).fault is None

    # Try each line's first pawn moves first: a full read is slow, and one typo makes it fail.
    legal_blocks = [is_legal(chain(*each)) for each in disputed]
    sequels = (False for moves in later_lines if _is_sequel(moves) and not is_numbered)
    votes = chain(sequels, _first_steps_fit(later_lines, new_draft()))
    if not _most(legal_blocks) and _most(votes):
        return games
    if not all(is_legal(map(_as_list_item, x) if is_numbered else x) for x in chain(*disputed)):
        return blocks
    if all(legal_blocks) and not _is_games_file(lines):
        number = next(line.number for line in disputed[0][1] if line.moves)
        reason = f"line {number} may go on with the game above it, or be another game"
        raise ChoiceNeededError("layout", reason, LAYOUTS)
    return games


def _split(lines: Lines, by_line: bool) -> Iterator[Lines]:
    """Group lines into games, by line or by block. A wallzero record is always one block."""
    paragraphs = [b.moves for a, b in pairwise(lines) if a.is_blank and b.moves]
    is_double_spaced = _most(map(_is_sequel, paragraphs))
    closing = _closing_labels(lines)
    game: Lines = []
    comments: Lines = []  # lines with only a comment, which belong to the line below
    names: set[str] = set()
    has_moves = has_headers = has_ended = is_after_blank = False
    for line in lines:
        if line.is_blank:
            is_after_blank = True
            continue
        if line.names or line.has_headers:
            # `RESULT W` belongs to the game above. So does any such line that ends a paragraph, or
            # that stands under a labelled game.
            is_footer = not (line.text or is_after_blank or {"Game", "Moves"} & {*line.names})
            is_footer &= line.number in closing or bool(
                {"Game", "Moves"} & names or {"Result", "Winner"} & {*line.names}
            )
            begins = not names.isdisjoint(line.names) or (has_moves and not is_footer)
        elif not line.moves:
            is_above = line.text[0] == "{" and not (is_after_blank or comments)
            (game if is_above else comments).append(line)
            continue
        elif not has_moves or _END.match(line.moves):
            begins = False
        elif by_line and FORMAT_HEADER not in names:
            begins = True
        elif _is_sequel(line.moves):
            begins = is_after_blank and not (has_headers or is_double_spaced)
        else:
            is_first_turn = _number(line.moves) == 1 and FORMAT_HEADER not in names
            begins = is_after_blank or has_ended or is_first_turn
        if begins:
            yield game
            game, names, has_moves, has_headers = [], set(), False, False
        game += [*comments, line]
        names.update(line.names)
        has_moves, has_headers = has_moves or bool(line.moves), has_headers or line.has_headers
        has_ended = not line.moves or bool(_END.search(line.moves[-20:]))
        comments, is_after_blank = [], False
    if has_moves or has_headers or names:
        yield game + comments


def _closing_labels(lines: Lines) -> set[int]:
    """The numbers of the labelled lines that end a paragraph, and that no later game needs.

    A next paragraph that has no labels of its own may be the game that they describe.
    """
    numbers, is_closing, has_labels = set(), True, True
    for line in reversed(lines):
        if line.is_blank:
            is_closing = has_labels
            continue
        has_labels = bool(line.names)
        if is_closing := is_closing and not line.text:
            numbers.add(line.number)
    return numbers


def _first_steps_fit(lines: Iterable[str], draft: Draft) -> Iterator[bool]:
    """Yield, for each player's first pawn move on each line, whether it is legal from the start."""
    starts = draft.start, flipped(draft.start)._replace(ply=draft.start.ply + 1)
    for line in lines:
        words = _words(line)
        for player, start in enumerate(starts):
            if step := next((word for word in words[player::2] if len(word) == 2), None):
                yield draft.dialect.allows(start, step)


def _is_games_file(lines: Lines) -> bool:
    """Whether the lines are as `write_games` writes them: bare moves, and no blank line between."""
    filled = [index for index, line in enumerate(lines) if line.moves]
    return not any(line.is_blank for line in lines[filled[0] : filled[-1]]) and all(
        not (line.label or line.has_headers) and _BARE_MOVES.fullmatch(line.moves) for line in lines
    )


def _as_list_item(line: TextLine) -> TextLine:
    """Treat a line's leading number as the label of its game, and not as a move number."""
    if line.label or not (number := NUMBER.match(line.text)):
        return line
    label = Token("label", number[1], line.number, "Game")
    return line._replace(text=line.text[number.end() :], label=label)


def _moves(game: Lines) -> str:
    return next((line.moves for line in game if line.moves), "")


def _words(moves: str) -> list[str]:
    """The first words of the main line."""
    return WORD.findall(moves[:PEEK].partition("(")[0])


def _number(moves: str) -> int:
    """The number that the moves begin with, or 0."""
    return int(number[1]) if (number := NUMBER.match(moves)) else 0


def _is_sequel(moves: str) -> bool:
    """Whether the moves continue a game: they begin with a later number, a bracket or a mark."""
    return _number(moves) > 1 or bool(_SEQUEL.match(moves))


def _most(votes: Iterable[bool]) -> bool:
    """Whether at least half of the votes are true."""
    return sum(1 if vote else -1 for vote in votes) >= 0
