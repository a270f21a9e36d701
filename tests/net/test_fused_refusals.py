"""What the fused kernel cannot run it refuses, with the reason."""

from dataclasses import replace

import pytest
import torch

from fused_emulator import CPU, emulated_gpu, emulated_network
from wallzero.game.state import SIZES
from wallzero.net.architecture import Architecture
from wallzero.net.blocks import BLOCKS, residual
from wallzero.net.cuda.fused.network import obstacle
from wallzero.net.cuda.fused.schedule import UnsupportedError
from wallzero.net.modules import fully_random_network
from wallzero.net.operations import Broadcast, Linear, Pool

LEAST_SHARED_BYTES = 99 * 1024  # of any GPU since Ampere


def reason_for(architecture, **traits):
    with emulated_gpu(**traits):
        return obstacle(architecture, CPU)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("inputs", [{}, {"detours": True}, {"network": "classic"}])
def test_our_widths_fit_the_least_of_gpus(size, inputs):
    for channels in 32, 64, 128:
        architecture = Architecture(size=size, blocks=6, channels=channels, **inputs)
        assert reason_for(architecture, capability=(8, 6), shared_bytes=LEAST_SHARED_BYTES) is None


@pytest.mark.parametrize(
    ("channels", "traits", "reason"),
    [
        (32, {"capability": (7, 5)}, "the GPU's compute capability is 7.5, below 8.0"),
        (40, {}, "its channels are no multiple of 16"),
        (144, {}, "it has over 128 channels"),
        (128, {"shared_bytes": 32 * 1024}, "shared memory, and the GPU has 32,768"),
    ],
)
def test_gpus_and_widths(channels, traits, reason):
    architecture = Architecture(blocks=1, channels=channels)
    assert reason_for(architecture, **traits).endswith(reason)
    with pytest.raises(UnsupportedError, match=f"cannot run this network: .*{reason}"):
        emulated_network(fully_random_network(architecture), **traits)


def test_a_block_that_pools(monkeypatch):
    def pooling(name, source, channels):
        yield Linear(f"{name}.squares", source, channels, 32, relu=True)
        yield Pool(f"{name}.pooled", f"{name}.squares", 32, ("mean", "max"))
        yield Linear(f"{name}.bias", f"{name}.pooled", 64, channels)
        yield Broadcast(f"{name}.spread", f"{name}.bias")
        yield from residual(name, source, channels, f"{name}.spread")

    monkeypatch.setitem(BLOCKS, "pooling", pooling)
    reason = reason_for(Architecture(block_kinds="residual,pooling"))
    assert reason == "its trunk has more than convolutions before blocks.1.conv1"


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("stem.0", {"width": 1}, "it does not begin with a convolution"),
        ("blocks.0.conv1", {"width": 5}, "is no 3x3 convolution to 32 channels"),
        ("blocks.0.conv1", {"outputs": 16}, "is no 3x3 convolution to 32 channels"),
        ("blocks.0.conv1", {"added": "planes"}, "adds something other than a block's input"),
        ("blocks.1.conv2", {"added": "stem.0"}, "adds something other than a block's input"),
        ("blocks.1.conv1", {"source": "stem.0"}, "does not read the operation before it"),
        ("policy", {"source": "stem.0"}, "its heads read stem.0, which the kernel does not keep"),
        ("policy", {"source": "planes"}, "its heads read planes, which the kernel does not keep"),
        ("pooled", {"statistics": ("max",)}, "is a Pool that the kernel has no code for"),
    ],
)
def test_a_graph_that_is_wired_otherwise(name, changes, reason, monkeypatch):
    graph = Architecture().graph
    steps = [replace(step, **changes) if step.name == name else step for step in graph.operations]
    monkeypatch.setattr(Architecture, "graph", graph._replace(operations=tuple(steps)))
    assert reason_for(Architecture()).endswith(reason)


def test_another_device_or_a_missing_extra(monkeypatch):
    assert obstacle(Architecture(), CPU) == "the device is no NVIDIA GPU"
    monkeypatch.setattr("wallzero.net.cuda.fused.network.has_extra", lambda extra: False)
    assert obstacle(Architecture(), torch.device("cuda")) == "the `cuda` extra is not installed"
