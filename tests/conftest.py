import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings

from helpers import TINY, set_flags
from wallzero._support.extras import has_extra
from wallzero.net.formats.checkpoint import Checkpoint, save_checkpoint
from wallzero.net.modules import fully_random_network
from wallzero.training.settings import Settings
from wallzero.ui.cli import main

# Tests run side by side, and PyTorch's idle threads spin on the cores that the others need.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, default=Path(__file__).parent / "data")
    parser.addoption("--need-gpu", action="store_true", help="fail where a cuda test would skip")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not (torch.cuda.is_available() and has_extra("cuda")):
        give_up = pytest.fail if item.config.getoption("--need-gpu") else pytest.skip
        give_up("needs an NVIDIA GPU and the cuda extra")


@pytest.fixture(scope="session")
def data(request):
    return request.config.getoption("--data").resolve()


@pytest.fixture(scope="session")
def fast_pt(data):
    return data / "classic" / "fast.pt"


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    """One of our networks for 5x5 with 3 walls."""
    chosen = Settings.checked(TINY)
    path = tmp_path_factory.mktemp("network") / "tiny.safetensors"
    save_checkpoint(path, Checkpoint(fully_random_network(chosen.architecture), dict(chosen)))
    return path


@pytest.fixture
def simulated_gpu(monkeypatch):
    pytest.importorskip("numba_cuda")
    from simulated_gpu import SimulatedGpu

    return SimulatedGpu(monkeypatch)


class Finished(NamedTuple):
    status: int
    out: str
    err: str


class CommandLine:
    """Runs `wallzero` in this process, and so without the watchdog's child."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        if arguments[0] == "train":
            arguments = (*arguments, "--no-watchdog")
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Finished(exit_info.value.code or 0, *self._capsys.readouterr())

    def json(self, *arguments):
        finished = self(*arguments, "--json")
        assert finished.status == 0, finished.err
        return json.loads(finished.out)

    def error(self, *arguments):
        """The one line that a mistake must end with."""
        status, out, err = self(*arguments)
        assert (status, out) == (2, ""), err
        assert "Traceback" not in err
        assert err.splitlines()[-1].startswith("wallzero: ")
        return err.splitlines()[-1]


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)


@pytest.fixture
def train(cli):
    """Trains a `TINY` run on the CPU."""

    def run(folder, iterations, *flags, workers=1, **changes):
        command = ["train", "--run", folder, "--iterations", iterations, "--workers", workers]
        finished = cli(*command, "--device", "cpu", *set_flags(**TINY | changes), *flags)
        assert finished.status == 0, finished.err
        return finished

    return run
