"""An iteration's self-play, from its games to its samples and their metrics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from wallzero._support.rng import Purpose
from wallzero._support.runtime import Runtime
from wallzero.game.state import plies_of
from wallzero.search.batched import require_finite
from wallzero.search.engine import Engine
from wallzero.self_play.games import SelfPlay, play_continuously, self_play, slots_after
from wallzero.self_play.plies import Plies
from wallzero.training.distillation import Teacher
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.training.state import Unfinished
from wallzero.training.targets import PackedSamples, on_host, ready_samples, samples_of
from wallzero.workers.base import Workers
from wallzero.workers.progress import Metrics

STAGE = "selfplay"
OPENING_PLIES = 8  # games count as having distinct openings if they differ by this ply
_STORED_AS = {"policy": torch.float16}
_ITERATION_STRIDE = 2**40  # keeps game numbers unique, as each iteration counts from 0


class Experience(NamedTuple):
    samples: PackedSamples
    unfinished: Unfinished | None
    metrics: Metrics


class Actor(NamedTuple):
    engine: Engine
    settings: Settings
    workers: Workers
    stages: Stages

    def play_whole_games(self, iteration: int, teacher: Teacher | None = None) -> Experience:
        """Play one iteration's games to their ends. A teacher, if given, supplies them."""
        settings, seed = self.settings, self.settings.key(iteration, Purpose.SELF_PLAY)
        with self.stages.stage(STAGE, settings.games) as stage:
            plan = SelfPlay(self.engine, range(settings.games), seed, stage.deadline)
            begun = Plies(**stage.work) if stage.work else None
            if teacher:
                played = teacher.play(iteration, plan, self.workers, stage.report, begun)
            else:
                played = self_play(plan, self.workers, stage.report, begun)
            stage.keep(played.plies._asdict(), played.is_complete)
        lengths = np.diff(played.plies.ends(), prepend=0)
        metrics = _describe(played.plies, settings, capacity=len(lengths) * int(lengths.max()))
        samples = samples_of(played.plies, settings)
        samples.game[:] += iteration * _ITERATION_STRIDE
        return Experience(samples, None, metrics | ({"taught": True} if teacher else {}))

    def play_continuous_games(self, unfinished: Unfinished | None, runtime: Runtime) -> Experience:
        """Play the next rounds of continuous self-play, and make their samples in `runtime`."""
        settings, seed = self.settings, self.settings.key(Purpose.SELF_PLAY)
        with self.stages.stage(STAGE, settings.rounds * settings.games) as stage:
            plan = SelfPlay(self.engine, range(settings.games), seed, stage.deadline)
            slots, waiting = _fitted(unfinished, plan)
            slots, begun = (
                Unfinished.of(stage.work) if stage.work else (slots, waiting.rows(slice(0)))
            )
            plan = plan.at(slots)._replace(rounds=settings.rounds - len(begun.game))
            if rounds := play_continuously(plan, self.workers, stage.report):
                slots = slots_after(on_host(rounds[-1]), plan.rule)
            fresh = [Plies._make(column[None] for column in each) for each in rounds]
            log = _one_after_another([waiting, begun, *fresh], runtime)
            played = log.rows(slice(len(waiting.game), None))
            stage.keep(Unfinished(slots, played).arrays(), len(rounds) == plan.rounds)
            samples, waiting = ready_samples(log, settings, runtime)
            metrics = _describe(played, settings, capacity=settings.rounds * settings.games)
        return Experience(samples, Unfinished(slots, waiting), metrics)


def _one_after_another(parts: Sequence[Plies], runtime: Runtime) -> Plies:
    """Concatenate plies `[rounds, slots]` on the device of `runtime`, with float16 policies."""
    columns = {}
    for name, column in zip(Plies._fields, zip(*parts, strict=True), strict=True):
        tensors = (torch.as_tensor(each, dtype=_STORED_AS.get(name)) for each in column)
        placed = [torch.as_tensor(runtime.adopt(each)) for each in tensors]
        columns[name] = runtime.adopt(torch.cat(placed))
    return Plies(**columns)


def _fitted(unfinished: Unfinished | None, plan: SelfPlay) -> Unfinished:
    """Fit the games in progress to the plan's slots: add new games, or drop the spare ones."""
    count, slots = len(plan.games), plan.slots
    if unfinished and len(unfinished.slots.game) == count:
        return unfinished
    plies = Plies.zeros(
        (len(unfinished.plies.game) if unfinished else 0, count), plan.rule.start.size
    )
    if unfinished:
        shared = min(count, len(unfinished.slots.game))
        slots.game[:shared] = unfinished.slots.game[:shared]
        slots.state[:shared] = unfinished.slots.state[:shared]
        for name, column in on_host(unfinished.plies)._asdict().items():
            getattr(plies, name)[:, :shared] = column[:, :shared]
    return Unfinished(slots, plies)


def _describe(plies: Plies, settings: Settings, capacity: int) -> Metrics:
    """Compute self-play's metrics. `capacity` is slots times rounds: the most moves possible."""
    columns = plies.state, plies.terminated, plies.truncated, plies.value
    state, terminated, truncated, value = map(torch.as_tensor, columns)
    require_finite(value.sum().cpu().numpy())
    ply, ended = torch.as_tensor(plies_of(plies.state)), terminated | truncated
    openings = state[(ply == OPENING_PLIES) | (ended & (ply < OPENING_PLIES))]
    positions = int(state.any(dim=-1).sum())
    return {
        "games": int(ended.sum()),
        "positions": positions,
        "simulations": int(plies.simulations.sum()),
        "draws": int((truncated & (ply + 1 >= settings.max_moves)).sum()),
        "first_player_wins": int((terminated & (ply % 2 == 0)).sum()),
        "openings": len(openings),
        "distinct_openings": len(np.unique(openings.cpu().numpy(), axis=0)),
        "live_share": round(positions / capacity, 4),
    }
