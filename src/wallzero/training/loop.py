"""The method: play games, store their positions, learn from them, choose who plays next, rate it.

`run/driver.py` repeats this, and does all the saving, timing and reporting.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial

from wallzero._support.rng import Purpose
from wallzero.arena.background import BackgroundMatches
from wallzero.net.devices import CPU
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.training.actor import Actor
from wallzero.training.distillation import Teacher, train_student
from wallzero.training.gate import Gate
from wallzero.training.learner import Learners
from wallzero.training.rating import games_due, rate
from wallzero.training.reanalysis import reanalyse
from wallzero.training.replay import Replay
from wallzero.training.schedule import (
    deepened,
    learning_steps,
    lr_factor_after,
    next_checkpoint,
    replay_window,
    scheduled,
)
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages, TimeIsUpError
from wallzero.training.state import RunState, Totals
from wallzero.training.targets import Shard, on_host
from wallzero.workers.base import Workers
from wallzero.workers.progress import Metrics


@dataclass
class Trainer:
    """What is set up once and serves every iteration."""

    workers: Workers
    background: BackgroundMatches
    replay: Replay
    learners: Learners
    teacher: Teacher | None = None
    # One thread for the whole run, since the system's allocator keeps memory for each.
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def iterate(
        self, state: RunState, settings: Settings, stages: Stages
    ) -> tuple[RunState, Metrics]:
        """One iteration. On a CPU its result depends on the state and the settings alone."""
        number, replay, totals = state.latest.iteration + 1, self.replay, state.totals
        current = scheduled(settings, totals.positions)
        engine, teacher = current.engine(state.best.network), self.teacher_after(state)
        gate = Gate(settings, state, self.workers, self.background, stages)

        # Play: the best network against itself, unless a teacher still supplies the games.
        # With `overlap`, a thread meanwhile learns from the games of earlier iterations.
        learn = partial(self.learn, state, current, stages)
        self.learners.shares_cores = overlaps = self.overlaps(current)
        learning = self.thread.submit(learn, totals, is_shown=False) if overlaps else None
        actor = Actor(engine, current, self.workers, stages)
        try:
            if settings.continuous and not teacher:
                played = actor.play_continuous_games(state.unfinished, replay.runtime)
            else:
                played = actor.play_whole_games(number, teacher)
            self.learners.shares_cores = False
            wait([learning] if learning else [])
        except BaseException as error:  # At the deadline, the learner stops by itself.
            self.learners.is_abandoned = not isinstance(error, TimeIsUpError)
            wait([learning] if learning else [])
            raise
        samples, unfinished, metrics = played
        totals = totals._replace(positions=totals.positions + metrics["positions"])

        # Store: the new positions join the replay, where older ones may get fresher targets.
        replay.window = replay_window(settings, totals.positions)
        unsaved = {Shard(number, number): on_host(samples)}
        if count := int(settings.reanalyze * len(replay)):
            key = settings.key(number, Purpose.REANALYSIS)
            with stages.stage("reanalysis", count) as stage:
                revisions = reanalyse(engine, replay, count, key, self.workers, stage)
                unsaved |= replay.revise(revisions, number)
        replay.add(Shard(number, number), samples)

        # Learn: gradient steps on batches from the replay, by the network and by any student.
        latest, losses = learning.result() if learning else learn(totals)
        latest = next_checkpoint(latest, state.latest, settings.model_dump())
        steps = losses["steps"]
        student, progress = train_student(state.student, latest, steps, self.learners, stages)
        metrics |= losses | progress | {"replay": len(replay)}

        # Choose: the new network plays the next games, if it passes the gate or there is none.
        state = gate.judge(RunState(latest, state.best, list(replay.shards), unfinished, student))
        if teacher and gate.has_caught_up(latest, teacher.player):
            totals = totals._replace(has_caught_up=True)
        metrics |= gate.metrics | {"best_iteration": state.best.iteration}

        # Rate: now and then, a match against a fixed opponent says how strong it is.
        if games := games_due(current, totals):
            rating = rate(state.best.network, settings, totals.elo, games, self.workers, stages)
            totals = totals._replace(rated_at=totals.positions, elo=round(rating.elo))
            metrics |= rating._asdict()
        return state._replace(totals=totals, unsaved=unsaved), {"iteration": number} | metrics

    def learn(
        self,
        state: RunState,
        current: Settings,
        stages: Stages,
        totals: Totals,
        is_shown: bool = True,
    ) -> tuple[Checkpoint, Metrics]:
        """Make the next checkpoint, by as many steps as the replay's newest samples call for."""
        replay, learners = self.replay, self.learners
        # A teacher's games are not outdated by the run's progress, so the newest all count.
        taught = replay.newest if len(replay) and self.teacher_after(state) else 0
        replay.window = replay_window(current, totals.positions, least=taught)
        learners.follow(current, lr_factor_after(current, totals.positions))
        origin = state.best if current.gate_resets else state.latest
        origin = deepened(origin, current.blocks, current.seed)
        steps = learning_steps(current, replay.newest) if len(replay) else 0
        with stages.stage("learning", steps, is_shown) as stage:
            latest, losses = learners.of(origin).learn(
                origin, state.latest.iteration + 1, steps, stage
            )
        return latest, {"steps": steps} | losses

    def overlaps(self, current: Settings) -> bool:
        """Whether to learn during self-play, which needs earlier games in the replay."""
        devices = {self.learners.device, *self.workers.devices}
        return can_overlap(current, devices) and len(self.replay) > 0

    def teacher_after(self, state: RunState) -> Teacher | None:
        """Who supplies the next iteration's games, if that is not the run's own network."""
        is_left = self.teacher and state.latest.iteration < self.teacher.iterations
        return self.teacher if is_left and not state.totals.has_caught_up else None


def can_overlap(settings: Settings, devices: set[str]) -> bool:
    """Whether learning may run during self-play: only on a CPU, and not for a custom network."""
    # A second thread would spoil a GPU's graph capture, and a custom module's random numbers.
    return settings.overlap and devices == {CPU} and settings.network != "custom"
