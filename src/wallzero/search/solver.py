"""An exact solver: who wins a position and in how many plies, found without a network.

It asks whether one side, the attacker, can win within a limit of plies, and raises the limit until
the answer for either side is yes. So the first win that it finds is the shortest, against the
longest defence. Each question is a null-window alpha-beta search, which returns a bound on the
plies that the attacker needs, and a transposition table keeps those bounds (Plaat et al., 1996).
A bound does not depend on the path to a position, so repetitions need no care.

In the kernels, a state's `ply` is the limit. It is odd if the mover is the attacker.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from wallzero._support.arrays import Array, Integers, Struct
from wallzero._support.jit import kernel
from wallzero.game.bitboard import count_bits, distance, passages_of, path_lengths, whole_row
from wallzero.game.rules import NO_MOVE_CAP, flipped, is_lost, list_actions, play
from wallzero.game.state import (
    MAX_ACTIONS,
    PACKED_WORDS,
    PAWN_ACTIONS,
    State,
    hash_of,
    pack,
    unpack,
    with_ply,
)
from wallzero.game.walls import free_slots
from wallzero.search.graph.memory import UNPROVEN
from wallzero.search.graph.proofs import TRACK, plies_to_end

POSITIONS_A_SIMULATION = 32  # what the solver may look at under a limit of simulations

_MOST_PLIES = 200
_ARRANGEMENTS_A_SIMULATION = 100  # see `is_in_reach`
_NEVER = 255  # as a number of plies
_REFUTED_BEFORE = 32  # in move ordering: the weight of having held out against the last limit

_Int64: TypeAlias = Annotated[int, np.int64]


class Proof(NamedTuple):
    """A forced end of the game."""

    line: list[int]  # the best move, then as much of best play as is known
    plies: int  # at most so many to the end: odd if the mover wins
    is_exact: bool  # `plies` is the shortest win against the longest defence

    @property
    def value(self) -> int:
        return 1 if self.plies % 2 else -1


class _Entry(Struct):
    key: Annotated[Integers, np.int64, PACKED_WORDS]  # the whole position, so no collisions
    lower: Annotated[int, np.uint8]  # The attacker needs at least so many plies,
    upper: Annotated[int, np.uint8]  # and at most so many.
    work: Annotated[int, np.float32]  # the positions searched; the cheaper entry is replaced


class _Frame(Struct):
    """A position on the path that is being searched."""

    state: Annotated[Integers, np.int64, PACKED_WORDS]
    began: _Int64  # the count of positions when it was opened
    best: _Int64  # of the bounds after its moves: the attacker's least, or the defender's greatest
    best_action: _Int64
    action: _Int64  # that is being searched
    waiting: _Int64  # how many `actions` are still to be searched
    actions: Annotated[Array, np.int64, MAX_ACTIONS]
    ranks: Annotated[Array, np.int64, MAX_ACTIONS]  # The highest is searched first.


class _Progress(Struct):
    depth: _Int64  # of the frame that is being searched
    positions: _Int64
    key: Annotated[Integers, np.int64, PACKED_WORDS]  # scratch


class _Memory(NamedTuple):
    progress: Array  # _Progress [1]
    frames: Array  # A stack in place of recursion, so that a search can pause.
    table: Array  # _Entry; a position may go in either of two neighbouring entries
    track: Array  # TRACK [1]


_PROGRESS, _FRAME, _ENTRY = _Progress.dtype(), _Frame.dtype(), _Entry.dtype()


class Solver:
    """Solves one position at a time, a little at each call of `work`. It is deterministic."""

    def __init__(self, megabytes: float, move_cap: int = NO_MOVE_CAP) -> None:
        self._entries = max(2, int(megabytes * 2**20) // _ENTRY.itemsize)
        self._move_cap = move_cap
        self.forget()

    def forget(self) -> None:
        self._memory = _Memory(
            progress=np.zeros(1, _PROGRESS),
            frames=np.zeros(_MOST_PLIES + 1, _FRAME),
            table=np.zeros(self._entries, _ENTRY),
            track=np.zeros(1, TRACK),
        )
        self._steps: Iterator[None] = iter(())
        self._allowed = self._arrangements = 0
        self.proof: Proof | None = None
        self.is_finished = True

    @property
    def positions(self) -> int:
        """The number of positions searched since `set_root`."""
        return int(self._memory.progress[0]["positions"])

    def set_root(self, state: State, actions: Sequence[int] | None = None) -> None:
        """Start on an unfinished `state`. Given `actions`, its mover may play only those."""
        self._memory.progress["positions"] = self._allowed = 0
        self._steps, self.proof, self.is_finished = self._solve(state, actions), None, False
        self._arrangements = _arrangements(state)
        self.work(0)

    def is_in_reach(self, simulations: int) -> bool:
        """Whether the root looks simple enough to solve beside a search of `simulations`."""
        return self._arrangements <= _ARRANGEMENTS_A_SIMULATION * simulations

    def work(self, positions: int) -> None:
        """Search about `positions` more positions. Once `is_finished`, `proof` is exact or None."""
        self._allowed += positions
        next(self._steps, None)

    def _solve(self, state: State, actions: Sequence[int] | None) -> Iterator[None]:
        most = min(_MOST_PLIES, self._move_cap - state.ply)
        known = min(_bounds(self._memory, state._replace(ply=most - side))[1] for side in (0, 1))
        if 0 < known <= most and not actions:  # Keep a win that an earlier search has proven.
            _, action = yield from self._ask(state, known)
            self.proof = Proof([action], known, is_exact=False)

        needed = [2, 1]  # the plies that the rival needs at least, and the mover
        while (limit := min(needed)) <= most:
            bound, _ = yield from self._ask(state, limit, actions)
            if bound <= limit:
                yield from self._extract_line(state, limit, actions)
                break
            needed[limit % 2] = bound
        self.is_finished = True

    def _extract_line(
        self, state: State, plies: int, actions: Sequence[int] | None
    ) -> Iterator[None]:
        """Build `proof` move by move, for a position that ends in exactly `plies`."""
        line: list[int] = []
        for left in range(plies, 0, -1):
            # The loser's best move is one that refutes a quicker win.
            _, action = yield from self._ask(state, left if left % 2 else left - 2, actions)
            line, state, actions = [*line, action], play(state, action), None
            self.proof = Proof(line, plies, is_exact=True)

    def _ask(
        self, state: State, limit: int, actions: Sequence[int] | None = None
    ) -> Generator[None, None, tuple[int, int]]:
        """Search whether the attacker wins within `limit` plies, yielding whenever it must pause.

        Returns a bound on the plies, which is at most `limit` if it does, and the best move.
        """
        _begin(self._memory, state._replace(ply=limit), np.array(sorted(actions or ()), np.int64))
        while not _search(self._memory, self._allowed):
            yield
        root = self._memory.frames[0]
        return int(root["best"]) + 1, int(root["best_action"])


def prove(state: State, simulations: int) -> Proof | None:
    """Run a new solver on `state` for about as long as `simulations` simulations would take."""
    positions = POSITIONS_A_SIMULATION * simulations
    solver = Solver(megabytes=positions / 100_000)
    solver.set_root(state)
    if solver.proof or solver.is_in_reach(simulations):
        solver.work(positions)
    return solver.proof


def _arrangements(state: State) -> int:
    """Estimate a proof's size as the number of ways to add walls before a pawn can finish."""
    slots = sum(count_bits(each) for each in free_slots(state))
    plies = 2 * min(path_lengths(state, passages_of(state))) - 2
    return math.comb(slots, min(state.walls + state.rival_walls, plies, slots // 2))


@kernel
def _look_up(memory: _Memory, state: State) -> tuple[int, bool]:
    """Find a position in the table. Returns its index and True, or an index to reuse and False."""
    key, table = memory.progress[0].key, memory.table
    pack(with_ply(state, state.ply % 2), key)
    first = hash_of(key[0], key[1], key[2]) % (len(table) // 2) * 2
    for index in (first, first + 1):
        known = table[index].key
        if known[2] == key[2] and known[0] == key[0] and known[1] == key[1]:
            return index, True
    return first + (table[first + 1].work < table[first].work), False


@kernel
def _store(memory: _Memory, state: State, bound: int, work: int) -> None:
    index, is_known = _look_up(memory, state)
    entry = memory.table[index]
    if not is_known:
        pack(with_ply(state, state.ply % 2), entry.key)
        entry.lower, entry.upper, entry.work = 0, _NEVER, 0
    entry.work += work
    if bound <= state.ply:
        entry.upper = min(entry.upper, bound)
    else:
        entry.lower = max(entry.lower, bound)


@kernel
def _fewest_plies(board: State, moves_first: bool) -> tuple[int, int]:
    """The plies that the `board`'s mover needs at least to win, and the lead that it has in steps.

    Walls only lengthen a path, but a jump shortens it by a step. Let the defender only ever step,
    and after being jumped step to where the attacker came from. The attacker must then waste more
    than a move to meet it again, so all jumps together save at most one move. They save none if the
    defender stays further from the attacker's goal than the attacker is.
    """
    passages, goal = passages_of(board), whole_row(board.size - 1, board.size)
    steps = distance(board.pawn, goal, passages)
    has_passed = distance(board.rival, goal, passages) >= steps + 2 - moves_first
    moves = steps if has_passed else max(1, steps - 1)
    lead = distance(board.rival, whole_row(0, board.size), passages) - steps
    return 2 * moves - moves_first, lead


@kernel
def _bounds(memory: _Memory, state: State) -> tuple[int, int, int]:
    """Lower and upper bounds on the plies that the attacker needs, and a move-ordering score."""
    is_attacking = state.ply % 2 == 1
    if is_lost(state):
        return (_NEVER, _NEVER, 0) if is_attacking else (0, 0, 0)
    board = state if is_attacking else flipped(state)
    lower, lead = _fewest_plies(board, is_attacking)
    upper, (index, is_known) = _NEVER, _look_up(memory, state)
    if is_known:
        lower, upper = max(lower, memory.table[index].lower), memory.table[index].upper
    if lower <= state.ply < upper:
        plies = plies_to_end(state, memory.track[0], True)
        if plies != UNPROVEN:
            wins = plies % 2 == is_attacking
            lower, upper = (lower, min(upper, plies)) if wins else (_NEVER, _NEVER)
    return lower, upper, 2 * lead + board.walls - board.rival_walls


@kernel
def _update_best(frame: _Frame, action: int, bound: int) -> None:
    """Update a frame with the bound after one of its moves, and cut off if that decides it."""
    limit = unpack(frame.state).ply
    if bound < frame.best if limit % 2 else bound > frame.best:
        frame.best, frame.best_action = bound, action
    if bound < limit if limit % 2 else bound >= limit:  # No other move can change the answer.
        frame.waiting = 0


@kernel
def _push_frame(memory: _Memory, state: State, count: int) -> None:
    """Open a frame with its first `count` actions, and queue those that `_bounds` cannot decide."""
    progress, limit = memory.progress[0], state.ply
    frame, is_attacking = memory.frames[progress.depth], limit % 2 == 1
    pack(state, frame.state)
    frame.began, frame.best = progress.positions, _NEVER if is_attacking else -1
    frame.waiting, kept = count, 0
    after_a_wall = _fewest_plies(state, False)[0] if is_attacking and state.walls else 0
    for action in frame.actions[:count]:
        if is_attacking and action >= PAWN_ACTIONS and after_a_wall >= limit:
            _update_best(frame, action, after_a_wall)
            break
        progress.positions += 1
        lower, upper, standing = _bounds(memory, with_ply(play(state, action), limit - 1))
        if lower >= limit or upper < limit:
            _update_best(frame, action, lower if lower >= limit else upper)
            if not frame.waiting:
                return
        else:
            rank = standing - _REFUTED_BEFORE * (lower == limit - 1)
            frame.actions[kept], frame.ranks[kept] = action, rank if is_attacking else -rank
            kept += 1
    frame.waiting = kept


@kernel
def _begin(memory: _Memory, state: State, actions: Array) -> None:
    """Open the root, with all its moves if there are no `actions`."""
    memory.progress[0].depth, frame = 0, memory.frames[0]
    for index, action in enumerate(actions):
        frame.actions[index] = action
    _push_frame(memory, state, len(actions) or list_actions(state, frame.actions))


@kernel
def _next_action(frame: _Frame) -> int:
    best = 0
    for index in range(1, frame.waiting):
        if frame.ranks[index] > frame.ranks[best]:
            best = index
    frame.waiting -= 1
    frame.action, last = frame.actions[best], frame.waiting
    frame.actions[best], frame.ranks[best] = frame.actions[last], frame.ranks[last]
    return int(frame.action)


@kernel
def _search(memory: _Memory, positions: int) -> bool:
    """Search until the count reaches `positions`, and return whether the root is decided."""
    progress = memory.progress[0]
    while progress.depth or memory.frames[0].waiting:
        if progress.positions >= positions:
            return False
        frame = memory.frames[progress.depth]
        state = unpack(frame.state)
        if frame.waiting:
            child = with_ply(play(state, _next_action(frame)), state.ply - 1)
            progress.depth += 1
            _push_frame(memory, child, list_actions(child, memory.frames[progress.depth].actions))
        else:
            bound = min(frame.best + 1, _NEVER)
            _store(memory, state, bound, progress.positions - frame.began)
            progress.depth -= 1
            parent = memory.frames[progress.depth]
            _update_best(parent, parent.action, bound)
    return True
