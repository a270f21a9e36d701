"""The network that multiplies in integers, held to the exact one."""

import numpy as np
import pytest

from helpers import random_states
from wallzero import WallzeroError
from wallzero.game.state import pack_all
from wallzero.net.architecture import Architecture, Network
from wallzero.net.cpu import integer_winograd
from wallzero.net.cpu.inference import CpuNetwork
from wallzero.net.cpu.integer_network import IntegerNetwork
from wallzero.net.cpu.matmul import aligned_zeros
from wallzero.net.evaluator import Evaluations
from wallzero.net.folding import Layer
from wallzero.net.modules import fully_random_network
from wallzero.players.loading import load_network_player

LOGIT_TOLERANCE, VALUE_TOLERANCE = 0.1, 0.02


def check_agreement(network, count):
    architecture = network.architecture
    states = pack_all(random_states(architecture.size, architecture.walls, 1, count))
    evaluate = IntegerNetwork(network)
    ours, exact = evaluate(states), CpuNetwork(network)(states)
    assert ours.largest_gap(exact) < min(LOGIT_TOLERANCE, exact.logits.std() / 20)
    assert np.abs(ours.values - exact.values).max() < VALUE_TOLERANCE
    assert ours.largest_gap(Evaluations.joined(map(evaluate, states[:, None]))) == 0


def test_the_shipped_network_is_within_the_tolerance():
    check_agreement(load_network_player("default").engine.network, 300)


@pytest.mark.parametrize(
    ("size", "blocks", "channels"), [(3, 1, 4), (5, 2, 32), (7, 1, 20), (9, 2, 48)]
)
def test_every_shape_is_within_the_tolerance(size, blocks, channels):
    shape = Architecture(size=size, walls=3, blocks=blocks, channels=channels, detours=size > 5)
    check_agreement(fully_random_network(shape), 20)


@pytest.mark.parametrize("scale", [0, 1e-12, 1, 1e12])
def test_the_worst_input_overflows_nothing(scale):
    """Equal weights on equal channels add up fully, and these signs are the transform's own."""
    channels, signs = 64, np.array([1, -1, -1, 1, 0])
    picture = np.zeros((9, 9))
    picture[2:7, 2:7] = scale * (np.outer(signs, signs) > 0)
    layer = Layer(np.ones((channels, channels, 3, 3), np.float32), np.zeros(channels, np.float32))
    filters = integer_winograd.Filters._make(
        map(np.ascontiguousarray, integer_winograd.round_filters(layer, channels))
    )
    board = aligned_zeros(81, channels)
    board[:] = picture.reshape(81, 1)
    scratch = integer_winograd.new_scratch(channels)
    unit = integer_winograd.unit_for(max(scale, 1e-20))
    integer_winograd.take_input(board, unit, scratch)
    peak = integer_winograd.convolve(scratch, unit, filters, False, 9, board)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(picture, 1), (3, 3))
    expected = channels * windows.sum((2, 3)).reshape(81, 1)
    assert np.abs(board - expected).max() <= 0.01 * expected.max()
    assert peak == pytest.approx(board.max(), abs=2e-20)


@pytest.mark.parametrize("bias", [np.nan, -np.nan, np.inf])
def test_one_diverged_channel_within_a_block_is_noticed(bias):
    """It reaches the next layer only by rounding, which would turn it into a number."""
    network = fully_random_network(Architecture(size=3, walls=1, blocks=1, channels=4))
    network.weights["blocks.0.bn1.bias"][2] = bias
    with pytest.raises(WallzeroError, match="not finite"):
        IntegerNetwork(network)(pack_all([network.architecture.start]))


def test_diverged_weights_are_noticed():
    network = fully_random_network(Architecture(size=3, walls=1, blocks=1, channels=4))
    huge = {name: array * 1e30 for name, array in network.weights.items() if "1.weight" in name}
    with np.errstate(all="ignore"), pytest.raises(WallzeroError, match="not finite"):
        IntegerNetwork(Network(network.architecture, network.weights | huge))(
            pack_all([network.architecture.start])
        )
