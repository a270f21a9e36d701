import json
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy import stats

from helpers import boards, hashed_evaluator, random_states, search_forest, seeds, state_from
from wallzero._support.runtime import Host
from wallzero.bench.stages import _Bitboard
from wallzero.game.actions import legal_actions
from wallzero.game.notation import move_of
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.game.state import action_count, pack_all
from wallzero.net.cache import CachedEvaluator
from wallzero.reference.bridge import ReferenceSearcher
from wallzero.reference.search import Evaluation
from wallzero.reference.search import search as reference_search
from wallzero.search.cpu import CpuSearcher
from wallzero.search.kernels.forest import NO_NOISE, new_forest, nodes_per_tree, requests_for
from wallzero.search.kernels.noise import root_noise
from wallzero.search.rule import rule_of
from wallzero.search.schedule import classic_sweeps, gumbel_sweeps
from wallzero.search.settings import SearchSettings

KINDS = ["gumbel", "classic", "puct"]
ONE_LEGAL_MOVE = state_from("a1v b1v", size=3, walls=1)
WIN_IN_ONE = state_from("c2 b5 c3 a5 c4 b5", size=5, walls=3)


@pytest.fixture(scope="module")
def vectors(data):
    return json.loads((data / "vectors" / "gumbel_vectors.json").read_text())


def rule_for(kind, sims, move_cap=NO_MOVE_CAP, considered=16):
    return rule_of(SearchSettings(search=kind, sims=sims, considered=considered), move_cap)


def fast_results(requests, size, rule, lanes=16, sharpness=2.0):
    evaluator = CachedEvaluator(hashed_evaluator(size, sharpness), action_count(size), 1)
    return CpuSearcher(evaluator, rule, lanes).search(requests)


def reference_results(requests, size, rule, sharpness=2.0):
    network = hashed_evaluator(size, sharpness)

    def evaluate(leaves):
        return network(pack_all(leaf.state for leaf in leaves))

    return ReferenceSearcher(evaluate, rule, _Bitboard).search(requests)


def test_the_schedule_is_that_of_mctx(vectors):
    for case in vectors["schedules"]:
        sweeps = gumbel_sweeps(case["m"], case["n"])
        assert np.repeat(range(len(sweeps)), sweeps).tolist() == case["considered_visits"]


def test_the_classic_schedule_overshoots_as_the_original_does():
    assert classic_sweeps(16, 120) == [16] + [8] * 3 + [4] * 7 + [2] * 15 + [1] * 30
    assert classic_sweeps(16, 8) == [16, 8, 4, 2, 2, 1, 1, 1, 1]


@dataclass
class GraphNode:
    """A position of one of the vectors' made-up games."""

    nodes: list
    index: int = 0

    def outcome(self):
        return self.nodes[self.index]["terminal"]

    def actions(self):
        return np.flatnonzero(self.nodes[self.index]["legal"]).tolist()

    def after(self, action):
        return GraphNode(self.nodes, self.nodes[self.index]["children"][action])

    def evaluation(self):
        node = self.nodes[self.index]
        return Evaluation(np.float32(node["logits"]), np.float32(node["value"]))


def run_reference(position, rule, noise):
    searching = reference_search(position, rule, noise.__getitem__)
    leaf = next(searching)
    while True:
        try:
            leaf = searching.send(leaf.evaluation())
        except StopIteration as finished:
            return finished.value


def test_the_reference_matches_mctx(vectors):
    cases = [case for case in vectors["cases"] if case["frozen_sweeps_agree"]]
    assert len(cases) == 68
    for case in cases:
        considered = case["max_num_considered_actions"]
        rule = rule_for("gumbel", case["num_simulations"], considered=considered)
        found, expected = (
            run_reference(GraphNode(case["nodes"]), rule, case["gumbel"]),
            case["expected"],
        )
        visits, weights, q = (
            np.array(expected[name], float)[found.actions]
            for name in ("visit_counts", "action_weights", "q_values")
        )
        assert (found.action, found.visits.tolist()) == (expected["action"], visits.tolist()), case[
            "name"
        ]
        np.testing.assert_allclose(found.policy, weights, atol=1e-4, err_msg=case["name"])
        np.testing.assert_allclose(found.q[visits > 0], q[visits > 0], atol=1e-4)


@settings(max_examples=90)
@given(
    board=boards,
    seed=seeds,
    kind=strategies.sampled_from(KINDS),
    sims=strategies.integers(1, 70),
    considered=strategies.sampled_from([1, 2, 5, 16, 40]),
    lanes=strategies.sampled_from([1, 3, 16]),
    sharpness=strategies.sampled_from([0, 0.5, 2, 40]),
    cap_margin=strategies.sampled_from([1, 2, 3, 1000]),
)
def test_the_fast_search_equals_the_reference_bit_for_bit(
    board, seed, kind, sims, considered, lanes, sharpness, cap_margin
):
    size, states = board[0], random_states(*board, seed, 1 + seed % 5)
    states = [state._replace(ply=20 + state.ply % 2) for state in states]
    rule = rule_for(kind, sims, 21 + cap_margin, considered)
    keys = np.where(np.arange(len(states)) % 3 == 2, NO_NOISE, seed + np.arange(len(states)))
    requests = requests_for(pack_all(states), keys)
    fast = fast_results(requests, size, rule, lanes, sharpness)
    assert fast.tobytes() == reference_results(requests, size, rule, sharpness).tobytes()


@pytest.mark.parametrize(("kind", "visits"), [("gumbel", 10), ("classic", 0), ("puct", 10)])
def test_one_legal_move(kind, visits):
    (action,), requests = legal_actions(ONE_LEGAL_MOVE), requests_for(pack_all([ONE_LEGAL_MOVE]), 5)
    results = fast_results(requests, 3, rule_for(kind, 10))
    assert results.tobytes() == reference_results(requests, 3, rule_for(kind, 10)).tobytes()
    (result,) = results
    assert (result["action"], result["policy"][action], result["visits"].sum()) == (
        action,
        1,
        visits,
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_win_in_the_tree_is_taken(kind):
    (result,) = fast_results(
        requests_for(pack_all([WIN_IN_ONE])), 5, rule_for(kind, 200), sharpness=0
    )
    assert str(move_of(WIN_IN_ONE, result["action"])) == "c5"


def test_only_our_search_sees_the_move_cap_and_a_win_on_the_last_ply_counts():
    quiet = state_from("c2 c4 b2 d4 a2 e4", size=5, walls=3)
    requests = requests_for(pack_all([quiet, WIN_IN_ONE]))
    rule = rule_for("gumbel", 200, move_cap=7, considered=128)
    assert fast_results(requests, 5, rule, sharpness=0.1)["value"] == pytest.approx([0, 1], abs=0.2)
    assert fast_results(requests, 5, rule)["value"][0] == 0
    capped, free = (fast_results(requests, 5, rule_for("classic", 50, cap)) for cap in (7, 999))
    assert capped.tobytes() == free.tobytes()


def test_a_sweep_of_every_game_is_one_call():
    batches, network = [], hashed_evaluator(9)

    def evaluate(states):
        batches.append(len(states))
        return network(states)

    requests = requests_for(pack_all([state_from(""), state_from("e2"), state_from("a1h")]))
    CpuSearcher(CachedEvaluator(evaluate, 140, 0), rule_for("gumbel", 32)).search(requests)
    assert batches == [3, 48, 24, 12, 12]


class ShuffledThreads(Host):
    """Launches as a GPU does: an item to a thread, in no order. Its memory starts dirty."""

    def zeros(self, shape, dtype):
        dirt = np.full(np.prod(shape) * np.dtype(dtype).itemsize, 0x7F, np.uint8)
        return dirt.view(dtype).reshape(shape)

    def launch(self, step, items, forest, operand):
        for thread in np.random.default_rng(0).permutation(items + 5).tolist():
            step(forest, operand, thread, items + 5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lanes", [1, 4])
def test_threads_in_any_order_on_dirty_memory_give_the_same_result(kind, lanes):
    rule, requests = rule_for(kind, 24), requests_for(pack_all(random_states(5, 1, 3, 9)), 11)
    forest = new_forest(12, nodes_per_tree(rule), lanes, ShuffledThreads())
    forest.requests[:9], forest.requests["state"][9:] = requests, 0
    evaluator = CachedEvaluator(hashed_evaluator(5), action_count(5), 0)
    search_forest(forest, rule, evaluator, ShuffledThreads())
    assert forest.results[:9].tobytes() == fast_results(requests, 5, rule).tobytes()


@pytest.mark.parametrize(
    ("kind", "law"), [("gumbel", stats.gumbel_r()), ("puct", stats.gamma(0.3))]
)
def test_noise_follows_its_distribution(kind, law):
    rule = rule_for(kind, 1)
    draws = [root_noise(key, action, rule) for key in range(100) for action in range(50)]
    assert stats.kstest(draws, law.cdf).pvalue > 0.01
