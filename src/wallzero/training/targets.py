"""From the moves of games to samples: positions with the targets that a network learns."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.jit import kernel
from wallzero._support.rng import uniform
from wallzero._support.runtime import HOST, Runtime
from wallzero.game.race import is_race
from wallzero.game.rules import play
from wallzero.game.state import (
    PAWN_ACTIONS,
    SQUARE_STRIDE,
    State,
    destination,
    is_blank,
    unpack,
    wall_of,
)
from wallzero.game.symmetry import is_symmetric
from wallzero.search.kernels.numerics import ONE, ZERO, exp
from wallzero.self_play.plies import Plies, lead_after, size_of

if TYPE_CHECKING:  # Kernels are compiled again whenever a module that they import changes.
    from wallzero.training.settings import Settings

Columns = TypeVar("Columns", bound=NamedTuple)

UNKNOWN = -1
"""The value of `game` and `action` in a sample that was stored without those fields."""
FUTURE_PLANES = 6
"""The bits that record what happens later at a square: the mover's pawn arrives, the mover places
a horizontal wall, or a vertical one; then the same three for the rival."""
_PAWN_BITS, _WALL_BITS = 0b001001, 0b110110


class PackedSamples(NamedTuple):
    """Samples as the replay stores them, one row each, on any device. Values are the mover's."""

    state: Integers  # [positions, 3]
    policy: Array  # float16 [positions, actions]; zeros if there is no target
    search_value: Floats
    game_return: Floats  # the TD(lambda) return
    is_drawn: Array  # the game reached the move cap
    game: Integers
    action: Integers
    margin: Floats  # the lead in steps at the game's end, or as far as it had been played
    future: Array  # uint8 [positions, size, size], up to the same point; see `FUTURE_PLANES`

    def rows(self, selection: slice | Integers) -> "PackedSamples":
        return PackedSamples._make(column[selection] for column in self)

    def outcome_targets(self, value_lambda: float) -> Tensor:
        """Return the target chances of a win, a draw and a loss, `[positions, 3]`.

        Win minus loss is the value target. That one number does not determine the chance of a draw,
        which is set to 1 - |value| in a drawn game and to 0 otherwise.
        """
        columns = self.search_value, self.game_return, self.is_drawn
        search_value, game_return, is_drawn = map(torch.as_tensor, columns)
        value = value_lambda * game_return + (1 - value_lambda) * search_value
        draw = is_drawn * (1 - value.abs())
        return torch.stack([(1 - draw + value) / 2, draw, (1 - draw - value) / 2], dim=1)


class Shard(NamedTuple):
    """Names an iteration's stored samples. Reanalysis renames them, so older files stay valid."""

    iteration: int
    revised: int  # the iteration that last changed them


def on_host(columns: Columns) -> Columns:
    return columns._make(torch.as_tensor(column).cpu().numpy() for column in columns)


def samples_of(games: Plies, settings: "Settings") -> PackedSamples:
    """Turn the plies of finished games, given game after game, into samples."""
    return ready_samples(Plies._make(column[:, None] for column in games), settings, HOST)[0]


def ready_samples(
    log: Plies, settings: "Settings", runtime: Runtime
) -> tuple[PackedSamples, Plies]:
    """Turn the ready plies of `log`, `[rounds, slots]`, into samples.

    A ply is ready when its game has ended or `horizon` more plies have followed it; blank plies are
    skipped. Also returns the last `horizon` rounds, with the ready plies made blank.
    """
    shape = rounds, slots = log.game.shape
    size = size_of(log.policy.shape[-1])
    timeline = _Timeline(
        **{name: getattr(log, name) for name in _Timeline._fields if name in Plies._fields},
        game_return=runtime.zeros(shape, np.float32),
        margin=runtime.zeros(shape, np.float32),
        future=runtime.zeros((*shape, size, size), np.uint8),
        is_drawn=runtime.zeros(shape, bool),
        is_ready=runtime.zeros(shape, bool),
        is_kept=runtime.zeros(shape, bool),
    )
    shares = (np.float32(getattr(settings, name)) for name in _TargetRule._fields[2:])
    rule = _TargetRule(settings.horizon, settings.max_moves, *shares)
    runtime.launch(write_targets, slots, timeline, rule)
    known = timeline._asdict() | {"policy": log.policy, "search_value": log.value}
    samples = PackedSamples._make(known[name][timeline.is_kept] for name in PackedSamples._fields)
    last_rounds = slice(max(0, rounds - settings.horizon), None)
    waiting, is_waiting = log.rows(last_rounds), ~timeline.is_ready[last_rounds]
    return samples, waiting._replace(state=waiting.state * is_waiting[..., None])


class _Timeline(NamedTuple):
    """The arrays of `write_targets`, `[rounds, slots]`: columns of `Plies`, then six outputs."""

    game: Integers
    state: Integers  # [rounds, slots, 3]
    action: Integers
    is_random: Array
    terminated: Array
    truncated: Array
    value: Floats
    game_return: Floats
    margin: Floats
    future: Array  # [rounds, slots, size, size], given as zeros
    is_drawn: Array
    is_ready: Array
    is_kept: Array  # ready, and not a race that is left out


class _TargetRule(NamedTuple):
    horizon: int
    max_moves: int
    td_lambda: np.float32
    discount: np.float32
    step_value: np.float32
    race_share: np.float32
    race_lambda: np.float32


@kernel
def write_targets(plies: _Timeline, rule: _TargetRule, first: int, stride: int) -> None:
    """Work out TD(lambda) returns (Sutton, 1988) backwards along each slot's plies.

    Slots run in parallel. An unfinished game is bootstrapped from the value of its last search.
    """
    rounds, slots = plies.game.shape
    for slot in range(first, slots, stride):
        next_return, margin, has_ended, is_drawn = ZERO, ZERO, False, False
        for row in range(rounds - 1, -1, -1):
            if is_blank(plies.state[row, slot]):
                break
            state, value = unpack(plies.state[row, slot]), plies.value[row, slot]
            target = value if row == rounds - 1 else -rule.discount * next_return
            if row == rounds - 1 or plies.terminated[row, slot] or plies.truncated[row, slot]:
                margin = np.float32(lead_after(state, plies.action[row, slot]))
            else:
                margin = -margin
                _swap_sides(plies.future[row + 1, slot], plies.future[row, slot])
            _mark(state, plies.action[row, slot], plies.future[row, slot])
            if plies.terminated[row, slot]:
                target, has_ended, is_drawn = ONE, True, False
            elif plies.truncated[row, slot] and state.ply + 1 < rule.max_moves:
                target, has_ended, is_drawn = value, True, False  # cut short to stagger the slots
            elif plies.truncated[row, slot]:
                target, has_ended, is_drawn = _tanh(rule.step_value * margin), True, True
            if plies.is_random[row, slot]:
                target = value  # Play after a random move says nothing of this position.
            td_lambda, played = rule.td_lambda, plies.action[row, slot]
            if rule.race_lambda > td_lambda and (is_race(state) or _is_copied(state, played)):
                td_lambda = rule.race_lambda
            next_return = td_lambda * target + (ONE - td_lambda) * value

            is_ready = has_ended or row < rounds - rule.horizon
            # Races are the quickest to learn, and fill weak games. A game's start is kept.
            is_sampled = uniform(plies.game[row, slot], state.ply) < rule.race_share
            is_wanted = is_sampled or state.ply == 0 or not is_race(state)
            plies.game_return[row, slot], plies.is_drawn[row, slot] = target, is_drawn
            plies.margin[row, slot] = margin
            plies.is_ready[row, slot], plies.is_kept[row, slot] = is_ready, is_ready and is_wanted


@kernel
def _is_copied(state: State, action: int) -> bool:
    """Whether the position is symmetric before `action` or after it."""
    after = play(state, action)
    is_rotated = is_symmetric(state, True) or is_symmetric(after, True)
    return is_rotated or is_symmetric(state, False) or is_symmetric(after, False)


@kernel
def _swap_sides(future: Array, swapped: Array) -> None:
    """Copy `future` into the other player's view. A wall is marked at the lowest of its squares."""
    size = len(future)
    for row in range(size):
        for column in range(size):
            bits = future[size - 1 - row, column] & _PAWN_BITS
            if row < size - 1:
                bits |= future[size - 2 - row, column] & _WALL_BITS
            swapped[row, column] = (bits & 7) << 3 | bits >> 3


@kernel
def _mark(state: State, action: int, future: Array) -> None:
    if action < PAWN_ACTIONS:
        row, column = divmod(destination(state.pawn, action), SQUARE_STRIDE)
        future[row, column] |= 1
    else:
        wall = wall_of(state.size, action)
        future[wall.row, wall.column] |= 4 if wall.is_vertical else 2


@kernel
def _tanh(x: np.float32) -> np.float32:
    return ONE - (ONE + ONE) / (exp(x + x) + ONE)
