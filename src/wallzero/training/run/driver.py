"""Running the iterations of `loop.py` in a run folder: setting up, saving, timing and stopping."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from wallzero._support.deadline import NEVER, Deadline
from wallzero._support.resources import available_cores
from wallzero.arena.background import BackgroundMatches
from wallzero.net.devices import is_cuda, reporting_out_of_memory, runtime_on
from wallzero.training.distillation import open_teacher
from wallzero.training.learner import Learners
from wallzero.training.loop import Trainer, can_overlap
from wallzero.training.replay import Replay
from wallzero.training.run.folder import RunFolder
from wallzero.training.run.introduction import introduce
from wallzero.training.run.length import RunLength
from wallzero.training.run.placement import Machine, choose_hardware
from wallzero.training.run.recovery import read_shards
from wallzero.training.run.start import Recipe, begin_run, continue_run, plan_run
from wallzero.training.run.suspension import resume, suspend
from wallzero.training.schedule import phases
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages, TimeIsUpError
from wallzero.training.state import RunState
from wallzero.training.targets import on_host
from wallzero.workers.base import Workers
from wallzero.workers.hardware import open_workers
from wallzero.workers.progress import Metrics, Observer

LEAST_SECONDS = 4
"""The least time that a command trains for, so that very short limits still make progress."""
_PREPARING = "Preparing kernels (slow only the first time)"


def train(
    path: Path, recipe: Recipe, length: RunLength, machine: Machine, observer: Observer
) -> RunState:
    # PyTorch takes a thread for each of the host's cores, whatever a container's quota.
    torch.set_num_threads(min(torch.get_num_threads(), available_cores()))
    folder = RunFolder(path)
    new_run = None if folder.has_begun else plan_run(recipe, machine, observer)
    with folder.locked():
        if new_run and not folder.has_begun:
            settings, state = begin_run(folder, new_run)
        else:
            settings, state = continue_run(folder, recipe, machine, observer)
        if (reached := state.latest.iteration) >= length.last_iteration(settings.iterations):
            observer.note(f"Nothing to do: ask for more than {reached} with --iterations")
            return state

        with (
            _open_workers(settings, state, machine, observer) as workers,
            reporting_out_of_memory(),
        ):
            if length.deadline is not None:
                with observer.stage(_PREPARING, None):
                    _warm_up(settings, state, workers, machine)
            state = introduce(settings, state, workers, machine, observer)
            source = state.latest.notes.get("teaching")
            teacher = open_teacher(source, path, settings) if source else None
            replay = Replay(
                settings, runtime_on(machine.replay_device), read_shards(folder, state.shards)
            )
            length = length.resumed()
            lr_factor = partial(length.lr_factor, settings.decay_share)
            learners = Learners(
                settings, replay, machine.learner_device, recipe.objective, lr_factor
            )
            with closing(BackgroundMatches(machine.cores - 1)) as background:
                trainer = Trainer(workers, background, replay, learners, teacher)
                return _repeat(trainer, folder, settings, state, length, observer)


def _open_workers(
    settings: Settings, state: RunState, machine: Machine, observer: Observer
) -> AbstractContextManager[Workers]:
    engine = settings.engine(state.best.network)
    with observer.stage(_PREPARING, None):
        engine.warm_up()
        hardware = choose_hardware(machine, engine, settings.games, observer)
    # The workers can fill any core that is free, but the learner cannot make up for lost time.
    overlaps = any(can_overlap(phase, {machine.learner_device}) for phase in phases(settings))
    games = max(phase.games for phase in phases(settings))
    return open_workers(hardware, games, low_priority=overlaps)


def _warm_up(settings: Settings, state: RunState, workers: Workers, machine: Machine) -> None:
    """Run a tiny iteration and throw it away, so that every kernel is compiled."""
    tiny = dict.fromkeys(("sims", "max_moves", "rounds", "batch_size", "replay_size"), 2)
    tiny |= {"games": len(workers.devices), "steps": 1, "horizon": 1, "cache_megabytes": 1}
    off = dict.fromkeys(("gate_games", "minimax_every", "student_blocks", "student_channels"), 0)
    brief = settings.model_copy(
        update=tiny | off | {"student_block_kinds": "", "capture_steps": False}
    )
    replay = Replay(brief, runtime_on(machine.replay_device))
    trainer = Trainer(
        workers, BackgroundMatches(0), replay, Learners(brief, replay, machine.learner_device)
    )
    trainer.iterate(RunState(state.latest, state.latest), brief, Stages(Observer(), NEVER))


def _repeat(
    trainer: Trainer,
    folder: RunFolder,
    settings: Settings,
    state: RunState,
    length: RunLength,
    observer: Observer,
) -> RunState:
    last = length.last_iteration(settings.iterations)
    trainer.learners.of(state.latest)
    deadline = Deadline(time.time() + max(length.seconds_left, LEAST_SECONDS))
    stages = Stages(observer, deadline)
    resume(folder.suspended_file, stages, state.latest, settings, observer)
    if teacher := trainer.teacher_after(state):
        observer.note(
            f"Self-play begins after iteration {teacher.iterations} at the latest; "
            f"until then the games come from {teacher.source}"
        )

    def announce(metrics: Metrics) -> None:
        left = (last - metrics["iteration"]) * metrics["seconds"]
        observer.iteration(metrics, max(0, min(left, length.seconds_left)))

    with ThreadPoolExecutor(1) as thread:
        saver = _Saver(folder, state, thread, announce)
        while True:
            try:
                following, metrics = trainer.iterate(state, settings, stages)
            except TimeIsUpError:
                saver.finish()
                suspend(folder.suspended_file, stages, state.latest, settings)
                number = state.latest.iteration + 1
                observer.note(f"Time is up; iteration {number} is saved as far as it got")
                return state
            with stages.stage("saving", None):
                saver.finish()
            if (shape := following.latest.network.architecture) != settings.architecture:
                observer.note(f"The network is now {shape.blocks}x{shape.channels}")
                settings = settings.model_copy(update=dict(shape))
            metrics |= _bookkeeping(settings, state, stages, metrics, trainer.learners)
            state, stages = following.recorded(metrics), Stages(observer, deadline)
            saver.begin(state)
            is_last = state.latest.iteration >= last or length.seconds_left <= 0
            if is_last or "changed" in metrics or observer.can_stop or not settings.continuous:
                saver.finish()
            if "changed" in metrics:
                folder.write_settings(settings)
            if is_last or observer.has_stopped:
                return state


@dataclass
class _Saver:
    """Saves one iteration at a time on a thread, so that the next need not wait for the disk."""

    folder: RunFolder
    newest: RunState
    thread: ThreadPoolExecutor
    announce: Callable[[Metrics], None]
    saving: Future[None] | None = None

    def begin(self, state: RunState) -> None:
        """Start saving `state`. The previous save must have been finished with `finish`.

        Arrays go to the host first: using a GPU on the thread would spoil a CUDA graph capture.
        """
        if unfinished := state.unfinished:
            state = state._replace(unfinished=unfinished._replace(plies=on_host(unfinished.plies)))
        self.saving = self.thread.submit(self.folder.commit, state, self.newest)
        self.newest = state

    def finish(self) -> None:
        if self.saving:
            self.saving.result()
            self.saving = None
            self.announce(self.newest.record["metrics"])


def _bookkeeping(
    settings: Settings, before: RunState, stages: Stages, counts: Metrics, learners: Learners
) -> Metrics:
    """Return the metrics of time, speed and memory, and the settings that have just changed."""
    previous, seconds = before.record["metrics"] or {}, stages.total_seconds
    times = {f"{name}_seconds": each for name, each in stages.seconds.items()}
    times |= {"seconds": seconds, "total_seconds": previous.get("total_seconds", 0) + seconds}
    samples, device = counts["steps"] * learners.settings.batch_size, learners.device
    rates = {
        "simulations_per_second": counts["simulations"] / times["selfplay_seconds"],
        "samples_per_second": samples / times["learning_seconds"],
    }
    changed = {
        name: value for name, value in settings if before.latest.settings.get(name, value) != value
    }
    if is_cuda(device):
        rates["card_megabytes"] = torch.cuda.memory_reserved(device) / 2**20
    rounded = {name: round(each, 3) for name, each in (times | rates).items()}
    return rounded | ({"changed": changed} if changed else {})
