"""An iteration's self-play, from its games to its samples and their metrics."""

from typing import Any, NamedTuple

import numpy as np
import torch

from wallzero._support.rng import Purpose, subkey
from wallzero._support.runtime import Runtime
from wallzero.errors import WallzeroError
from wallzero.game.state import plies_of
from wallzero.search.engine import Engine
from wallzero.self_play.continuous import Stretch, new_slots, play_stretch
from wallzero.self_play.games import SelfPlay, self_play
from wallzero.self_play.plies import Plies
from wallzero.training.data.samples import (
    PackedSamples,
    on_host,
    on_runtime,
    ready_samples,
    samples_of,
)
from wallzero.training.data.teachers import Teaching
from wallzero.training.run.state import Unfinished
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.workers.base import Workers

STAGE = "selfplay"
OPENING_PLIES = 8  # games count as having distinct openings if they differ by this ply


class NewSamples(NamedTuple):
    samples: PackedSamples
    metrics: dict[str, Any]
    unfinished: Unfinished | None = None


class Playing(NamedTuple):
    settings: Settings
    engine: Engine
    workers: Workers
    stages: Stages

    def whole_games(self, number: int, teaching: Teaching | None) -> NewSamples:
        """The games of iteration `number`, each to its end; those of `teaching` if it is given."""
        settings, stages, kept = self.settings, self.stages, self.stages.recall(STAGE)
        key, begun = (
            subkey(0, settings.seed, number, Purpose.SELF_PLAY),
            Plies(**kept) if kept else None,
        )
        order = SelfPlay(self.engine, range(settings.games), key, stages.deadline, begun)
        with stages.stage(STAGE, settings.games) as report:
            if teaching:
                plies, _, is_complete = teaching.games(number - 1, order, self.workers, report)
            else:
                plies, _, is_complete = self_play(order, self.workers, report)
        stages.keep(STAGE, plies._asdict(), is_complete)
        lengths = np.diff(plies.ends(), prepend=0)
        metrics = _describe(plies, places=len(lengths) * int(lengths.max()))
        return NewSamples(
            samples_of(plies, settings), metrics | ({"taught": True} if teaching else {})
        )

    def rounds(self, unfinished: Unfinished | None, runtime: Runtime) -> NewSamples:
        """The next rounds of continuous self-play. The samples are made in `runtime`."""
        settings, stages, kept = self.settings, self.stages, self.stages.recall(STAGE)
        slots, waiting = _fitted(unfinished, settings)
        slots, begun = Unfinished.of(kept) if kept else (slots, waiting.rows(slice(0)))
        left, key = settings.rounds - len(begun.game), subkey(0, settings.seed, Purpose.SELF_PLAY)
        with stages.stage(STAGE, left * settings.games) as report:
            stretch = Stretch(self.engine, slots, left, key, stages.deadline)
            fresh, slots = play_stretch(stretch, self.workers, report)
            log = _one_after_another([waiting, begun, fresh], runtime)
            played = log.rows(slice(len(waiting.game), None))
            stages.keep(STAGE, Unfinished(slots, played).arrays(), len(fresh.game) == left)
            samples, waiting = ready_samples(log, settings, runtime)
            metrics = _describe(played, places=settings.rounds * settings.games)
        return NewSamples(samples, metrics, Unfinished(slots, waiting))


def _one_after_another(parts: list[Plies], runtime: Runtime) -> Plies:
    columns = zip(*(on_runtime(part, runtime) for part in parts), strict=True)
    return Plies._make(runtime.adopt(torch.cat([*map(torch.as_tensor, each)])) for each in columns)


def _fitted(unfinished: Unfinished | None, settings: Settings) -> Unfinished:
    """For `games` slots. If that has changed, new ones begin a game and spare ones are dropped."""
    if unfinished and len(unfinished.slots.game) == settings.games:
        return unfinished
    rounds = len(unfinished.plies.game) if unfinished else 0
    slots, plies = (
        new_slots(settings.games, settings.start),
        Plies.zeros((rounds, settings.games), settings.size),
    )
    if unfinished:
        shared = min(settings.games, len(unfinished.slots.game))
        slots.game[:shared] = unfinished.slots.game[:shared]
        slots.state[:shared] = unfinished.slots.state[:shared]
        for name, column in on_host(unfinished.plies)._asdict().items():
            getattr(plies, name)[:, :shared] = column[:, :shared]
    return Unfinished(slots, plies)


def _describe(plies: Plies, places: int) -> dict[str, Any]:
    """`places` is how many moves the slots would have made, had none stood idle."""
    columns = plies.state, plies.terminated, plies.truncated, plies.value
    state, terminated, truncated, value = map(torch.as_tensor, columns)
    if not value.isfinite().all():
        raise WallzeroError("the network's output is not finite; try precision=fp32")
    ply, ended = torch.as_tensor(plies_of(plies.state)), terminated | truncated
    openings = state[(ply == OPENING_PLIES) | (ended & (ply < OPENING_PLIES))]
    positions = int(state.any(dim=-1).sum())
    return {
        "games": int(ended.sum()),
        "positions": positions,
        "simulations": int(plies.simulations.sum()),
        "draws": int(truncated.sum()),
        "first_player_wins": int((terminated & (ply % 2 == 0)).sum()),
        "openings": len(openings),
        "distinct_openings": len(np.unique(openings.cpu().numpy(), axis=0)),
        "live_share": round(positions / places, 4),
    }
