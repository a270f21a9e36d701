import os
import signal

import psutil
import pytest

from wallzero.errors import WallzeroError, WorkerLostError
from wallzero.workers.local import local_workers
from wallzero.workers.progress import Advance


def square_or_fail(job, worker):
    if job == "mistake":
        raise WallzeroError("a mistake")
    if job == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    worker.report(Advance(finished=1))
    return job * job


def test_a_pool_keeps_order_and_relays_progress_and_failures():
    reports = []
    with local_workers(["cpu"] * 2) as pool:
        assert pool.map(square_or_fail, range(7), reports.append) == [0, 1, 4, 9, 16, 25, 36]
        assert len(reports) == 7
        with pytest.raises(WallzeroError, match="a mistake"):
            pool.map(square_or_fail, ["mistake"])
        with pytest.raises(WorkerLostError, match="TypeError"):
            pool.map(square_or_fail, [None])
        with pytest.raises(WorkerLostError, match="has died"):
            pool.map(square_or_fail, ["die"])


def count_to(job, worker):
    for _ in range(job):
        worker.report(Advance(finished=1, positions=2))


def test_a_worker_sends_its_reports_in_few_messages_and_loses_none():
    reports = []
    with local_workers(["cpu"] * 2) as pool:
        pool.map(count_to, [5000, 3], reports.append)
    assert [sum(column) for column in zip(*reports, strict=True)] == [5003, 10_006]
    assert len(reports) < 1000


def priority_of(job, worker):
    return psutil.Process().nice()


@pytest.mark.skipif(os.name != "posix", reason="Windows has classes of priority")
@pytest.mark.parametrize(
    ("workers", "low_priority", "lower_by"), [(2, True, 10), (2, False, 0), (1, True, 0)]
)
def test_only_worker_processes_take_a_low_priority(workers, low_priority, lower_by):
    own = psutil.Process().nice()
    with local_workers(["cpu"] * workers, low_priority) as pool:
        assert pool.map(priority_of, [None]) == [min(19, own + lower_by)]
    assert psutil.Process().nice() == own
