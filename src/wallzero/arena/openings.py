"""Seeded random openings, which keep a match of deterministic players from repeating itself."""

from collections.abc import Iterator
from itertools import count, cycle, islice

from wallzero._support.rng import Purpose, subkey
from wallzero.game.actions import Game, legal_actions
from wallzero.game.rules import is_lost, play
from wallzero.game.state import PAWN_ACTIONS, State, pack_all

LONGEST = 8
_MOST_REPEATS = 30  # repeats in a row before openings get longer


def random_openings(start: State, wanted: int, seed: int, move_cap: int) -> list[Game]:
    return list(islice(endless_openings(start, seed, move_cap), wanted))


def endless_openings(start: State, seed: int, move_cap: int) -> Iterator[Game]:
    """Yield short random openings, which repeat only when no new ones can be found."""
    found: dict[bytes, bytes] = {}  # by the position reached; packed, as there may be a million
    plies, failures = 2 if start.size < 7 else 4, 0
    for attempt in count():
        if plies > min(LONGEST, move_cap - 1):
            break
        state, opening = _random_line(start, plies, subkey(seed, Purpose.OPENING, attempt))
        if is_lost(state) or (position := pack_all([state]).tobytes()) in found:
            failures += 1
        else:
            found[position], failures = bytes(opening), 0
            yield opening
        if failures == _MOST_REPEATS:
            plies, failures = plies + 2, 0
    yield from map(tuple, cycle(found.values() or [b""]))


def _random_line(state: State, plies: int, key: int) -> tuple[State, Game]:
    """Play random plies. Half are pawn moves, since a uniform choice would be nearly all walls."""
    line: list[int] = []
    while len(line) < plies and not is_lost(state):
        legal, (pick, wants_wall) = legal_actions(state), divmod(subkey(key, len(line)), 2)
        choices = [action for action in legal if (action >= PAWN_ACTIONS) == wants_wall] or legal
        line.append(choices[pick % len(choices)])
        state = play(state, line[-1])
    return state, tuple(line)
