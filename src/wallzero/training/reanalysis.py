"""Searching old positions again with a newer network."""

from typing import NamedTuple

import numpy as np

from wallzero.arrays import Array
from wallzero.chance import MAX_SEED
from wallzero.play.selfplay import GPU_SLOTS
from wallzero.play.settings import GameSettings
from wallzero.play.workers import Advance, Post, Report, Workers
from wallzero.search.forest import requests_for
from wallzero.search.searcher import Engine
from wallzero.training.replay import Replay


class Reanalysis(NamedTuple):
    engine: Engine[GameSettings]
    positions: int
    iteration: int
    key: int


class _Searches(NamedTuple):
    engine: Engine[GameSettings]
    requests: Array


def reanalyse(order: Reanalysis, replay: Replay, workers: Workers, report: Report) -> None:
    random = np.random.default_rng(order.key)
    ages = np.sort(random.choice(len(replay), order.positions, replace=False))
    requests = requests_for(replay.states(ages), random.integers(MAX_SEED, size=len(ages)))
    shares = np.array_split(requests, min(len(requests), len(workers.devices)))
    results = workers.map(_search_share, [_Searches(order.engine, each) for each in shares], report)
    replay.revise(ages, np.concatenate(results), order.iteration)


def _search_share(job: _Searches, post: Post) -> Array:
    results = []
    with job.engine.searcher(post.device, GPU_SLOTS, job.engine.settings.max_moves) as searcher:
        for first in range(0, len(job.requests), searcher.capacity):
            results.append(searcher.search(job.requests[first : first + searcher.capacity]))
            post.report(Advance(finished=len(results[-1]), positions=len(results[-1])))
    return np.concatenate(results)
