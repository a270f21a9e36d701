from itertools import cycle

import pytest
import torch

from helpers import random_states
from wallzero.game.encoding import encode_all
from wallzero.game.state import pack_all
from wallzero.net.architecture import Architecture
from wallzero.net.blocks import BLOCKS
from wallzero.net.cpu.learning import fastest_forward
from wallzero.net.modules import fully_random_network, module_of


def one_pass(module, forward, planes):
    """The outputs, every gradient, and batch norm's running statistics."""
    logits, value, _ = forward(planes)
    (logits.sin().mean() + value.square().mean()).backward()
    gradients = {name: parameter.grad for name, parameter in module.named_parameters()}
    return {"logits": logits, "value": value} | gradients | dict(module.named_buffers())


def by_winograd(network, planes, threads):
    module, before = module_of(network), torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        # Self-play may end at any moment, and leave more threads to the learner.
        with fastest_forward(module, cycle([True, False, False]).__next__) as forward:
            assert forward is not module
            return one_pass(module, forward, planes)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("kind", "size", "channels", "batch", "shards", "blocks"),
    [
        ("wallzero", 9, 32, 11, 2, "residual"),  # more boards in a shard than are taken at once
        ("wallzero", 3, 64, 5, 8, ",".join(BLOCKS)),
        ("classic", 5, 32, 19, 8, "residual"),
        ("classic", 7, 64, 2, 8, "residual"),
    ],
)
def test_a_step_equals_autograd_in_float64_on_any_number_of_threads(
    kind, size, channels, batch, shards, blocks, monkeypatch
):
    """In larger batches some ReLU's input is so near zero that float32 gives it the other sign."""
    monkeypatch.setattr("wallzero.net.cpu.learning.SHARDS", shards)
    architecture = Architecture(
        network=kind, size=size, walls=3, blocks=2, channels=channels, block_kinds=blocks
    )
    network, states = fully_random_network(architecture), pack_all(random_states(size, 3, 0, batch))
    planes = torch.from_numpy(encode_all(states, architecture.planes_shape))
    exact = module_of(network).double()
    found = by_winograd(network, planes, threads=1)
    for name, expected in one_pass(exact, exact, planes).items():
        assert (found[name] - expected).abs().max() <= 1e-4 * expected.abs().max(), name
    torch.testing.assert_close(by_winograd(network, planes, threads=3), found, rtol=0, atol=0)
