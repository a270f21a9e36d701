"""Parsing UCI's `go`. It must always be answered, so invalid words are reported and skipped."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from wallzero.errors import WallzeroError
from wallzero.game.actions import action_of, legal_actions
from wallzero.game.notation import parse_move
from wallzero.game.state import State
from wallzero.search.limit import NO_LIMIT, Limit
from wallzero.search.timed import expected_moves_to_go

_UGI_NAMES = {"p1time": "wtime", "p2time": "btime", "p1inc": "winc", "p2inc": "binc"}
_COUNTS = ("nodes", "depth", "mate")
_NUMBERS = (*_COUNTS, "movetime", "movestogo", *_UGI_NAMES.values())
_FLAGS = ("infinite", "ponder")
_KEYWORDS = (*_NUMBERS, *_FLAGS, "searchmoves")
_LARGEST = 10**12


class GoCommand(NamedTuple):
    state: State
    limit: Limit
    actions: Sequence[int]  # those that the answer is chosen from
    ponders: bool = False  # The limit counts from `ponderhit`.


def read_go(
    words: Sequence[str], state: State, usual: Limit, complain: Callable[[str], None]
) -> GoCommand:
    """Parse the words after `go`. `usual` is the limit to use if they give none."""
    clauses: dict[str, list[str]] = {"go": []}
    keyword = "go"
    for word in words:
        if (name := _UGI_NAMES.get(word, word)) in _KEYWORDS:
            keyword, clauses[name] = name, []
        else:
            clauses[keyword].append(word)

    numbers, actions = {}, legal_actions(state)
    for name, values in clauses.items():
        if name == "searchmoves":
            actions = _legal_among(values, state, complain) if values else actions
        elif name in _NUMBERS and (number := _number(values[:1])) is not None:
            numbers[name] = max(1 if name in _COUNTS else 0, number)  # A clock may be overdrawn.
            if values[1:]:
                complain(f"ignored {' '.join(values[1:])[:40]!r}, which go does not take")
        elif name in _NUMBERS:
            complain(f"ignored {name}, which takes a number")
        elif values:
            complain(f"ignored {' '.join(values)[:40]!r}, which go does not take")

    limit = _limit_of(numbers, state)
    limit = NO_LIMIT if "infinite" in clauses else usual if limit == NO_LIMIT else limit
    return GoCommand(state, limit, actions, "ponder" in clauses)


def _number(words: Sequence[str]) -> int | None:
    with suppress(ValueError):
        if not math.isnan(number := float("".join(words))):
            return int(max(-_LARGEST, min(number, _LARGEST)))
    return None


def _legal_among(names: Sequence[str], state: State, complain: Callable[[str], None]) -> list[int]:
    actions = set()
    for name in dict.fromkeys(names):
        try:
            actions.add(action_of(state, parse_move(name, state.size)))
        except WallzeroError as error:
            complain(f"ignored in searchmoves: {error}")
    return sorted(actions)


def _limit_of(numbers: dict[str, int], state: State) -> Limit:
    colour = "wb"[state.ply % 2]
    limit = Limit.of(None, numbers.get("movetime"))
    if f"{colour}time" in numbers:
        left, increment = numbers[f"{colour}time"], numbers.get(f"{colour}inc", 0)
        moves = numbers.get("movestogo") or expected_moves_to_go(state)
        share = Limit.on_the_clock(left / 1000, increment / 1000, moves)
        limit = share if share.seconds < limit.seconds else limit
    depths = numbers.get("depth"), 2 * numbers["mate"] - 1 if "mate" in numbers else None
    depth = min(filter(None, depths), default=None)
    return limit._replace(simulations=numbers.get("nodes"), depth=depth)
