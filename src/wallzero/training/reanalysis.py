"""Searching old positions again with a newer network."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.deadline import Deadline
from wallzero._support.rng import MAX_SEED
from wallzero.search.engine import Engine
from wallzero.search.kernels.forest import RESULT, requests_for
from wallzero.self_play.games import GPU_SLOTS
from wallzero.training.stages import Stage
from wallzero.workers.base import Worker, Workers
from wallzero.workers.progress import Advance

if TYPE_CHECKING:  # Workers import this module, and the replay would bring PyTorch with it.
    from wallzero.training.replay import Replay


class Revisions(NamedTuple):
    """The positions chosen for reanalysis and their new search results, one row each."""

    age: Integers  # ascending
    key: Integers
    is_done: Array
    policy: Array  # float16 [positions, actions]
    value: Floats


def reanalyse(
    engine: Engine, replay: "Replay", count: int, key: int, workers: Workers, stage: Stage
) -> Revisions:
    """Search `count` positions of the replay again. The random `key` chooses them."""
    revisions = Revisions(**stage.work) if stage.work else _choose(engine, len(replay), count, key)
    requests = requests_for(replay.samples(revisions.age).state, revisions.key)
    left = np.flatnonzero(~revisions.is_done)
    parts = [rows for rows in np.array_split(left, len(workers.devices)) if len(rows)]
    jobs = [(engine, requests[rows], stage.deadline) for rows in parts]
    answers = workers.map(_search_part, jobs, stage.report)
    for rows, results in zip(parts, answers, strict=True):
        done = rows[: len(results)]
        revisions.is_done[done], revisions.value[done] = True, results["value"]
        policy = results["policy"][:, : revisions.policy.shape[1]]
        revisions.policy[done] = policy * (1 - results["met_cap"][:, None])
    stage.keep(revisions._asdict(), bool(revisions.is_done.all()))
    return revisions


def _choose(engine: Engine, stored: int, count: int, key: int) -> Revisions:
    random = np.random.default_rng(key)
    return Revisions(
        age=np.sort(random.choice(stored, count, replace=False)),
        key=random.integers(MAX_SEED, size=count),
        is_done=np.zeros(count, bool),
        policy=np.zeros((count, engine.network.architecture.actions), np.float16),
        value=np.zeros(count, np.float32),
    )


def _search_part(job: tuple[Engine, Array, Deadline], worker: Worker) -> Array:
    engine, requests, deadline = job
    results = [np.empty(0, RESULT)]
    with engine.searcher(worker.device, GPU_SLOTS, engine.settings.max_moves, deadline) as searcher:
        for first in range(0, len(requests), searcher.capacity):
            found = searcher.search(requests[first : first + searcher.capacity])
            if deadline.has_passed():
                break
            results.append(found)
            worker.report(Advance(finished=len(found), positions=len(found)))
    return np.concatenate(results)
