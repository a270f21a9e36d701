"""Evaluating on a GPU."""

import os
import sys
from dataclasses import replace

import pytest
import torch

from fused_emulator import CPU, emulated_gpu
from helpers import random_states
from wallzero.game.encoding import encode_all
from wallzero.game.state import pack_all
from wallzero.net.architecture import Architecture
from wallzero.net.cuda import choice
from wallzero.net.cuda.cudnn import CudnnNetwork
from wallzero.net.cuda.fused import network as fused
from wallzero.net.cuda.fused import trial
from wallzero.net.cuda.fused.network import FusedNetwork
from wallzero.net.evaluator import Evaluations
from wallzero.net.modules import fully_random_network, random_network
from wallzero.reference.network import PlainNetwork

pytest.importorskip("numba_cuda")


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["wallzero", "classic"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 3e-2)])
def test_a_gpu_computes_the_module(kind, precision, tolerance):
    network = fully_random_network(Architecture(network=kind))
    planes = encode_all(pack_all(random_states(9, 10, 0, 64)), network.architecture.planes_shape)
    found = CudnnNetwork(network, torch.device("cuda:0"), precision)(
        torch.from_numpy(planes).cuda()
    )
    expected = PlainNetwork(network).from_planes(planes)
    assert (
        Evaluations(*(each.cpu().numpy() for each in found[:2])).largest_gap(expected) < tolerance
    )


@pytest.fixture
def unchecked(monkeypatch):
    """The emulator exists only in this process, so the kernel is tried here."""
    monkeypatch.setattr(choice, "fault_in_child_process", trial.disagreement)
    monkeypatch.setattr(trial, "CHECKED_BATCHES", (9,))
    choice.can_fuse.cache_clear()
    yield fully_random_network(Architecture(size=5, walls=3, blocks=1))
    choice.can_fuse.cache_clear()


def test_the_fused_kernel_is_chosen_in_fp16_once_it_agrees_with_pytorch(unchecked, caplog):
    with emulated_gpu():
        assert isinstance(choice.fastest_network(unchecked, CPU, "fp16"), FusedNetwork)
        assert isinstance(choice.fastest_network(unchecked, CPU, "fp32"), CudnnNetwork)
    assert not caplog.text


def test_a_kernel_that_spoils_one_block_is_caught_even_for_a_new_network(
    unchecked, monkeypatch, caplog
):
    def mixed_up(network):
        filters = network.weights["blocks.0.conv1.weight"]
        return packed(
            replace(
                network, weights=network.weights | {"blocks.0.conv1.weight": filters.swapaxes(2, 3)}
            )
        )

    packed = fused._packed
    monkeypatch.setattr(fused, "_packed", mixed_up)
    with emulated_gpu():
        chosen = choice.fastest_network(random_network(unchecked.architecture), CPU, "fp16")
    assert isinstance(chosen, CudnnNetwork)
    assert "differ from PyTorch's" in caplog.text


@pytest.mark.parametrize(
    ("changes", "gpu", "said"),
    [
        ({"block_kinds": "pooling"}, {}, "more than convolutions"),
        ({}, {"capability": (7, 5)}, "7.5"),
    ],
)
def test_other_shapes_and_gpus_use_cudnn_and_say_so_once(unchecked, caplog, changes, gpu, said):
    network = random_network(unchecked.architecture.model_copy(update=changes))
    with emulated_gpu(**gpu):
        for _ in range(2):
            assert isinstance(choice.fastest_network(network, CPU, "fp16"), CudnnNetwork)
    assert caplog.text.count(said) == 1


def test_the_switch_turns_the_fused_kernel_off(unchecked, monkeypatch, caplog):
    monkeypatch.setenv("WALLZERO_FUSED_KERNEL", "0")
    with emulated_gpu():
        assert isinstance(choice.fastest_network(unchecked, CPU, "fp16"), CudnnNetwork)
    assert not caplog.text


def test_the_child_process_reports_why_the_kernel_failed(monkeypatch):
    monkeypatch.setattr(trial, "TIMEOUT_SECONDS", 600)
    assert "is no NVIDIA GPU" in trial.fault_in_child_process(Architecture(blocks=1), CPU)


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("child", "said"), [("kill -KILL $$", "exit status -9"), ("exec sleep 60", "did not end")]
)
def test_a_kernel_that_crashes_or_hangs_leaves_cudnn_to_play(
    unchecked, tmp_path, monkeypatch, caplog, child, said
):
    (python := tmp_path / "python").write_text(f"#!/bin/sh\n{child}\n")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(choice, "fault_in_child_process", trial.fault_in_child_process)
    monkeypatch.setattr(trial, "TIMEOUT_SECONDS", 0.1 if "sleep" in child else 60)
    with emulated_gpu():
        assert isinstance(choice.fastest_network(unchecked, CPU, "fp16"), CudnnNetwork)
    assert said in caplog.text


@pytest.mark.cuda
def test_the_child_process_approves_the_kernel_on_a_gpu():
    architecture, device = Architecture(blocks=1), torch.device("cuda:0")
    if reason := fused.obstacle(architecture, device):
        pytest.skip(reason)
    assert trial.fault_in_child_process(architecture, device) is None
