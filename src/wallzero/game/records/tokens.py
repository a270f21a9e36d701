"""Cutting text into lines, and lines into tokens. Nothing here knows the rules."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wallzero.game.position_text import POSITION_PATTERN

MOVE = re.compile(r"(?<![\w/-])(?i:[a-i][1-9][hv]?|[hv][a-i][1-9])(?![\w/-])")
WORD = re.compile(r"[^\W\d]\w*")
NUMBER = re.compile(r"([0-9]{1,6})(\s*[.…](?:\s*[.…])*|[):]|\b)(?![.\d])")
_RESULT = r"1[-\u2013]0|0[-\u2013]1|1/2[-\u2013]1/2|½[-\u2013]½|\*"
_RESIGNATION = r"(?i:(?:white |black )?(?:resign(?:s|ed)?|cap)\b\.?)"
ENDING = f"{_RESULT}|{_RESIGNATION}"
PEEK = 1000  # the characters that are enough to tell what kind of line this is

_SEPARATORS = " \t\n,;\"'\xa0\x1a\u200b"
_HEADER = re.compile(r'\[ *(\w+)[^\S\n]+"((?:\\[\\"]|[^"\n]|"(?! *\]))*+)" *\]')
# A comment cannot run past another brace or into a header, so an unclosed one spoils one game only.
_COMMENT = r'(?<!\\)\{(?:\\[\\{}]|[^{}\n]|\n(?!\[\w+ "))*+\}'
_LINE = re.compile(rf"(?:[^\n{{\[#]+|{_HEADER.pattern}|{_COMMENT}|[#\[].*|\{{)*+\n?")
_NOT_MOVES = re.compile(rf"{_HEADER.pattern}|{_COMMENT}|[#\[].*")
_KINDS = {
    "position": POSITION_PATTERN,
    "result": _RESULT,
    "resignation": _RESIGNATION,
    "number": NUMBER.pattern,
    "move": rf"[^\s{_SEPARATORS}#{{}}()\[!?$]+",
    "mark": r"[!?]+|\$[0-9]{1,3}",
    "open": r"\(",
    "close": r"\)",
    "header": _HEADER.pattern,
    "comment": rf"{_COMMENT}|#.*",
    "stray": r"\[.*|[{}$]",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_STRAYS = {"[": 'a header is written [Name "value"]', "{": "a comment is not closed"}
_POSITION = re.compile(POSITION_PATTERN)
_KEYWORD = re.compile(r"(?i)\s*(game|moves)\b\s*(?:#?(\d+)\b(?![.)]))?\s*(?::|(?![a-z]{3}))")
_ONLY_RESIGNS = rf"{_RESIGNATION}\s*(?:{_RESULT})?\s*(?:[#{{]|$)"
_LABEL = re.compile(
    rf"\s*(?:([^\W\d][^:{{\[#]{{0,60}}):|(?!{_ONLY_RESIGNS})([A-Z]{{3,}}|(?i:result|winner))\s)"
)


class Token(NamedTuple):
    kind: str  # one of `_KINDS`, or `label` or `fault`
    text: str
    line: int = 0
    name: str = ""  # of a header or a label


class TextLine(NamedTuple):
    """A line of text. A comment in braces that spans several lines joins them into one."""

    number: int
    text: str  # without its label
    moves: str  # the text without its headers, position and comments
    names: tuple[str, ...] = ()  # of its label, headers and position
    label: Token | None = None  # such as `GAME 7`, `Shiller:` or `RESULT W`
    has_headers: bool = False  # in square brackets

    @property
    def is_blank(self) -> bool:
        return not (self.names or self.text)


def lines_of(text: str) -> Iterator[TextLine]:
    # Where `Moves:` introduces the games, a line such as `Opening: e2 e8` only describes one.
    labels_name_games = not re.search(r"(?im)^moves:", text)
    number = 1
    for match in _LINE.finditer(text):
        yield line_of(number, match[0], labels_name_games)
        number += match[0].count("\n")


def line_of(number: int, text: str, labels_name_games: bool = True) -> TextLine:
    label, names = None, []
    if keyword := _KEYWORD.match(text):
        label, text = Token("label", keyword[2] or "", number, "Game"), text[keyword.end() :]
        names.append(keyword[1].capitalize())
    elif (found := _LABEL.match(text)) and not MOVE.search(found[0]):
        name, rest = (found[1] or found[2]).strip(), text[found.end() :]
        if not (labels_name_games and _is_mostly_moves(rest)):
            name = re.sub(r"\W+", "_", name).capitalize()
            return TextLine(number, "", "", (name,), Token("label", rest, number, name))
        if found[1]:
            label, text = Token("label", name, number, "Game"), rest
            names.append("Moves")
    text = text.strip(_SEPARATORS).strip()
    moves = _NOT_MOVES.sub(" ", text).strip(_SEPARATORS)
    # A header that has lost a bracket still counts as one, so that it stays with its game.
    if has_headers := text.startswith("[") or text.endswith('"]'):
        names += [each[1] for each in _NOT_MOVES.finditer(text) if each[1]]
        moves = "" if moves.endswith('"]') else moves
    if position := _POSITION.match(moves):
        moves = moves[position.end() :].strip(_SEPARATORS)
        names.append("Position")
    return TextLine(number, text, moves, tuple(names), label, has_headers)


def tokens_of(lines: Iterable[TextLine]) -> Iterator[Token]:
    for line in lines:
        if line.label:
            yield line.label
        number = line.number
        for match in _TOKEN.finditer(line.text):
            kind, text = match.lastgroup or "", match[0]
            if kind == "header" and (header := _HEADER.match(text)):
                yield Token(kind, re.sub(r'\\([\\"])', r"\1", header[2]), number, header[1])
            elif kind == "comment":
                inside = text[1:] if text[0] == "#" else re.sub(r"\\([\\{}])", r"\1", text[1:-1])
                yield Token(kind, inside, number)
                number += text.count("\n")
            elif kind == "stray":
                yield Token("fault", _STRAYS.get(text[0], f"{text} is out of place"), number)
            else:
                yield Token(kind, text, number)


def _is_mostly_moves(text: str) -> bool:
    start = _NOT_MOVES.sub(" ", text[:PEEK])
    return not text.strip() or 2 * len(MOVE.findall(start)) >= max(1, len(WORD.findall(start)))
