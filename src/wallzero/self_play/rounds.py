"""The kernels that run before and after the search in a round, in which each game makes a move."""

from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.jit import kernel
from wallzero._support.rng import Purpose, derive, move_key, uniform
from wallzero.game.actions import random_action
from wallzero.game.rules import is_lost, list_actions, play
from wallzero.game.state import State, make_blank, pack, unpack
from wallzero.game.symmetry import is_symmetric
from wallzero.search.kernels.numerics import ZERO
from wallzero.search.settings import GameSettings
from wallzero.self_play.plies import Plies

GAME_STRIDE = 2**20
"""Slot `s` plays the games numbered `s`, `s + GAME_STRIDE`, and so on."""
_HALF = np.float32(0.5)


class Slots(NamedTuple):
    """The game that each slot is playing."""

    game: Integers  # [slots]
    state: Integers  # [slots, 3]

    def rows(self, selection: slice | Array) -> "Slots":
        return Slots(self.game[selection], self.state[selection])


class MoveRule(NamedTuple):
    """The settings for choosing moves and ending games, in a form that a kernel can read."""

    start: State
    seed: int
    max_moves: int
    sampled_plies: int
    random_plies: int
    random_share: np.float32
    copy_share: np.float32
    staggers: bool  # each slot's first game is truncated at a ply of its own

    @classmethod
    def of(cls, settings: GameSettings, start: State, seed: int, staggers: bool) -> "MoveRule":
        plies = settings.max_moves, settings.sampled_plies, settings.random_plies
        shares = np.float32(settings.random_share), np.float32(settings.copy_share)
        return cls(start, seed, *plies, *shares, staggers)


class RoundBuffers(NamedTuple):
    requests: Array  # REQUEST [at least slots]
    results: Array  # RESULT [at least slots]
    plies: Plies  # [slots]; the games and states are given, and the rest is written
    scratch: Array  # [slots, MAX_ACTIONS]


class Moves(NamedTuple):
    """The arrays of `make_moves`, each `[slots]`."""

    before: Slots
    action: Integers
    has_ended: Array
    after: Slots  # written


@kernel
def write_requests(buffers: RoundBuffers, rule: MoveRule, first: int, stride: int) -> None:
    """Write a search request for each slot's position, and blank the spare requests."""
    for slot in range(first, len(buffers.requests), stride):
        request = buffers.requests[slot]
        if slot < len(buffers.plies.game):
            state = unpack(buffers.plies.state[slot])
            pack(state, request.state)
            request.key = move_key(rule.seed, buffers.plies.game[slot], state.ply)
        else:
            make_blank(request.state)


@kernel
def choose_moves(buffers: RoundBuffers, rule: MoveRule, first: int, stride: int) -> None:
    """Record each slot's search, the move that it is to make, and whether that ends the game."""
    plies = buffers.plies
    for slot in range(first, len(plies.game), stride):
        game, state = plies.game[slot], unpack(plies.state[slot])
        key, result = buffers.requests[slot].key, buffers.results[slot]
        explores = uniform(key, Purpose.EXPLORATION.value) < rule.random_share
        plies.is_random[slot] = state.ply < rule.random_plies and explores
        if plies.is_random[slot]:
            plies.action[slot] = random_action(state, key, buffers.scratch[slot])
        elif state.ply < rule.sampled_plies:
            plies.action[slot] = _sample(result.policy, key, result.action)
        else:
            plies.action[slot] = result.action
        simulations = 0
        # The network is not told the ply, so a search that met the move cap gives no target.
        for action in range(plies.policy.shape[1]):
            plies.policy[slot, action] = ZERO if result.met_cap else result.policy[action]
            simulations += result.visits[action]
        plies.value[slot], plies.simulations[slot] = result.value, simulations

        copy_draw = uniform(move_key(rule.seed, game, 0), Purpose.OPENING.value)
        if copy_draw < rule.copy_share and state.ply % 2 and state.walls > 0:
            is_rotated = bool(copy_draw + copy_draw < rule.copy_share)
            copy = _copying_action(state, is_rotated, buffers.scratch[slot])
            if copy >= 0:
                _play_copy(plies, slot, copy)

        state = play(state, plies.action[slot])
        plies.terminated[slot] = is_lost(state)
        plies.truncated[slot] = not is_lost(state) and state.ply >= _last_ply(game, rule)


@kernel
def make_moves(moves: Moves, rule: MoveRule, first: int, stride: int) -> None:
    """Move each slot on: to the position after its ply, or to the start of its next game."""
    before, after = moves.before, moves.after
    for slot in range(first, len(moves.action), stride):
        game, state = before.game[slot], play(unpack(before.state[slot]), moves.action[slot])
        if moves.has_ended[slot]:
            game, state = game + GAME_STRIDE, rule.start
        after.game[slot] = game
        pack(state, after.state[slot])


@kernel
def _last_ply(game: int, rule: MoveRule) -> int:
    """Return the ply at which a game is truncated. With `staggers`, first games end at random.

    Otherwise the slots would stay in step, and the learner would see one phase of the game at a
    time.
    """
    if rule.staggers and game < GAME_STRIDE:
        return 1 + derive(derive(rule.seed, Purpose.OPENING.value), game) % rule.max_moves
    return rule.max_moves


@kernel
def _play_copy(plies: Plies, slot: int, action: int) -> None:
    """Play `action`, which copies the rival's move, in place of the move that the search chose.

    It gets half of the policy target, so that later searches expect it as a reply. It is not marked
    as random, since the return should show what copying achieves.
    """
    plies.action[slot], plies.is_random[slot], total = action, False, ZERO
    for other in range(plies.policy.shape[1]):
        plies.policy[slot, other] *= _HALF
        total += plies.policy[slot, other]
    plies.policy[slot, action] += total


@kernel
def _copying_action(state: State, is_rotated: bool, actions: Array) -> int:
    """The move after which the position is symmetric, or -1 if there is none."""
    for index in range(list_actions(state, actions)):
        action = int(np.int64(actions[index]))
        if is_symmetric(play(state, action), is_rotated):
            return action
    return -1


@kernel
def _sample(policy: Floats, key: int, fallback: int) -> int:
    remaining, chosen = uniform(key, Purpose.MOVE.value), fallback
    for action in range(len(policy)):
        if min(policy[action], remaining) > ZERO:
            chosen = action
            remaining -= policy[action]
    return chosen
