"""The search against the clock: its graph, its proofs and its threads."""

import threading
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from helpers import brute_force, hashed_evaluator, random_states, seeds, state_from
from wallzero import WallzeroError
from wallzero.arena.openings import random_openings
from wallzero.game.actions import legal_actions, name_moves, state_after
from wallzero.game.race import solve_race
from wallzero.game.rules import is_lost, play
from wallzero.game.state import action_count, identity, starting_state, unpack
from wallzero.net.cpu.integer_network import IntegerNetwork
from wallzero.net.evaluator import Evaluations
from wallzero.players.loading import load_network_player
from wallzero.search.anytime import AnytimeSearch
from wallzero.search.graph.collector import collect
from wallzero.search.graph.memory import EXPANDED, NONE, PENDING, UNPROVEN
from wallzero.search.graph.proofs import TRACK, plies_to_end
from wallzero.search.graph.selection import Tuning
from wallzero.search.limit import Limit
from wallzero.search.solver import Solver
from wallzero.search.timed import TimedSearch


def search_for(search, state, simulations):
    search.set_root(state)
    goal = search.simulations + simulations
    search.grow(lambda: search.simulations >= goal)
    return search


def constant_evaluator(size, value_of=lambda state: 0):
    def evaluate(states):
        values = np.array([value_of(unpack(words)) for words in states], np.float32)
        return Evaluations(np.zeros((len(states), action_count(size)), np.float32), values)

    return evaluate


def check_graph(graph):
    """Each position has one node, each move leads where the rules say, and no walk is left."""
    (header,) = graph.header
    nodes, seen = graph.nodes[1 : header["nodes"]], 0
    assert len(np.unique(nodes["state"], axis=0)) == len(nodes)
    assert (nodes["status"] != PENDING).all()
    assert (np.abs(nodes["value"]) <= 1).all()
    for index in np.flatnonzero(graph.nodes["status"][: header["nodes"]] == EXPANDED):
        node = graph.nodes[index]
        state, actions = unpack(node["state"]), np.flatnonzero(node["untried"]).tolist()
        edge = node["last_edge"]
        while edge:
            _, parent, child, edge, in_flight, _, action, _ = graph.edges[edge].item()
            assert (parent, in_flight) == (index, 0)
            assert child < header["nodes"]
            assert unpack(graph.nodes[child]["state"])[:-1] == play(state, action)[:-1]
            actions.append(action)
            seen += 1
        assert sorted(actions) == legal_actions(state)
    assert (seen, header["in_flight"]) == (header["edges"] - 1, 0)


@settings(max_examples=6)
@given(seeds, strategies.sampled_from([0, 2]), strategies.integers(1, 3))
def test_the_graph_stays_whole_from_move_to_move(seed, megabytes, threads):
    search = AnytimeSearch([hashed_evaluator(5)] * threads, megabytes)
    (state,) = random_states(5, 4, seed, 1)
    for _ in range(3):
        check_graph(search_for(search, state, 300).graph)
        if is_lost(state := play(state, search.line()[0])):
            break


def test_a_position_is_evaluated_once_and_kept_for_later_moves():
    seen, hashed, start = [], hashed_evaluator(5, sharpness=4), starting_state(5, 3)

    def evaluate(states):
        seen.extend((identity(words), unpack(words).ply % 2) for words in states)
        return hashed(states)

    search = search_for(AnytimeSearch([evaluate], 4), start, 1500)
    assert len(set(seen)) == len(seen)
    assert search.graph.header["edges"] > search.graph.header["nodes"]  # so it is no tree
    move = search.line()[0]
    replies = search.candidates([move])
    search.set_root(play(start, move))
    assert search.candidates() == replies != []


@settings(max_examples=10)
@given(seeds)
def test_bad_moves_count_for_less_in_a_nodes_value(seed):
    def lead_over_plain_mean(tuning):
        search = AnytimeSearch([hashed_evaluator(9)], 1, tuning=tuning)
        moves = search_for(search, state, 200).candidates()
        root = search.graph.nodes[search.graph.header[0]["root"]]
        total = tuning.estimate_weight * root["estimate"]
        total += sum(move.visits * move.value for move in moves)
        assert root["value"] <= max(root["estimate"], *(move.value for move in moves))
        return root["value"] - total / (tuning.estimate_weight + root["visits"] - 1)

    state = state_after(start := starting_state(9, 10), random_openings(start, 1, seed, 200)[0])
    for estimate_weight in (0.0, 3.0):
        plain = Tuning(selectivity=0.0, estimate_weight=estimate_weight)
        assert lead_over_plain_mean(plain) == pytest.approx(0, abs=1e-5)
    assert lead_over_plain_mean(Tuning()) > 1e-3


@pytest.mark.parametrize(
    ("name", "wide", "narrow"), [("c_base", 10.0, 1e9), ("fpu_slope", 0.0, 0.2)]
)
def test_the_tuning_sets_how_widely_a_search_looks(name, wide, narrow):
    def moves_tried(value):
        search = AnytimeSearch(
            [hashed_evaluator(9, sharpness=4)], 2, tuning=Tuning(**{name: value})
        )
        return len(search_for(search, starting_state(9, 10), 1000).candidates())

    assert moves_tried(wide) > moves_tried(narrow)


def test_a_full_graph_makes_room_and_goes_on():
    search = AnytimeSearch([constant_evaluator(9)], megabytes=0.5)
    assert sum(array.nbytes for array in search.graph) <= 2**19
    search_for(search, starting_state(9, 10), 5 * search.capacity)
    assert sum(each.visits for each in search.candidates()) >= 5 * search.capacity
    check_graph(search.graph)


def test_a_search_of_some_moves_keeps_to_them_when_it_must_begin_again(monkeypatch):
    def drop_a_full_graph(graph):  # as happens when proofs alone fill it
        if graph.header["nodes"] > len(graph.nodes) // 2:
            graph.header["root"] = NONE
            drops.append(1)
        collect(graph)

    monkeypatch.setattr("wallzero.search.anytime.collect", drop_a_full_graph)
    search, drops = AnytimeSearch([constant_evaluator(9)], megabytes=0.5), []
    search.set_root(starting_state(9, 10), [0, 2])
    search.grow(lambda: bool(drops) and search.simulations > 20)
    assert {each.action for each in search.candidates()} == {0, 2}


@pytest.fixture(scope="module")
def shipped():
    return load_network_player("default").engine


def test_the_memory_of_a_long_search_is_its_graph(shipped):
    timed = TimedSearch(shipped, megabytes=0.3)
    timed.warm_up()
    tracemalloc.start()
    line = timed.best_among(starting_state(9, 10), [0, 2], Limit(2000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert line.visits > 1000
    assert peak < 200_000
    assert timed._evaluate.evaluated < 10  # nor does it fill the other search's cache


def test_one_thread_is_deterministic(shipped):
    state = state_from("e2 e8 e3 e7 d4h")
    first, second = (
        TimedSearch(shipped, 4).best_among(state, legal_actions(state), Limit(300)) for _ in "12"
    )
    assert first == second


def test_the_integer_network_searches_as_batches_of_one_leaf_do(shipped, monkeypatch):
    def moves_found_with(evaluate):
        search = AnytimeSearch([evaluate], 1)
        search.set_root(state_from("e2 e8 e3 e7 d4h"))
        search.grow(lambda: False, most=300)
        check_graph(search.graph)
        assert search.simulations == 300
        return search.candidates()

    network = IntegerNetwork(shipped.network)
    found = moves_found_with(network)
    assert found != moves_found_with(network.__call__)
    monkeypatch.setattr("wallzero.search.anytime.MAX_BATCH_SIZE", 1)
    assert found == moves_found_with(network.__call__)


def test_a_network_that_diverges_within_a_search_is_an_error(shipped):
    network = IntegerNetwork(shipped.network)
    search = AnytimeSearch([network], 1)
    search.set_root(starting_state(9, 10))
    network.weights.outcome.bias[:] = np.nan
    with pytest.raises(WallzeroError, match="not finite"):
        search.grow(lambda: False, most=10)


def test_threads_evaluate_side_by_side():
    meeting, hashed, met = threading.Barrier(2, timeout=60), constant_evaluator(9), set()

    def evaluate(states):
        if len(states) > 1 and threading.get_ident() not in met:
            met.add(threading.get_ident())
            meeting.wait()
        return hashed(states)

    search = AnytimeSearch([evaluate] * 2, 1)
    search.set_root(starting_state(9, 10))
    search.grow(lambda: len(met) == 2)
    check_graph(search.graph)
    assert len(met) == 2


@pytest.mark.parametrize("megabytes", [0, 16])
def test_threads_that_share_a_graph_keep_it_whole_and_keep_to_the_budget(megabytes):
    def read_meanwhile():
        assert search.line()
        assert sum(each.visits for each in search.candidates()) > 0
        return False

    network = load_network_player("default:1").engine.network  # It is quick, so threads often meet.
    search = AnytimeSearch([IntegerNetwork(network) for _ in range(4)], megabytes)
    search.set_root(state_from("e2 e8 e3 e7 d4h"))
    for most in (1, 2, 3, 50, 10_000):
        search.grow(read_meanwhile, most)
        assert search.simulations == most
    check_graph(search.graph)


def test_the_solvers_turn_stays_short_however_far_other_threads_get(shipped, monkeypatch):
    def let_the_helper_run(_, simulations):
        while timed._anytime.simulations < min(simulations + 500, 2000):
            time.sleep(0.001)
        return True

    monkeypatch.setattr("wallzero.search.timed.available_cores", lambda: 2)
    monkeypatch.setattr(Solver, "is_in_reach", let_the_helper_run)
    monkeypatch.setattr(Solver, "work", lambda _, positions: turns.append(positions))
    timed, turns = TimedSearch(shipped, 8, threads=2), []
    timed.anytime_search(starting_state(9, 10), Limit(2000))
    assert max(turns) == 1024


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_on_any_thread_is_raised_and_leaves_the_search_usable(failing):
    works, failures = constant_evaluator(9), [WallzeroError("broken")]

    def fails_once(states):
        if len(states) > 1 and failures:
            raise failures.pop()
        return works(states)

    search = AnytimeSearch([works, fails_once][:: 1 if failing else -1], 1)
    search.set_root(starting_state(9, 10))
    with pytest.raises(WallzeroError, match="broken"):
        search.grow(lambda: False)
    check_graph(search_for(search, starting_state(9, 10), 50).graph)


@pytest.mark.parametrize("threads", [0, 65])
def test_a_bad_number_of_threads_is_refused(shipped, threads):
    with pytest.raises(WallzeroError, match="threads must be 1 to 64"):
        TimedSearch(shipped, threads=threads)


@given(strategies.sampled_from([(5, 3), (7, 8), (9, 4), (9, 10)]), seeds)
def test_a_proven_run_wins_the_solved_race_in_time(board, seed):
    track = np.zeros(1, TRACK)[0]
    for state in random_states(*board, seed, 10):
        race = state._replace(walls=0, rival_walls=0)
        if (plies := plies_to_end(race, track, True)) != UNPROVEN:
            value, line = solve_race(race)
            assert value == (1 if plies % 2 else -1)
            assert len(line) <= plies


@pytest.mark.parametrize(
    ("moves", "walls", "plies"),
    [
        ("", (0, 0), UNPROVEN),  # The first player is ahead, but will be jumped.
        ("e2 d9 e3 c9", (0, 0), 11),
        ("e2 d9 e3 c9", (5, 0), 11),
        ("e2 d9 e3 c9", (0, 1), UNPROVEN),
        ("e2 d9 e3 c9 e4", (0, 5), 10),
        ("e2 d9 e3 c9 e4", (1, 5), UNPROVEN),
    ],
)
def test_a_run_is_proven_only_against_an_empty_hand(moves, walls, plies):
    state = state_from(moves)._replace(walls=walls[0], rival_walls=walls[1])
    assert plies_to_end(state, np.zeros(1, TRACK)[0], True) == plies


def test_small_games_are_solved_as_by_brute_force():
    proven = []
    for seed in range(20):
        (state,) = random_states(3, 2, seed, 1)
        search = search_for(AnytimeSearch([constant_evaluator(3)], 1), state, 2000)
        if search.is_proven:
            line = search.line()
            proven.append(search.candidates()[0].value)
            assert proven[-1] == brute_force(state, horizon=30)[0] == (1 if len(line) % 2 else -1)
            assert is_lost(state_after(state, line))
    assert min(proven.count(1), proven.count(-1)) >= 3


@settings(max_examples=15)
@given(seeds)
def test_a_proven_win_is_brought_home_against_any_defence(seed):
    random, search = np.random.default_rng(seed), AnytimeSearch([hashed_evaluator(7)], 1)
    state = state_from("d2 c7 d3 b7", 7, 5)._replace(rival_walls=0)
    for _ in range(4):  # its steps to the goal
        assert search_for(search, state, 1).is_proven
        if not is_lost(state := play(state, search.line()[0])):
            state = play(state, int(random.choice(legal_actions(state))))
    assert is_lost(state)


def test_the_only_defence_is_found_by_a_network_that_knows_nothing():
    state = state_from("c2 b5 c3 a5 c4", 5, 1)
    search = search_for(AnytimeSearch([constant_evaluator(5)], 1), state, 200)
    assert name_moves(search.line()[:1], state)[0] in ("b4h", "c4h")


def test_going_round_in_a_circle_is_a_draw():
    """The network favours the first player, and punishes anything but a step aside and back."""
    start = starting_state(9, 10)

    def value_of(state):
        is_shuffling = state.rival in (start.rival, start.rival + 1) and state.rival_walls == 10
        return 1 if not is_shuffling else -0.8 if state.ply % 2 else 0.8

    def evaluate(states):
        results = constant_evaluator(9, value_of)(states)
        for logits, words in zip(results.logits, states, strict=True):
            logits[2 if unpack(words).pawn == start.pawn else 3] = 30
        return results

    search = search_for(AnytimeSearch([evaluate], 1), start, 300)
    assert name_moves(search.line(), start) == ["f1", "f9", "e1", "e9"]
    assert abs(search.candidates()[0].value) < 0.2


@pytest.mark.parametrize(("move_cap", "value"), [(14, 0), (15, 1)])
def test_a_win_counts_only_within_the_move_cap(move_cap, value):
    state = state_from("e2 d9 e3 c9")._replace(walls=0, rival_walls=0)
    search = search_for(AnytimeSearch([constant_evaluator(9)], 1, move_cap), state, 300)
    assert (search.is_proven, search.candidates()[0].value) == (bool(value), value)


def test_a_proof_is_reported_with_its_whole_line(shipped):
    state = state_from("e2 d9 e3 c9")._replace(rival_walls=0)
    info = TimedSearch(shipped, 1).think(state, Limit(seconds=60))
    assert (info.plies, info.value, len(info.line)) == (11, 1, 11)
    assert is_lost(state_after(state, info.line))
    unsolved = replace(shipped, settings=shipped.settings.model_copy(update={"solve_races": False}))
    assert TimedSearch(unsolved, 1).think(state, Limit(seconds=0)).proof is None


def test_the_candidates_along_a_line_lead_with_its_moves(shipped):
    timed, start = TimedSearch(shipped, 4), starting_state(9, 10)
    line = timed.think(start, Limit(depth=6)).line
    assert [candidates[0].action for _, candidates in timed.along(start, line)] == line
    assert len(line) >= 6
