"""Try everything that needs an NVIDIA GPU, within nine minutes, and write one JSON file.

    python scripts/card.py --out card.json

Each stage is a process of its own with a time limit, so one that fails or hangs stops no other.
The file is written again after each. The exit status is 1 if any stage failed.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from wallzero.training.run.history import read_history

ROOT = Path(__file__).parents[1]
DESCRIBE = (
    "import json, torch; print(json.dumps({'card': torch.cuda.get_device_name(), "
    "'torch': torch.__version__, 'cuda': torch.version.cuda}))"
)


class Stage(NamedTuple):
    name: str
    seconds: float  # Its own share; it may also use what earlier stages left over.
    arguments: list[str]  # to Python
    log: Path | None = None  # a run's metrics, which are kept with its result


def is_for_gpus(module: Path) -> bool:
    return "\n@pytest.mark.cuda\n" in module.read_text(encoding="utf-8")


def stages(run: Path, opponent: str) -> list[Stage]:
    """The first `verify` compiles the kernels, which every later stage then finds on disk."""

    def wallzero(*arguments: object) -> list[str]:
        return ["-m", "wallzero", *map(str, arguments), "--device", "cuda", "--json"]

    # Other test modules import packages, such as OpenSpiel, that need not be installed.
    modules = [str(path) for path in ROOT.glob("tests/*/test_*.py") if is_for_gpus(path)]
    tests = ["-m", "pytest", "-m", "cuda", "--need-gpu", "-q", "-n4", "--tb=short", *modules]
    # The reference search is plain Python, and takes about 0.1 s a simulation.
    verify = "verify", "default", "--plies", 10, "--sims", 8, "--precision"
    bench = "bench", "--seconds", 3, "--stage"
    rungs = {"cudnn": 15, "fused": 30, "selfplay": 35, "learning": 25}
    training = wallzero("train", "--run", run, "--preset", "gpu", "--minutes", 1)
    return [
        Stage("machine", 20, ["-c", DESCRIBE]),
        Stage("verify fp32", 110, wallzero(*verify, "fp32")),
        Stage("verify fp16", 45, wallzero(*verify, "fp16")),
        Stage("tests", 85, tests),
        *(Stage(name, share, wallzero(*bench, name)) for name, share in rungs.items()),
        Stage("training", 95, training, run / "metrics.jsonl"),
        Stage("duel", 30, wallzero("duel", run, opponent, "--sims", 100, "--games", 200)),
        # Last, since it may need all the time that the others have left over.
        Stage("standard", 50, wallzero(*bench, "standard")),
    ]


def run_stage(stage: Stage, seconds: float) -> dict[str, object]:
    began = time.monotonic()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = psutil.Popen([sys.executable, *stage.arguments], stdout=out, stderr=err, cwd=ROOT)
        try:
            status = "passed" if process.wait(max(0, seconds)) == 0 else "failed"
        except psutil.TimeoutExpired:
            status = "timed out"
        finally:
            end_tree(process)
        out.seek(0), err.seek(0)
        printed, complaints = out.read(), err.read()
    report = {"status": status, "seconds": round(time.monotonic() - began, 1)}
    try:
        report["result"] = json.loads(printed)
    except ValueError:
        report["output"] = printed[-8000:]
    if stage.log:
        report["log"] = read_history(stage.log).rows
        if status == "passed" and not report["log"]:
            report["status"] = "finished no iteration"
    return report | {"messages": complaints[-4000:]}


def end_tree(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def run_all(plan: list[Stage], out: Path) -> bool:
    reports, deadline = {}, time.monotonic()
    for stage in plan:
        deadline += stage.seconds
        reports[stage.name] = report = run_stage(stage, deadline - time.monotonic())
        print(f"{stage.name}: {report['status']} in {report['seconds']} s", flush=True)
        out.write_text(json.dumps({"format_version": 1, "stages": reports}, indent=1))
    return all(report["status"] == "passed" for report in reports.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("card.json"))
    parser.add_argument("--opponent", default="default", help="a PLAYER for the trained network")
    parser.add_argument("--run", type=Path, help="keep the training here, in a new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = (options.run or Path(scratch)).resolve()
        sys.exit(not run_all(stages(run, options.opponent), options.out))


if __name__ == "__main__":
    main()
