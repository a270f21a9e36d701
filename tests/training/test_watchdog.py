import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import watched
from helpers import TINY, set_flags
from wallzero.errors import GaveUpError, WallzeroError
from wallzero.training.run.watchdog import RestartPolicy, supervise

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def attempts(tmp_path):
    def run(way, times=1, restarts=1, stall_seconds=1.5):
        work = partial(watched.misbehave, way, times, tmp_path / "tally")
        return supervise(work, RestartPolicy(stall_seconds, tmp_path / "log", restarts), print)

    return run


@posix_only
@pytest.mark.parametrize(
    ("way", "recorded"),
    [
        (watched.hang, "in hang"),
        (watched.spin, "in spin"),
        (watched.crash, "in crash"),
        (watched.die, "status 7"),
    ],
)
def test_a_fault_is_recorded_and_the_work_restarted(attempts, tmp_path, monkeypatch, way, recorded):
    monkeypatch.setattr("wallzero.training.run.watchdog.BUSY_FACTOR", 4)
    assert attempts(way, stall_seconds=1) == 2
    assert recorded in (tmp_path / "log").read_text()


@pytest.mark.parametrize("way", [watched.compile_slowly, watched.plod])
def test_slow_work_is_no_stall(attempts, way):
    assert attempts(way) == 1


def test_a_mistake_is_not_retried(attempts, tmp_path):
    with pytest.raises(WallzeroError, match="a mistake"):
        attempts(watched.make_a_mistake)
    assert (tmp_path / "tally").read_text() == "."


def test_restarts_back_off_and_are_limited(attempts, capsys):
    with pytest.raises(GaveUpError):
        attempts(watched.crash, times=9, restarts=2)
    assert [line[-3:] for line in capsys.readouterr().out.splitlines() if "restarting" in line] == [
        "1 s",
        "2 s",
    ]


def test_saved_work_renews_the_restarts(attempts):
    assert attempts(watched.save_and_crash, times=2, restarts=1) == 3


def wait_for_iteration(training, run, number):
    while not (run / "checkpoints" / f"{number:06d}.safetensors").exists():
        assert training.poll() is None
        time.sleep(0.02)


@posix_only
@pytest.mark.parametrize(("stop", "to_group"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_suspension_is_no_stall_and_a_signal_stops_cleanly(cli, tmp_path, stop, to_group):
    cli.json("train", "--run", tmp_path, "--iterations", 1, "--workers", 1, *set_flags(**TINY))
    command = [
        "-m",
        "wallzero",
        "train",
        "--run",
        tmp_path,
        "--device",
        "cpu",
        "--workers",
        2,
        "--stall-seconds",
        4,
        *set_flags(**TINY),
    ]
    training = psutil.Popen(
        [sys.executable, *map(str, command)],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=partial(
            signal.signal, signal.SIGINT, signal.SIG_DFL
        ),  # A test runner may ignore it.
    )
    try:
        wait_for_iteration(training, tmp_path, 2)
        tree = training.children(recursive=True)
        assert len(tree) >= 3
        os.killpg(training.pid, signal.SIGSTOP)
        time.sleep(5)
        reached = len(list(tmp_path.glob("checkpoints/*.safetensors")))
        os.killpg(training.pid, signal.SIGCONT)
        wait_for_iteration(training, tmp_path, reached + 3)
        (os.killpg if to_group else os.kill)(training.pid, stop)
        _, err = training.communicate(timeout=60)  # The pipe closes with the last process.
    finally:
        if training.poll() is None:
            os.killpg(training.pid, signal.SIGKILL)
    assert training.returncode == 128 + stop
    assert "same command" in err.splitlines()[-1]
    assert "Traceback" not in err
    assert "Watchdog" not in err


@posix_only
@pytest.mark.slow
def test_a_short_soak(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "soak.py"
    flags = [
        "--kills=5",
        "--stalls=2",
        "--early-kills=2",
        "--iterations=40",
        f"--folder={tmp_path}",
    ]
    finished = subprocess.run([sys.executable, script, *flags], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "all 40 lines of metrics are identical" in finished.stdout
    assert (tmp_path / "rough" / "watchdog.log").read_text().count("stopped") >= 2
