"""The fused kernel's source, run on a CPU and held to PyTorch."""

from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
import torch

from fused_emulator import CPU, KernelFaultError, emulated_gpu, emulated_network
from helpers import random_states
from wallzero.bench.verify import GPU_TOLERANCES
from wallzero.game.encoding import encode_all
from wallzero.game.state import pack_all
from wallzero.net.architecture import Architecture
from wallzero.net.cuda.fused.network import FusedNetwork, obstacle
from wallzero.net.evaluator import Evaluations
from wallzero.net.formats.loading import load_checkpoint
from wallzero.net.modules import fully_random_network, module_of
from wallzero.players.loading import SHIPPED_FILES, load_network_player
from wallzero.reference.network import PlainNetwork
from wallzero.self_play.games import SelfPlay, play_rounds

SHIPPED = SHIPPED_FILES["default"]
SMALL = Architecture(size=5, walls=3, blocks=1, channels=32)
SHAPES = {
    "6x64 with 24 planes": Architecture(blocks=6, channels=64, detours=True),
    "classic 5x64": Architecture(network="classic", blocks=5, channels=64),
    "three warps": Architecture(size=7, blocks=1, channels=48),
    "narrower than its planes and heads": Architecture(size=3, blocks=2, channels=16, detours=True),
}
# Logits, then values. Those of random weights are small, and their errors with them.
TRAINED_TOLERANCES, RANDOM_TOLERANCES = (0.08, 0.02), (0.01, 0.002)


def planes_for(architecture, count):
    states = random_states(architecture.size, architecture.walls, 0, count)
    return torch.from_numpy(encode_all(pack_all(states), architecture.planes_shape))


def assert_agrees(prediction, network, planes, tolerances):
    with torch.no_grad():
        expected = module_of(network).eval()(planes)
    for found, wanted, tolerance in zip(prediction[:2], expected[:2], tolerances, strict=True):
        assert found.is_contiguous()
        torch.testing.assert_close(found.cpu(), wanted, atol=tolerance, rtol=0)


def assert_identical(first, second, rows=slice(None)):
    assert torch.equal(first.logits[rows], second.logits)
    assert torch.equal(first.value[rows], second.value)


@pytest.fixture(params=["shipped", "classic"])
def trained(request, fast_pt):
    return load_checkpoint(SHIPPED if request.param == "shipped" else fast_pt).network


def test_trained_networks_agree_with_pytorch(trained):
    planes = planes_for(trained.architecture, 11)
    assert_agrees(emulated_network(trained)(planes), trained, planes, TRAINED_TOLERANCES)


def test_the_shipped_network_passes_verify_in_fp16_although_its_logits_are_large():
    engine = load_network_player("default").with_settings(sims=8).engine
    network = engine.network
    with (plan := SelfPlay(engine, range(2), seed=0)).searcher("cpu") as searcher:
        states = np.concatenate([each.state for each in islice(play_rounds(searcher, plan), 10)])
    planes = encode_all(states, network.architecture.planes_shape)
    exact = PlainNetwork(network).from_planes(planes)
    found = Evaluations(*map(np.asarray, emulated_network(network)(torch.from_numpy(planes))[:2]))
    tolerance = GPU_TOLERANCES["fp16"].network
    assert found.largest_gap(exact) < tolerance < np.abs(found.logits - exact.logits).max()
    assert found._replace(logits=1.02 * found.logits).largest_gap(exact) > tolerance
    assert found._replace(values=found.values + 0.11).largest_gap(exact) > tolerance


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_agrees_with_pytorch(shape):
    network, planes = fully_random_network(SHAPES[shape]), planes_for(SHAPES[shape], 7)
    assert_agrees(emulated_network(network)(planes), network, planes, RANDOM_TOLERANCES)


def test_smaller_batches_take_smaller_blocks_and_give_the_same_bits(trained):
    # A multiprocessor has room for two blocks of 32 channels, or for one of 64.
    fused = emulated_network(trained, multiprocessors=trained.architecture.channels // 32)
    assert [fused.program_for(batch).positions for batch in (1, 3, 5, 9)] == [2, 2, 4, 8]
    planes = planes_for(trained.architecture, 9)
    whole = fused(planes)
    for rows in slice(8, 9), slice(1, 4), slice(2, 7):
        assert_identical(whole, fused(planes[rows]), rows)


def test_128_channels_run_in_the_shared_memory_of_a_geforce():
    architecture = Architecture(blocks=1, channels=128, detours=True)
    network, planes = fully_random_network(architecture), planes_for(architecture, 5)
    fused = emulated_network(network, capability=(8, 6), shared_bytes=101_376)
    assert fused.program_for(10_000).shared_bytes <= 101_376
    assert_agrees(fused(planes), network, planes, RANDOM_TOLERANCES)


def test_blank_and_garbled_rows_leave_their_neighbours_alone():
    fused, planes = emulated_network(fully_random_network(SMALL)), planes_for(SMALL, 8)
    alone = fused(planes[::2])
    planes[1], planes[3], planes[5] = 0, 127, -128
    planes[7].random_(-128, 128, generator=torch.Generator().manual_seed(0))
    assert_identical(fused(planes), alone, slice(None, None, 2))


def test_an_overflow_shows_in_the_results():
    network = fully_random_network(SMALL)
    for name in "stem.1.weight", "blocks.0.bn1.weight":
        network.weights[name] *= 3000
    prediction = emulated_network(network)(planes_for(SMALL, 2))
    assert not prediction.logits.isfinite().all()
    assert not prediction.value.isfinite().any()


def test_new_weights_go_where_the_old_were(monkeypatch):
    addresses, planes, newer = [], planes_for(SMALL, 3), fully_random_network(SMALL, seed=1)
    with emulated_gpu() as gpu:
        load = gpu.load

        def spy(program):
            def launch(arrays, batch):
                addresses.append([array.data_ptr() for array in arrays[:3]])
                load(program)(arrays, batch)

            return launch

        monkeypatch.setattr(gpu, "load", spy)
        fused = FusedNetwork(fully_random_network(SMALL), CPU)
    fused(planes)
    fused.load(newer)
    assert_agrees(fused(planes), newer, planes, RANDOM_TOLERANCES)
    assert addresses[0] == addresses[1]


def test_weights_and_planes_of_another_shape_are_refused():
    fused, planes = emulated_network(fully_random_network(SMALL)), planes_for(SMALL, 2)
    with pytest.raises(ValueError, match="another architecture"):
        fused.load(fully_random_network(SMALL.model_copy(update={"size": 7})))
    for wrong in planes.float(), planes[..., :6], planes[0], planes.to("meta"):
        with pytest.raises(ValueError, match="should be a batch of int8"):
            fused(wrong)


def test_the_emulator_notices_the_loss_of_any_barrier_between_warps():
    planes, unnoticed = planes_for(SMALL, 8), []
    with emulated_gpu() as gpu:
        fused = FusedNetwork(fully_random_network(SMALL), CPU)
    fused(planes)
    for barrier in range(gpu.barriers_met):
        gpu.ignored_barrier = barrier
        with suppress(KernelFaultError):
            fused(planes)
            unnoticed.append(barrier)
    # These two stand between reads and writes of one and the same warp.
    after_the_policy, before_the_value = 7, gpu.barriers_met - 1
    assert unnoticed == [after_the_policy, before_the_value]


ON_A_GPU = [SMALL, Architecture(), Architecture(blocks=1, channels=128), *SHAPES.values()]


def fused_on_gpu(network):
    if reason := obstacle(network.architecture, torch.device("cuda")):
        pytest.skip(reason)
    return FusedNetwork(network, torch.device("cuda"))


@pytest.mark.cuda
@pytest.mark.parametrize("architecture", ON_A_GPU)
def test_a_gpu_agrees_with_pytorch_and_with_itself_at_every_batch_size(architecture):
    network, planes = fully_random_network(architecture), planes_for(architecture, 4099)
    fused = fused_on_gpu(network)
    whole = fused(planes.cuda())
    assert_agrees(whole, network, planes, RANDOM_TOLERANCES)
    for batch in 1, 30, 61, 121, 241, 480, 961:
        assert_identical(whole, fused(planes[-batch:].cuda()), slice(-batch, None))


@pytest.mark.cuda
def test_a_gpu_agrees_with_pytorch_on_trained_networks(trained):
    planes = planes_for(trained.architecture, 200)
    assert_agrees(fused_on_gpu(trained)(planes.cuda()), trained, planes, TRAINED_TOLERANCES)


@pytest.mark.cuda
def test_a_captured_graph_sees_new_planes_and_new_weights():
    fused, newer = fused_on_gpu(fully_random_network(SMALL)), fully_random_network(SMALL, seed=1)
    planes, graph = planes_for(SMALL, 30), torch.cuda.CUDAGraph()
    argument = torch.zeros_like(planes, device="cuda")
    with torch.cuda.graph(graph):
        prediction = fused(argument)
    fused.load(newer)
    argument.copy_(planes)
    graph.replay()
    assert_agrees(prediction, newer, planes, RANDOM_TOLERANCES)
