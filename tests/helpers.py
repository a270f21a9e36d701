"""Builders that several test modules share."""

import json
import random
import re
import zlib
from functools import cache

import numpy as np
from hypothesis import strategies

from wallzero.game.actions import legal_actions, state_after
from wallzero.game.records.reading import parse_game
from wallzero.game.rules import is_lost, play
from wallzero.game.state import PAWN_ACTIONS, SIZES, action_count, identity, starting_state
from wallzero.net.evaluator import Evaluations
from wallzero.net.formats.loading import load_checkpoint
from wallzero.reference.bridge import board_of
from wallzero.search.batched import begin_search, end_search, take_step
from wallzero.search.kernels.forest import steps_needed

TINY = {
    "size": 5,
    "walls": 3,
    "blocks": 1,
    "channels": 8,
    "sims": 8,
    "play_sims": 8,
    "games": 6,
    "max_moves": 30,
    "steps": 4,
    "batch_size": 16,
    "replay_size": 250,
    "race_share": 1,
    "cache_megabytes": 1,
    "rating_positions": 0,
    "teacher_games": 0,
}

boards = strategies.tuples(strategies.sampled_from(SIZES), strategies.integers(0, 10))
seeds = strategies.integers(0, 2**32)


def set_flags(**values):
    return [part for name, value in values.items() for part in ("--set", f"{name}={value}")]


def untimed(rows):
    return [{k: v for k, v in row.items() if not re.search("second|megabytes", k)} for row in rows]


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def state_from(moves, size=9, walls=10):
    start = starting_state(size, walls)
    return state_after(start, parse_game(moves, start, "test"))


def random_game(size, walls, seed, plies=80):
    """Pairs of a state and the action taken there. Pawns press on, so they meet and games end."""
    generator, state, game = random.Random(seed), starting_state(size, walls), []
    while not is_lost(state) and len(game) < plies:
        legal = legal_actions(state)
        pawn_actions = [action for action in legal if action < PAWN_ACTIONS]
        action = generator.choice(generator.choice([legal, pawn_actions, pawn_actions[:1]]))
        game.append((state, action))
        state = play(state, action)
    return game


def random_states(size, walls, seed, count):
    states = [state for game in range(4) for state, _ in random_game(size, walls, seed + game)]
    return random.Random(seed).choices(states, k=count)


def hashed_evaluator(size, sharpness=2.0):
    """A stand-in network whose answers are a pure function of the position. 0 makes all ties."""

    def evaluate(states):
        logits, values = [], []
        for words in states:
            generator = np.random.default_rng(zlib.crc32(repr(identity(words)).encode()))
            logits.append(sharpness * generator.normal(size=action_count(size)))
            values.append(np.tanh(sharpness * generator.normal() / 3))
        return Evaluations(np.array(logits, np.float32), np.array(values, np.float32))

    return evaluate


def brute_force(state, horizon):
    """The value, and the plies to the end, by iterative deepening on the reference rules."""

    @cache
    def ends_within(board, plies):
        """With an odd count, whether the mover can win in it; with an even one, must lose in it."""
        if board.outcome() is not None or plies == 0:
            return board.outcome() is not None and plies % 2 == 0
        following = (board.after(action) for action in board.actions())
        following = (
            type(each)(each.size, each.pawns, each.in_hand, each.walls, each.ply % 2)
            for each in following
        )
        return (any if plies % 2 else all)(ends_within(each, plies - 1) for each in following)

    plies = next((plies for plies in range(horizon) if ends_within(board_of(state), plies)), None)
    return (0, 1) if plies is None else (1 if plies % 2 else -1, plies)


def same_arrays(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def assert_same_run(first, second):
    for name in ("latest.safetensors", "best.safetensors"):
        ours, theirs = load_checkpoint(first / name), load_checkpoint(second / name)
        assert ours.iteration == theirs.iteration
        assert same_arrays(ours.arrays(), theirs.arrays())
    ours, theirs = (untimed(read_jsonl(each / "metrics.jsonl")) for each in (first, second))
    assert ours == theirs


def search_forest(forest, rule, evaluator, runtime):
    begin_search(forest, rule, evaluator, runtime)
    for _ in range(steps_needed(rule, len(forest.leaves) // len(forest.trees)).max()):
        take_step(forest, rule, evaluator, runtime)
    end_search(forest, rule, runtime)
