"""Searching old positions again with a newer network."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.deadline import Deadline
from wallzero._support.rng import MAX_SEED
from wallzero.search.engine import Engine
from wallzero.search.kernels.forest import RESULT, requests_for
from wallzero.self_play.games import GPU_SLOTS
from wallzero.workers.base import Worker, Workers
from wallzero.workers.progress import Advance, Report

if TYPE_CHECKING:  # Workers import this module, and the replay would bring PyTorch with it.
    from wallzero.training.data.replay import Replay


class Reanalysis(NamedTuple):
    engine: Engine
    positions: int
    key: int
    deadline: Deadline


class Revisions(NamedTuple):
    """A row for each position to be searched again."""

    age: Integers  # rising
    key: Integers
    is_done: Array
    policy: Array  # float16 [positions, actions]
    value: Floats


def reanalyse(
    order: Reanalysis, replay: "Replay", workers: Workers, report: Report, begun: Revisions | None
) -> Revisions:
    """Search until all are done, or the deadline passes."""
    revisions = begun or _choose(order, replay)
    requests = requests_for(replay.states(revisions.age), revisions.key)
    left = np.flatnonzero(~revisions.is_done)
    shares = [rows for rows in np.array_split(left, len(workers.devices)) if len(rows)]
    answers = workers.map(_search_share, [(order, requests[rows]) for rows in shares], report)
    for rows, results in zip(shares, answers, strict=True):
        done = rows[: len(results)]
        revisions.is_done[done], revisions.value[done] = True, results["value"]
        policy = results["policy"][:, : revisions.policy.shape[1]]
        revisions.policy[done] = policy * (1 - results["met_cap"][:, None])
    return revisions


def _choose(order: Reanalysis, replay: "Replay") -> Revisions:
    random, count = np.random.default_rng(order.key), order.positions
    return Revisions(
        age=np.sort(random.choice(len(replay), count, replace=False)),
        key=random.integers(MAX_SEED, size=count),
        is_done=np.zeros(count, bool),
        policy=np.zeros((count, order.engine.network.architecture.actions), np.float16),
        value=np.zeros(count, np.float32),
    )


def _search_share(job: tuple[Reanalysis, Array], worker: Worker) -> Array:
    (engine, _, _, deadline), requests = job
    results = [np.empty(0, RESULT)]
    with engine.searcher(worker.device, GPU_SLOTS, engine.settings.max_moves, deadline) as searcher:
        for first in range(0, len(requests), searcher.capacity):
            found = searcher.search(requests[first : first + searcher.capacity])
            if deadline.has_passed():
                break
            results.append(found)
            worker.report(Advance(finished=len(found), positions=len(found)))
    return np.concatenate(results)
