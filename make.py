"""Run a task in a virtual environment that is made for it, on Linux, macOS or Windows.

    python3 make.py demo        # on Windows: py make.py demo

These variables of the environment change what it does:

    VENV      the virtual environment's folder
    DEMO_RUN  the folder of the demo's run
    CUDA      the extra for the GPU: cuda, cuda12, or nothing for none
    WHEELS    a folder that the task `wheels` fills, and that other tasks then install from
              without a network. They also use what the Python that runs this file already has.
    TORCH     for `wheels`, the version of PyTorch on the machine that will use them

This file needs only Python 3.8, and looks for a newer one by itself.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
WHEELS = os.environ.get("WHEELS")
VENV = ROOT / os.environ.get("VENV", ".venv-offline" if WHEELS else ".venv")
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
MINOR_VERSIONS = (13, 12, 11, 14)  # of Python 3; those that the libraries know best come first
IS_RECENT = f"import sys; sys.exit(sys.version_info < (3, {min(MINOR_VERSIONS)}))"
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"
LINT_JAVASCRIPT = ["npx", "--yes", "@biomejs/biome@2.6.12", "lint", "--error-on-warnings"]


class Task(NamedTuple):
    extras: list[str]
    commands: list[list[str]]
    last_words: str = ""


def tasks(gpu: str) -> dict[str, Task]:
    """`gpu` is the extra for this machine's GPU, if it has one."""

    def program(name: str, *arguments: str) -> list[str]:
        return [str(PROGRAMS / name), *arguments]

    folder = os.environ.get("DEMO_RUN", "runs/demo")
    untrained = f"{folder}/checkpoints/000000.safetensors"
    demo = [
        program("wallzero", "train", "--run", folder, "--minutes", "3"),
        program("wallzero", "duel", folder, untrained, "--games", "40", "--sims", "32"),
    ]
    next_step = (
        "\nIn that duel, A was the network that you have just trained, and B was the same network "
        "before\nit had learnt anything. To play against yours in the browser, type:\n\n    "
        + as_typed([os.path.relpath(PROGRAMS / "wallzero", ROOT), "play", folder])
    )
    test = program("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup")
    lint = [program("ruff", "check", "."), program("ruff", "format", "--check", ".")]
    lint += [program("mypy"), program("lint-imports"), LINT_JAVASCRIPT]
    on_gpu = ["pytest", gpu or "cuda"]
    download = ["-m", "pip", "download", "--dest", WHEELS or "wheels", "hatchling", "editables"]
    pin = [f"torch=={os.environ['TORCH']}"] if os.environ.get("TORCH") else []
    return {
        "demo": Task(["web", "plot", *filter(None, [gpu])], demo, next_step),
        "test": Task(["dev"], [test]),
        "lint": Task(["dev"], lint),
        "card": Task(on_gpu, [program("python", "scripts/card.py", "--out=card.json")]),
        "wheels": Task([], [program("python", *download, package_with(on_gpu), *pin)]),
        "venv": Task([], []),
    }


def as_typed(command: list[str]) -> str:
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def package_with(extras: list[str]) -> str:
    return f".[{','.join(extras)}]"


def gpu_extra() -> str:
    """The extra that suits the NVIDIA GPUs and their driver, or "" if neither extra would work.

    PyTorch's usual wheels have CUDA only on Linux. CUDA 13 needs driver 580 and compute capability
    7.5, and CUDA 12 needs driver 525.
    """
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    with suppress(OSError, ValueError):  # no driver, no GPU, or a driver too old for the query
        rows = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
        gpus = [row.split(",") for row in rows]
        driver, capability = min((int(first.split(".")[0]), float(last)) for first, last in gpus)
        if sys.platform == "linux" and driver >= 525:
            return "cuda" if driver >= 580 and capability >= 7.5 else "cuda12"
    return ""


def succeeds(command: list[str]) -> bool:
    with suppress(OSError):
        return subprocess.run(command, capture_output=True).returncode == 0
    return False


def recent_python() -> list[str]:
    candidates = [[sys.executable]]
    for minor in MINOR_VERSIONS:
        candidates += [[f"python3.{minor}"], ["py", f"-3.{minor}"]]
    for python in candidates:
        if succeeds([*python, "-c", IS_RECENT]):
            return python
    sys.exit(
        f"wallzero needs Python 3.{min(MINOR_VERSIONS)} or later, and none was found. "
        "Install one from python.org or by your package manager, and run this again."
    )


def make_environment() -> None:
    """If its Python is old or gone, it is made again, but only if `install` has filled it."""
    own_python = str(PROGRAMS / "python")
    if succeeds([own_python, "-c", IS_RECENT]):
        if not succeeds([own_python, "-c", "import pip"]):  # `uv venv` leaves it out.
            run([own_python, "-m", "ensurepip"])
        return
    python = recent_python()
    if (VENV / "pyvenv.cfg").exists():
        if not any(VENV.glob(".installed*")):
            sys.exit(f"The Python of {VENV} is too old or broken. Delete that folder, or set VENV.")
        shutil.rmtree(VENV)
    run([*python, "-m", "venv", str(VENV)])


def share_packages() -> None:
    """Let the environment import what this Python has, such as PyTorch, without changing any of it.

    The prefix is added too, since that is where numba-cuda looks for NVIDIA's libraries.
    """
    if sys.version_info < (3, min(MINOR_VERSIONS)):
        return
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    lines = [*folders, f"import site; site.PREFIXES.append({sys.prefix!a})"]
    own = sysconfig.get_path("purelib", "venv", {"base": str(VENV)})
    Path(own, "shared.pth").write_text("\n".join(lines))


def install(extras: list[str], has_gpu: bool) -> None:
    done = VENV / "-".join([".installed", *extras])
    if done.exists() and done.stat().st_mtime >= (ROOT / "pyproject.toml").stat().st_mtime:
        return
    pip = [str(PROGRAMS / "python"), "-m", "pip", "install"]
    if WHEELS:
        share_packages()
        pip += ["--no-index", "--find-links", WHEELS]
    elif sys.platform == "linux" and not has_gpu:
        print("Looking for PyTorch's CPU build, which saves 5 GB of CUDA libraries", flush=True)
        patience = ["--retries", "1", "--timeout", "15"]
        if not succeeds([*pip, *patience, "--no-deps", "--index-url", CPU_BUILDS, "torch"]):
            print("It cannot be had, so the usual build is taken", flush=True)
    run([*pip, "--editable", package_with(extras)])
    done.touch()


def run(command: list[str]) -> None:
    print(as_typed(command), flush=True)
    program = shutil.which(command[0]) or sys.exit(f"{command[0]} is needed, and was not found")
    process = subprocess.Popen([program, *command[1:]], cwd=ROOT)
    while process.returncode is None:
        with suppress(KeyboardInterrupt):  # It gets Ctrl-C too, and is given time to save its work.
            process.wait()
    if process.returncode:
        sys.exit(process.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    gpu = os.environ.get("CUDA", gpu_extra())
    known = tasks(gpu)
    parser.add_argument("task", choices=known, help="venv makes an empty environment")
    name = parser.parse_args().task
    task = known[name]
    make_environment()
    if task.extras:
        install(task.extras, has_gpu=bool(gpu) or name == "card")
    for command in task.commands:
        run(command)
    if task.last_words:
        print(task.last_words)


if __name__ == "__main__":
    main()
