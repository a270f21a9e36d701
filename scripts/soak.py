"""Kill and stall a training run at seeded random moments, and check that nothing changes.

    python scripts/soak.py --kills 50 --stalls 10 --iterations 300 --scaling

It trains one run undisturbed and another under faults, then compares their weights and metrics.
It signals only processes that it started. Needs a POSIX system.
"""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from wallzero.net.formats.loading import load_checkpoint

SMALL = {
    "size": 5,
    "walls": 3,
    "blocks": 1,
    "sims": 8,
    "max_moves": 30,
    "games": 8,
    "batch_size": 32,
    "replay_size": 1000,
    "gate_games": 4,
    "reanalyze": 0.02,
    "cache_megabytes": 4,
}
PATIENCE_SECONDS = 600


class Training:
    """One `wallzero train` command, and every process that it has been seen to start."""

    def __init__(self, run: Path, iterations: int, workers: int, **changes: object) -> None:
        self.run = run
        command = [sys.executable, "-m", "wallzero", "train", "--run", run, "--device", "cpu"]
        command += ["--iterations", iterations, "--workers", workers]
        command += ["--stall-seconds", 60 if workers == 1 else 3]  # A lone worker runs undisturbed.
        command += [f"--set={name}={value}" for name, value in (SMALL | changes).items()]
        with run.with_suffix(".log").open("a") as log:
            self.supervisor = psutil.Popen(list(map(str, command)), stdout=log, stderr=log)
        self.seen = {self.supervisor}

    def descendants(self) -> list[psutil.Process]:
        """The learner, then its workers."""
        found = []
        with suppress(psutil.Error):
            children = self.supervisor.children(recursive=True)
            self.seen.update(children)
            found = [each for each in children if "spawn_main" in " ".join(each.cmdline())]
        return found

    def saved(self) -> int:
        return max(
            (int(file.stem) for file in self.run.glob("checkpoints/*.safetensors")), default=0
        )

    def wait_until(self, condition: Callable[[], object], pause: float = 0.02) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            check(time.monotonic() < deadline, "the run hangs")
            check(self.supervisor.poll() is None, f"the run ended early: see {self.run}.log")
            time.sleep(pause)

    def is_writing_or_past(self, iteration: int) -> bool:
        return any(self.run.glob("**/*.partial")) or self.saved() > iteration

    def wait_for_a_save(self) -> None:
        before = self.saved()
        self.wait_until(lambda: self.saved() > before)

    def finish(self) -> list[tuple[int, float]]:
        """Returns samples of the iteration reached and the megabytes in use."""
        samples = []
        while self.supervisor.poll() is None:
            with suppress(psutil.Error):
                used = sum(
                    each.memory_info().rss for each in [self.supervisor, *self.descendants()]
                )
                samples.append((self.saved(), used / 2**20))
            time.sleep(0.2)
        check(self.supervisor.returncode == 0, f"the run failed: see {self.run}.log")
        self.check_all_gone()
        return samples

    def check_all_gone(self) -> None:
        def survivors() -> list[psutil.Process]:
            return [each for each in self.seen if is_alive(each)]

        self.supervisor.wait(PATIENCE_SECONDS)
        deadline = time.monotonic() + 10
        while survivors() and time.monotonic() < deadline:
            time.sleep(0.05)
        check(not survivors(), f"processes were left behind: {survivors()}")

    def end(self) -> None:
        self.descendants()
        for process in self.seen:
            with suppress(psutil.Error):
                process.kill()


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def check(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {complaint}")


def metrics_of(run: Path) -> list[dict[str, object]]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def results_of(run: Path) -> object:
    """Everything but the timings. The counts of games and positions show one lost or doubled."""
    files = (load_checkpoint(run / f"{name}.safetensors") for name in ("latest", "best"))
    rows = [{k: v for k, v in row.items() if "second" not in k} for row in metrics_of(run)]
    return [file.network.fingerprint for file in files], rows


def _newest_change(run: Path) -> int:
    return run.stat().st_mtime_ns if (run / ".lock").exists() else 0


def run_with_faults(
    run: Path, options: argparse.Namespace, iteration_seconds: float
) -> Counter[str]:
    generator, done = random.Random(options.seed), Counter[str]()
    kills = [("kill", victim) for victim in ("supervisor", "learner", "worker", "writer", "all")]
    stalls = [("stall", victim) for victim in ("worker", "learner")]
    faults = (kills * options.kills)[: options.kills] + (stalls * options.stalls)[: options.stalls]
    generator.shuffle(faults)
    training = Training(run, options.iterations, workers=2)
    try:
        for _ in range(options.early_kills):
            before = _newest_change(run)
            training.wait_until(lambda then=before: _newest_change(run) > then, pause=0)
            time.sleep(generator.uniform(0, 0.02))
            training.end()
            training.check_all_gone()
            training = Training(run, options.iterations, workers=2)
            done["kill while the run is being made or repaired"] += 1
        for fault, victim in faults:
            training.wait_for_a_save()
            learner, *workers = training.descendants()
            time.sleep(generator.uniform(0, iteration_seconds))
            if victim == "writer":
                last = training.saved() + 2  # A write can be too quick to see.
                training.wait_until(partial(training.is_writing_or_past, last), pause=0)
            targets = {
                "supervisor": [training.supervisor],
                "worker": [generator.choice(workers)],
                "all": [training.supervisor, learner, *workers],
            }.get(victim, [learner])
            for target in targets:
                with suppress(psutil.NoSuchProcess):
                    target.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
            done[f"{fault} {victim}"] += 1
            done["left a half-written file"] += any(run.glob("**/*.partial"))
            if training.supervisor in targets:
                training.check_all_gone()
                training = Training(run, options.iterations, workers=generator.choice([2, 3]))
            else:
                training.wait_until(lambda tree=(learner, *workers): not any(map(is_alive, tree)))
        training.finish()
    finally:
        training.end()
    return done


def measure_scaling(folder: Path) -> None:
    """On 9x9, so that the games and the replay outweigh what is fixed."""
    costs = []
    for factor in (1, 10):
        run = folder / f"times_{factor}"
        sizes = {"size": 9, "walls": 10, "games": 32 * factor, "replay_size": 2000 * factor}
        peak = max(used for _, used in Training(run, 4, workers=1, **sizes).finish())
        costs.append((median(row["seconds"] for row in metrics_of(run)[1:]), peak))
        print(f"{factor:>2}x games and replay: {costs[-1][0]:.2f} s an iteration, {peak:.0f} MB")
    # A tenth is allowed for the noise of timing.
    check(
        all(large <= 11 * small for small, large in zip(*costs, strict=True)), "worse than linear"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("kills", 50), ("stalls", 10), ("iterations", 300), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--early-kills", type=int, default=0, help="more, as the run is opened")
    parser.add_argument("--scaling", action="store_true", help="also time ten times the work")
    parser.add_argument("--folder", type=Path, help="an empty one; by default a temporary one")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="wallzero-soak-"))

    calm, rough = folder / "calm", folder / "rough"
    samples = Training(calm, options.iterations, workers=1).finish()
    if options.iterations >= 100:
        early, late = (
            median(used for saved, used in samples if low <= saved / options.iterations < high)
            for low, high in ((0.1, 0.3), (0.8, 1))
        )
        print(
            f"Memory: {early:.0f} MB early, {late:.0f} MB late in {options.iterations} iterations"
        )
        check(late < 1.03 * early, "memory grows")
    faults = run_with_faults(rough, options, median(row["seconds"] for row in metrics_of(calm)))
    print("Faults:", ", ".join(f"{count} {name}" for name, count in sorted(faults.items())))
    check(results_of(rough) == results_of(calm), f"{rough} differs from {calm}")
    print(f"Weights and all {len(metrics_of(rough))} lines of metrics are identical.")
    if options.scaling:
        measure_scaling(folder)


if __name__ == "__main__":
    main()
