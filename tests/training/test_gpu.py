"""Training on a GPU: a simulated one, an unusable one, and a real one if there is one."""

import re
import tomllib
from types import SimpleNamespace

import numba
import pytest
import torch

import wallzero
from helpers import TINY, assert_same_run, read_jsonl, set_flags
from wallzero.net import devices
from wallzero.search import gpu_searchers
from wallzero.training.run import placement
from wallzero.training.run.placement import Machine, choose_hardware
from wallzero.workers import gpus
from wallzero.workers.progress import Observer

pytest.importorskip("numba_cuda")

SMALL_GPU = TINY | {"detours": True, "rounds": 4, "horizon": 3, "sims": 4, "precision": "fp32"}
SMALL_GPU |= {"quantized": False}
GIB = 2**30


def command(run, iterations, device, **changes):
    flags = ["--device", device, "--selfplay-device", device, "--workers", 1, "--preset", "gpu"]
    return (
        "train",
        "--run",
        run,
        "--iterations",
        iterations,
        *flags,
        *set_flags(**SMALL_GPU | changes),
    )


def stored_settings(cli, run, *flags):
    cli.json("train", "--run", run, "--iterations", 0, "--workers", 1, *flags)
    return tomllib.loads((run / "settings.toml").read_text())


@pytest.mark.parametrize("continuous", [True, False])
def test_a_simulated_gpu_trains_the_weights_of_the_cpu(
    cli, tmp_path, simulated_gpu, monkeypatch, continuous
):
    """Its graphs repeat what was recorded, so anything that a capture would freeze shows here."""
    simulated_gpu.evaluate_as_the_cpu_does()
    changes = {"continuous": continuous, "max_moves": 10, "reanalyze": 0.1 * continuous}
    cli.json(*command(tmp_path / "cpu", 4, "cpu", **changes))
    cli.json(*command(tmp_path / "gpu", 4, "cuda", **changes))
    assert_same_run(tmp_path / "cpu", tmp_path / "gpu")
    if not continuous:
        assert simulated_gpu.captures == 2 + 2 + 1  # the GPU's trial, self-play and the learner
    assert gpu_searchers._idle == []


def test_every_kernel_of_a_run_compiles_to_ptx_without_float64(
    cli, tmp_path, simulated_gpu, monkeypatch
):
    from numba import cuda

    from wallzero.net.cuda.launcher import cuda_kernel

    cli.json(*command(tmp_path, 1, "cuda", horizon=1))
    assert len(simulated_gpu.launched) == 15
    gpu = SimpleNamespace(compute_capability=(8, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: gpu)
    for step, arguments in simulated_gpu.launched.items():
        signature = tuple(map(numba.typeof, (*arguments, 1)))
        ptx, _ = cuda.compile_ptx(cuda_kernel(step).py_func, signature, cc=gpu.compute_capability)
        assert ".entry" in ptx
        assert not re.findall(r".*\.f64.*", ptx), step.__name__


def test_a_usable_gpu_gets_the_gpu_preset_unless_the_cpu_is_to_play(cli, tmp_path, simulated_gpu):
    assert stored_settings(cli, tmp_path / "a")["preset"] == "gpu"
    assert stored_settings(cli, tmp_path / "b", "--selfplay-device", "cpu")["preset"] == "cpu"


def fail(*_):
    raise RuntimeError("CUDA_ERROR_UNSUPPORTED_PTX_VERSION")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (("wallzero.workers.gpus.has_extra", lambda _: False), "install the `cuda` extra"),
        (("wallzero.net.cuda.launcher.launch", fail), "UNSUPPORTED_PTX_VERSION.*`cuda12`"),
    ],
)
def test_an_unusable_gpu_gets_the_cpu_preset_and_the_reason(
    cli, tmp_path, simulated_gpu, monkeypatch, caplog, fault, said
):
    monkeypatch.setattr(*fault)
    monkeypatch.setattr(torch.version, "cuda", "13.0")  # The advice follows PyTorch's build.
    assert stored_settings(cli, tmp_path / "run")["preset"] == "cpu"
    assert re.search(said, caplog.text)
    cli.json(
        "train", "--run", tmp_path / "mixed", "--iterations", 1, "--workers", 1, *set_flags(**TINY)
    )
    assert re.search(said, cli.error("train", "--run", tmp_path / "b", "--selfplay-device", "cuda"))


@pytest.mark.parametrize(
    ("built_for", "said"), [(None, "without CUDA"), ("13.0", "`cuda12` extra")]
)
def test_a_gpu_that_pytorch_cannot_see_is_explained(
    cli, tmp_path, monkeypatch, caplog, built_for, said
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0: NVIDIA T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "gpu_count", lambda: 0)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    assert stored_settings(cli, tmp_path / "run")["preset"] == "cpu"
    assert said in caplog.text


def test_the_usual_replay_and_schedule_shrink_to_fit_a_small_gpu(cli, tmp_path, simulated_gpu):
    usual = stored_settings(cli, tmp_path / "large")
    assert "games=8192" in usual["schedule"]
    simulated_gpu.properties.total_memory = int(3.8 * GIB)  # as a 4 GiB GPU reports it
    small = stored_settings(cli, tmp_path / "small")
    assert 1_000_000 < small["replay_size"] < usual["replay_size"]
    assert small["schedule"] == re.sub("(games=8192|batch_size=2048), ", "", usual["schedule"])
    full = stored_settings(cli, tmp_path / "full", *set_flags(replay_size=usual["replay_size"]))
    assert (full["replay_size"], "games" in full["schedule"]) == (usual["replay_size"], False)
    own = stored_settings(cli, tmp_path / "own", *set_flags(schedule=usual["schedule"]))
    assert (own["schedule"], own["replay_size"]) == (usual["schedule"], 100_000)
    too_many = set_flags(replay_size=20_000_000)
    assert "on cuda:0" in cli.error("train", "--run", tmp_path / "more", *too_many)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("[2] Call to cuModuleLoadDataEx results in CUDA_ERROR_OUT_OF_MEMORY"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)"),
    ],
)
def test_a_full_gpu_gets_one_line(cli, tiny_checkpoint, simulated_gpu, monkeypatch, error):
    assert gpus.obstacle_on("cuda:0") is None

    def allocate(*_):
        raise error

    monkeypatch.setattr("wallzero.net.cuda.runtime.CudaRuntime.zeros", allocate)
    assert "out of memory" in cli.error("duel", tiny_checkpoint, "random", "--device", "cuda")


def test_only_a_few_searchers_are_kept(tiny_checkpoint, simulated_gpu):
    engine = wallzero.load_player(tiny_checkpoint)._loaded.engine
    searchers = []
    for trees in (1, 1, *range(2, 9), 1):
        with engine.searcher("cuda:0", trees) as searcher:
            searchers.append(searcher)
    assert searchers[0] is searchers[1] is not searchers[-1]
    assert len(gpu_searchers._idle) == gpu_searchers.MOST_KEPT


@pytest.mark.parametrize(
    ("on_gpu", "count", "expected"),
    [(500, 1, ["cuda:0"]), (300, 1, ["cpu"] * 4), (300, 3, ["cuda:0", "cuda:1", "cuda:2"])],
)
def test_self_play_goes_where_it_measures_faster(monkeypatch, on_gpu, count, expected):
    rates = {"cpu": 100, "cuda:0": on_gpu}
    monkeypatch.setattr(placement, "moves_per_second", lambda _, device, __: rates[device])
    assert choose_hardware(Machine("cuda:0", None, 4, gpus=count), None, 30, Observer()) == expected


@pytest.mark.cuda
def test_captured_steps_learn_what_eager_steps_do(cli, tmp_path):
    for captures in (False, True):
        cli.json(
            *command(
                tmp_path / str(captures), 1, "cuda", capture_steps=captures, steps=12, horizon=1
            )
        )
    eager, captured = (read_jsonl(tmp_path / f"{each}/metrics.jsonl")[0] for each in (False, True))
    for loss in ("policy_loss", "value_loss"):
        assert captured[loss] == pytest.approx(eager[loss], rel=1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("selfplay_device", ["cuda", "cpu", "auto"])
def test_a_run_trains_on_a_gpu_and_continues_on_the_cpu(cli, tmp_path, selfplay_device, continuous):
    changes = {"continuous": continuous, "gate_games": 4, "gate_delay": 0, "precision": "fp16"}
    cli.json(*command(tmp_path, 2, "cuda", **changes), "--selfplay-device", selfplay_device)
    cli.json(*command(tmp_path, 3, "cpu", **changes))
    assert [sum(row["gate"].values()) for row in read_jsonl(tmp_path / "metrics.jsonl")] == [4] * 3


class Linear(torch.nn.Module):
    def __init__(self, size, planes, actions):
        super().__init__()
        self.layer = torch.nn.Linear(size * size * planes, actions + 1)

    def forward(self, planes):
        outputs = self.layer(planes.flatten(1))
        return outputs[:, 1:], outputs[:, 0].tanh()


class Masking(Linear):
    def forward(self, planes):
        logits, values = super().forward(planes)
        return logits - torch.inf, 0 * values


@pytest.mark.cuda
def test_a_users_module_trains_and_plays_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(placement, "moves_per_second", lambda _, device, __: device != "cpu")
    rows = wallzero.train(tmp_path, iterations=2, device="cuda", network=Linear, **TINY)
    assert [row["card_megabytes"] > 0 for row in rows] == [True, True]
    player = wallzero.load_player(tmp_path, network=Masking, sims=4)
    cpu, gpu = (wallzero.duel(player, "random", games=4, device=each) for each in ("cpu", "cuda"))
    assert gpu.games == cpu.games
