"""`make.py`, with shell scripts that stand in for the Pythons that a machine may have."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")

OLD = "exit 1"
RECENT = """
case "$*" in *"-m venv"*)
    /bin/mkdir -p "$VENV/bin"
    for program in python wallzero; do /bin/cp "$0" "$VENV/bin/$program"; done;;
    *--index-url*) echo "cpu build" >> "$LOG"; exit "${INDEX_STATUS:-0}";;
    *" -c "* | -c*) exit;;
esac
echo "${0##*/} $*" >> "$LOG"
"""


def add_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Runs a task under an old `python3`, and returns the commands that had an effect."""
    for name, value in {"PATH": "bin", "VENV": "my venv", "LOG": "log"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    for name in ("CUDA", "WHEELS", "DEMO_RUN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    add_program(tmp_path / "bin" / "python3", OLD)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python3"))
    spec = importlib.util.spec_from_file_location("make", Path(__file__).parents[2] / "make.py")

    def run(task):
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        (tmp_path / "log").write_text("")
        monkeypatch.setattr(sys, "argv", ["make.py", task])
        module.main()
        return (tmp_path / "log").read_text().splitlines()

    return run


@pytest.mark.parametrize("recent", ["python3.12", "py"])
def test_a_failed_environment_is_made_again_by_a_recent_python(make, tmp_path, recent):
    add_program(tmp_path / "bin" / recent, RECENT)
    add_program(tmp_path / "my venv" / "bin" / "python", OLD)
    for name in ("pyvenv.cfg", ".installed"):
        (tmp_path / "my venv" / name).touch()
    making, _, installing, *demo = make("demo")
    assert making.startswith(recent)
    assert installing == "python -m pip install --editable .[web,plot]"
    assert [line.split()[1] for line in demo] == ["train", "duel"]
    assert make("demo") == demo


def test_an_environment_of_the_users_own_is_never_deleted(make, tmp_path):
    add_program(tmp_path / "bin" / "python3.11", RECENT)
    add_program(python := tmp_path / "my venv" / "bin" / "python", OLD)
    (settings := tmp_path / "my venv" / "pyvenv.cfg").write_text("mine")
    with pytest.raises(SystemExit, match="too old or broken"):
        make("venv")
    add_program(python, f'[ "$2" != "import pip" ] || exit 1\n{RECENT}')
    assert make("venv") == ["python -m ensurepip"]
    assert settings.read_text() == "mine"


def test_without_a_recent_python_nothing_is_made(make, tmp_path):
    with pytest.raises(SystemExit, match=r"needs Python 3\.11 or later"):
        make("demo")
    assert not (tmp_path / "my venv").exists()


@pytest.mark.parametrize(
    ("gpus", "extra"),
    [
        (["570.86.15, 9.0"], "cuda12"),
        (["580.65.06, 8.9"], "cuda"),
        (["610.43.02, 12.0"], "cuda"),
        (["580.65.06, 7.0"], "cuda12"),  # a V100, which CUDA 13 does not know
        (["580.65.06, 8.0", "580.65.06, 7.0"], "cuda12"),
    ],
)
def test_the_driver_and_the_oldest_gpu_decide_the_extra(make, tmp_path, gpus, extra):
    add_program(tmp_path / "bin" / "python3.11", RECENT)
    add_program(tmp_path / "bin" / "nvidia-smi", "\n".join(f"echo '{gpu}'" for gpu in gpus))
    assert make("demo")[1] == f"python -m pip install --editable .[web,plot,{extra}]"


@pytest.mark.parametrize("index_status", ["0", "1"])
@pytest.mark.parametrize("said", [None, "No devices were found", "515.65.01, 8.6"])
def test_without_a_usable_gpu_the_cpu_build_is_tried_first(
    make, tmp_path, monkeypatch, capsys, said, index_status
):
    monkeypatch.setenv("INDEX_STATUS", index_status)
    add_program(tmp_path / "bin" / "python3.11", RECENT)
    if said:
        add_program(tmp_path / "bin" / "nvidia-smi", f"echo '{said}'")
    assert make("demo")[1:3] == ["cpu build", "python -m pip install --editable .[web,plot]"]
    printed = capsys.readouterr().out
    assert ("the usual build" in printed) == (index_status == "1")
    assert printed.endswith("my venv/bin/wallzero' play runs/demo\n")


def test_with_a_folder_of_wheels_no_index_is_asked(make, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELS", "carried")
    add_program(tmp_path / "bin" / "python3.11", RECENT)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "my venv"}))
    packages.mkdir(parents=True)
    assert make("card")[1:] == [
        "python -m pip install --no-index --find-links carried --editable .[pytest,cuda]",
        "python scripts/card.py --out=card.json",
    ]
    assert sysconfig.get_path("purelib") in (packages / "shared.pth").read_text().splitlines()
