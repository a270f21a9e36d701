from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given, strategies
from torch.utils._pytree import tree_leaves

from helpers import boards, hashed_evaluator, random_game, random_states, seeds
from wallzero import WallzeroError
from wallzero.game import encoding
from wallzero.game.actions import action_of, legal_actions
from wallzero.game.notation import move_of
from wallzero.game.rules import play
from wallzero.game.state import action_count, pack_all, starting_state
from wallzero.net.architecture import Architecture
from wallzero.net.blocks import BLOCKS
from wallzero.net.cache import CachedEvaluator
from wallzero.net.cpu.inference import CpuNetwork
from wallzero.net.cuda.cudnn import CudnnNetwork
from wallzero.net.evaluator import Evaluations
from wallzero.net.formats.onnx_model import to_onnx
from wallzero.net.modules import fully_random_network
from wallzero.reference.bridge import board_of
from wallzero.reference.network import PlainNetwork
from wallzero.reference.planes import planes_of
from wallzero.training.replay import mirrored_actions_order, mirrored_planes_order

ARCHITECTURES = [
    Architecture(
        network=kind, size=size, walls=walls, blocks=blocks, channels=channels, detours=size > 5
    )
    for kind in ("wallzero", "classic")
    for size, walls, blocks, channels in [
        (3, 0, 1, 4),
        (5, 3, 2, 32),
        (7, 5, 1, 20),
        (9, 10, 2, 48),
    ]
] + [
    Architecture(size=5, walls=3, blocks=3, channels=channels, block_kinds=f"{kind}, residual")
    for kind, channels in product(list(BLOCKS)[1:], (12, 32))
]
each_architecture = pytest.mark.parametrize(
    "architecture", ARCHITECTURES, ids=lambda each: f"{each.network}-{each.size}-{each.channels}"
)
plane_counts = strategies.sampled_from(
    [encoding.CLASSIC_PLANES, encoding.ROUTE_PLANES, len(encoding.PLANE_SCALES)]
)


def encoded(state, count):
    return encoding.encode_all(pack_all([state]), (state.size, state.size, count))[0]


@given(boards, seeds, plane_counts)
def test_planes_match_the_reference(board, seed, count):
    for state, _ in random_game(*board, seed)[:: 3 if count <= encoding.ROUTE_PLANES else 9]:
        assert np.array_equal(encoded(state, count), planes_of(board_of(state), count))


@given(boards, seeds, plane_counts)
def test_mirroring_equals_playing_the_mirrored_game(board, seed, count):
    size, twin = board[0], starting_state(*board)
    planes_order = mirrored_planes_order((size, size, count))
    for state, action in random_game(*board, seed):
        assert np.array_equal(
            encoded(state, count).ravel()[planes_order], encoded(twin, count).ravel()
        )
        move = move_of(state, action)
        last_column = size - 1 - bool(move.orientation)
        twin_action = action_of(twin, move._replace(column=last_column - move.column))
        assert mirrored_actions_order(size)[action] == twin_action
        twin = play(twin, twin_action)


@given(boards, seeds)
def test_the_policy_lookup_points_at_each_moves_square(board, seed):
    size, (state,) = board[0], random_states(*board, seed, 1)
    lookup = encoding.policy_lookup(size)[encoded(state, 6)[..., encoding.PAWN].argmax()]
    for action in legal_actions(state):
        row, column, orientation = move_of(state, action).seen_by_mover(state)
        expected = row, column, ["", "h", "v"].index(orientation)
        assert np.unravel_index(lookup[action], (size, size, 3)) == expected


def by_onnx_runtime(network, planes):
    model = to_onnx(network)
    onnx.checker.check_model(onnx.load_from_string(model), full_check=True)
    inputs = {"planes": planes.astype(np.float32)}
    logits, values = onnxruntime.InferenceSession(model).run(None, inputs)
    return logits, values[:, 0]


def by_winograd(network, planes):
    return CpuNetwork(network).from_planes(planes)


def by_folded_torch(network, planes):
    folded = CudnnNetwork(
        fully_random_network(network.architecture, 9), torch.device("cpu"), "fp32"
    )
    folded.load(network)
    return [each.numpy() for each in folded(torch.from_numpy(planes))[:2]]


@each_architecture
@pytest.mark.parametrize("backend", [by_winograd, by_onnx_runtime, by_folded_torch])
def test_every_backend_computes_the_module(architecture, backend):
    network = fully_random_network(architecture)
    states = pack_all(random_states(architecture.size, architecture.walls, 0, 41))
    planes = encoding.encode_all(states, architecture.planes_shape)
    expected = PlainNetwork(network).from_planes(planes)
    assert np.ptp(expected.logits, axis=0).max() > 1e-3
    for found, wanted in zip(backend(network, planes), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5, strict=True)


@each_architecture
def test_cpu_inference_is_bit_identical_in_any_batch(architecture):
    network = CpuNetwork(fully_random_network(architecture))
    states = pack_all(random_states(architecture.size, architecture.walls, 1, 90))
    together = network(states)
    for batch in (1, 2, 7, 37):
        apart = [network(states[first : first + batch]) for first in range(0, 90, batch)]
        assert together.largest_gap(Evaluations.joined(apart)) == 0


def test_a_nan_inside_the_network_is_an_error():
    network = fully_random_network(ARCHITECTURES[1])
    network.weights["blocks.0.conv1.weight"][0, 0, 0, 0] = np.nan
    with pytest.raises(WallzeroError, match="not finite"):
        CpuNetwork(network)(pack_all([network.architecture.start]))


@given(seeds, strategies.sampled_from([0, 0.0003, 0.002, 1]))
def test_the_cache_is_exact_at_any_size(seed, megabytes):
    network, generator = hashed_evaluator(5), np.random.default_rng(seed)
    cached = CachedEvaluator(network, action_count(5), megabytes)
    pool = pack_all(random_states(5, 3, seed, 25))
    for _ in range(6):
        states, is_busy = generator.choice(pool, 30), generator.random(30) < 0.8
        answers = cached(states * is_busy[:, None])
        for found, expected in zip(answers, network(states), strict=True):
            assert np.array_equal(found[is_busy], expected[is_busy])
    assert sum(array.nbytes for array in tree_leaves(cached._table)) <= megabytes * 2**20


def test_the_cache_merges_duplicates_and_ignores_the_ply():
    start, cached = starting_state(5, 3), CachedEvaluator(hashed_evaluator(5), action_count(5), 1)
    cached(pack_all([start, start, start._replace(ply=4), play(start, 0)]))
    cached(pack_all([play(start, 0), start._replace(walls=2)]))
    assert cached.evaluated == 3


def test_a_pooling_block_sees_farther_than_its_convolutions_reach():
    def change_in_the_far_corner(kind):
        network = CpuNetwork(fully_random_network(Architecture(blocks=1, block_kinds=kind)))
        planes = np.zeros((2, 9, 9, encoding.ROUTE_PLANES), np.int8)
        planes[1, 0, 0, encoding.HORIZONTAL] = 20
        return np.ptp(network.from_planes(planes).logits[:, -1])

    assert change_in_the_far_corner("residual") == 0
    assert change_in_the_far_corner("pooling") > 1e-4
