from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from helpers import TINY, random_game, seeds
from wallzero._support.runtime import HOST
from wallzero.game.encoding import encode_all
from wallzero.game.position import Position, position_after
from wallzero.game.race import is_race
from wallzero.game.state import plies_of, starting_state, unpack
from wallzero.net.formats.loading import load_checkpoint
from wallzero.net.modules import Prediction
from wallzero.search.engine import Engine
from wallzero.self_play.games import SelfPlay, self_play
from wallzero.self_play.plies import plies_of_games
from wallzero.training.losses import losses_of
from wallzero.training.presets import resolve_settings
from wallzero.training.reanalysis import Revisions
from wallzero.training.replay import Batch, Replay
from wallzero.training.settings import Settings
from wallzero.training.targets import Shard, samples_of
from wallzero.workers.local import InlineWorker

START = starting_state(5, 3)
BARE_RESULTS = Settings(td_lambda=1, discount=1, max_moves=4)
WON_BY_FIRST, CAPPED = (0, 3, 0, 3, 0, 2, 0), (2, 2, 3, 3)


def test_returns_alternate_and_a_capped_game_is_a_draw():
    samples = samples_of(plies_of_games([WON_BY_FIRST, CAPPED], START), BARE_RESULTS)
    win, draw, loss = np.eye(3).tolist()
    assert samples.outcome_targets(1).tolist() == [win, loss] * 3 + [win] + [draw] * 4


def test_the_margin_is_the_movers_lead_when_the_game_ends():
    samples = samples_of(plies_of_games([WON_BY_FIRST, (0, 3, 0, 2)], START), BARE_RESULTS)
    assert samples.margin.tolist() == [4, -4] * 3 + [4] + [2, -2] * 2


def test_a_capped_game_can_favour_the_player_who_is_nearer():
    plies = plies_of_games([(0, 3, 0, 2)], START)  # The first player steps up twice.
    samples = samples_of(plies, BARE_RESULTS.model_copy(update={"step_value": 0.25}))
    assert samples.game_return == pytest.approx(np.tanh(0.5) * np.array([1, -1, 1, -1]))


def test_returns_mix_in_search_values_and_stop_at_a_random_move():
    plies = plies_of_games([WON_BY_FIRST], START)
    plies.value[:] = [0.1, 0.2, 0.3, 0.4, 0.5, -0.6, 0.8]
    plies.is_random[4] = True
    samples = samples_of(plies, Settings(td_lambda=0.5, discount=0.9))
    assert samples.game_return[3:] == pytest.approx([-0.9 * 0.5, 0.5, -0.9 * (0.5 + 0.4), 1])
    assert samples.outcome_targets(0.25)[-1].tolist() == pytest.approx([0.925, 0, 0.075])


@pytest.mark.parametrize(
    ("walls", "moves", "mixed"),
    [
        (0, "c2 b5 c3 a5 c4 a4 c5", 0),  # a race throughout
        (2, "b1 d5 a1h d4h c1 c5", 0),  # copied with a half turn
        (2, "b1 b5 a1h a4h c1 c5", 0),  # copied from top to bottom
        (2, "b1 d5 a1h d3h c1 c5", 3),  # d3h breaks the symmetry
    ],
)
def test_race_lambda_passes_results_back_through_races_and_copied_play(walls, moves, mixed):
    position, actions = Position(size=5, walls=walls), []
    for move in moves.split():
        actions.append(position.action(move))
        position = position.play(move)
    plies = plies_of_games([actions], starting_state(5, walls))
    plies.value[:], plies.terminated[-1], plies.truncated[-1] = 0, True, False
    samples = samples_of(plies, Settings(td_lambda=0.5, race_lambda=1, discount=1))
    assert abs(samples.game_return[0]) == 0.5**mixed


def test_only_races_are_thinned():
    games = [tuple(action for _, action in random_game(5, 1, seed)) for seed in range(200)]
    plies = plies_of_games(games, starting_state(5, 1))
    kept = samples_of(plies, Settings(race_share=0.25)).state
    before, after = (
        Counter(is_race(unpack(words)) for words in each) for each in (plies.state, kept)
    )
    assert after[False] == before[False]
    assert after[True] / before[True] == pytest.approx(0.25, abs=0.04)


def shard_of(number, seed, plies):
    game = tuple(action for _, action in random_game(5, 3, seed, plies))
    return Shard(number, number), samples_of(plies_of_games([game], START), BARE_RESULTS)


@given(
    seeds,
    strategies.integers(1, 60),
    strategies.lists(strategies.integers(1, 30), min_size=1, max_size=6),
)
def test_the_replay_holds_the_newest_positions_and_rebuilds_alike(seed, size, lengths):
    settings = Settings.checked(TINY | {"replay_size": size, "mirror": False})
    shards = [shard_of(number, seed + number, length) for number, length in enumerate(lengths)]
    replay = Replay(settings, HOST, shards)
    newest = np.concatenate([samples.state for _, samples in shards])[::-1][:size]
    ages = np.arange(len(replay))
    assert np.array_equal(replay.samples(ages).state, newest)
    replay.choose(some := np.resize(ages[::-3], settings.batch_size))
    assert np.array_equal(replay.batch().planes, encode_all(newest[some], settings.planes_shape))
    assert sum(list(replay.shards.values())[1:]) < size

    chosen, files = ages[seed % 3 :: 7], dict(shards)
    policy, value = np.ones((len(chosen), settings.actions), np.float16), chosen.astype(np.float32)
    changed = replay.revise(Revisions(chosen, None, None, policy, value), iteration=9)
    owners = np.concatenate([[name.iteration] * len(each.state) for name, each in shards])[::-1]
    assert changed.keys() == {(number, 9) for number in owners[chosen]}
    assert np.array_equal(replay.samples(chosen).search_value, value)
    rebuilt = Replay(settings, HOST, [(name, (files | changed)[name]) for name in replay.shards])
    for each in (replay, rebuilt):
        each.choose(each.draw_ages(np.random.default_rng(1)))
    batches = replay.batch(), rebuilt.batch()
    assert all(np.array_equal(*columns) for columns in zip(*batches, strict=True))


def test_a_share_of_each_batch_is_recent_and_mirrored_targets_stay_legal():
    settings = Settings.checked(TINY | {"recent_share": 0.5, "batch_size": 4000})
    replay = Replay(settings, HOST, [*(shard_of(k, k, 30) for k in range(5)), shard_of(5, 5, 1)])
    replay.choose(ages := replay.draw_ages(np.random.default_rng(0)))
    assert (ages == 0).mean() == pytest.approx(0.5 + 0.5 / len(replay), abs=0.01)
    batch = replay.batch()
    assert batch.is_legal[batch.policy > 0].all()
    plain = encode_all(replay.samples(ages).state, settings.planes_shape)
    assert np.array_equal(batch.planes[1::2], plain[1::2])
    assert not np.array_equal(batch.planes[::2], plain[::2])


def test_searches_that_met_the_move_cap_give_no_policy_target(tiny_checkpoint):
    def policies(cap):
        settings = Settings.checked(TINY | {"max_moves": cap, "sims": 8, "considered": 2})
        engine = Engine(load_checkpoint(tiny_checkpoint).network, settings)
        plies = self_play(SelfPlay(engine, range(20), 0), InlineWorker()).plies
        return plies.policy[plies_of(plies.state) < 6].reshape(20, 6, -1)

    capped, free = policies(6), policies(60)
    assert free.any(axis=2).all()
    assert not capped[:, -2:].any()
    has_target = capped.any(axis=2).cumprod(axis=1).astype(bool)
    assert has_target.any()
    assert np.array_equal(capped[has_target], free[has_target])


def test_rows_without_a_policy_target_count_for_the_value_alone():
    logits, outcomes = (torch.randn(4, width, generator=torch.manual_seed(0)) for width in (5, 3))
    policy = torch.eye(4, 5) * torch.tensor([[1], [0], [1], [0]])
    batch = Batch(*[None] * len(Batch._fields))._replace(
        is_legal=torch.ones(4, 5, dtype=bool), policy=policy, outcome=torch.eye(3)[[0, 1, 2, 0]]
    )
    found = losses_of(Prediction(logits, None, outcomes), batch)
    cross_entropy = torch.nn.functional.cross_entropy
    assert found[0] == pytest.approx(cross_entropy(logits[::2], torch.tensor([0, 2])))
    assert found[1] == pytest.approx(cross_entropy(outcomes, torch.tensor([0, 1, 2, 0])))
    assert losses_of(Prediction(logits, None, outcomes), batch._replace(policy=0 * policy))[0] == 0


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 0.5 * 1 + 0.5 * -0.6),
        ({"reanalysis_weight": 0.25, "value_lambda": 0.5}, 0.5 * (0.75 - 0.25 * 0.6) + 0.5 * -0.6),
        ({"network": "classic", "value_lambda": 0.7}, 0.7 * 1 + 0.3 * -0.6),  # as the original
    ],
)
def test_reanalysis_moves_the_value_target(changes, expected):
    settings = resolve_settings(TINY | {"preset": "cpu", "mirror": False} | changes, {})
    before = samples_of(plies_of_games([WON_BY_FIRST], START), BARE_RESULTS)
    replay = Replay(settings, HOST, [(Shard(1, 1), before)])
    found = Revisions(np.array([0]), None, None, before.policy[-1:], np.float32([-0.6]))
    changed = replay.revise(found, iteration=2)
    for each in (replay, Replay(settings, HOST, changed.items())):
        each.choose(np.arange(settings.batch_size) % 2)
        win, _, loss = each.batch().outcome[:2].T
        assert (win - loss).tolist() == pytest.approx([expected, -1])
    assert before.game_return[-1] == 1


@given(seeds, strategies.sampled_from([3, 5, 9]))
def test_the_future_marks_every_later_move_where_the_mover_sees_it(seed, size):
    game = random_game(size, 3, seed, plies=30)
    start, actions = game[0][0], tuple(action for _, action in game)
    settings = Settings.checked(TINY | {"size": size, "batch_size": 2 * len(game)})
    samples = samples_of(plies_of_games([actions, actions], start), settings)
    replay = Replay(settings, HOST, [(Shard(1, 1), samples)])
    replay.choose(np.arange(len(game))[::-1].repeat(2) + len(game))  # each one mirrored, then not
    names = position_after(start, actions).moves
    for index, found in enumerate(replay.batch().future.numpy()):
        (ply, is_plain), expected = divmod(index, 2), np.zeros_like(found)
        for later, name in enumerate(names[ply:]):
            kind, row, column = " hv".index(name[2:] or " "), int(name[1]) - 1, ord(name[0]) - 97
            last = size - 1 - bool(kind)
            row, column = last - row if ply % 2 else row, column if is_plain else last - column
            expected[row, column, 3 * (later % 2) + kind] = 1
        assert np.array_equal(found, expected)
