"""Timing a searcher on the first plies of seeded games."""

import time
from itertools import islice
from typing import NamedTuple

from wallzero.bench.stages import SearcherFactory
from wallzero.game.state import plies_of
from wallzero.self_play.games import SelfPlay, play_rounds, warm_up_plan
from wallzero.self_play.plies import Plies
from wallzero.workers.base import Worker, Workers, split_among
from wallzero.workers.progress import Report


class Trial(NamedTuple):
    make_searcher: SearcherFactory
    plan: SelfPlay
    plies: int
    seconds: float  # it stops at the first whole ply after this long


class Timing(NamedTuple):
    moves_per_second: float
    simulations_per_second: float
    actions: dict[tuple[int, int], int]  # by game and ply


def run_trial(trial: Trial, workers: Workers, report: Report) -> Timing:
    numbers = split_among(trial.plan.games, workers)
    jobs = [trial._replace(plan=trial.plan._replace(games=games)) for games in numbers]
    workers.map(_warm_up, jobs)
    parts = workers.map(_time_part, jobs, report)
    plies, seconds = Plies.joined([part for part, _ in parts]), max(took for _, took in parts)
    places = zip(plies.game.tolist(), plies_of(plies.state).tolist(), strict=True)
    return Timing(
        moves_per_second=len(plies.game) / seconds,
        simulations_per_second=int(plies.simulations.sum()) / seconds,
        actions=dict(zip(places, plies.action.tolist(), strict=True)),
    )


def _warm_up(trial: Trial, worker: Worker) -> None:
    _time_part(trial._replace(plan=warm_up_plan(trial.plan, worker.device), plies=1), worker)


def _time_part(trial: Trial, worker: Worker) -> tuple[Plies, float]:
    rounds = []
    with trial.make_searcher(trial.plan, worker.device) as searcher:
        began = time.perf_counter()
        for plies in islice(play_rounds(searcher, trial.plan, worker.report), trial.plies):
            rounds.append(plies)
            if time.perf_counter() - began > trial.seconds:
                break
        seconds = time.perf_counter() - began
    return Plies.joined(rounds), seconds
