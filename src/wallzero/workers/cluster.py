"""Workers on a Ray cluster. This is the only module that imports Ray.

A job is a pure function of its arguments, so when a node is lost Ray simply runs its jobs again
elsewhere, and each still has exactly one answer.
"""

import io
import logging
import os
import pickle
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from wallzero._support.deadline import INTERRUPTION
from wallzero._support.extras import require_extra
from wallzero._support.processes import environment
from wallzero.errors import WallzeroError, WorkerLostError
from wallzero.net.architecture import Network
from wallzero.net.devices import CPU
from wallzero.workers.base import Answer, Job, Task, Worker, Workers
from wallzero.workers.progress import REPORT_SECONDS, Advance, Report, report_nothing, throttled

LOCAL = "local"
_GPU = "cuda:0"  # Ray shows a task only the GPU that it was given.
_NETWORKS_KEPT = 4
_RETRIES = 10

# Even with usage statistics off, Ray's head asks the clouds' metadata addresses where it runs, and
# it has no switch for that. Given a proxy without a host, it fails before it opens a socket.
NO_WEB = {"http_proxy": "http://", "no_proxy": "localhost,127.0.0.1"}


class Cluster(NamedTuple):
    address: str
    device: str  # its `cpu`s, its `cuda` GPUs, or `auto`: the GPUs if it has any
    cores: int | None  # of a `local` cluster


def find_cluster(address: str, device: str, cores: int | None) -> Cluster:
    require_extra("ray")
    if device not in ("auto", CPU, "cuda"):
        raise WallzeroError(f"with --ray, games are played on auto, cpu or cuda; not {device!r}")
    return Cluster(address, device, cores)


@contextmanager
def ray_workers(cluster: Cluster) -> Iterator[Workers]:
    address, device, cores = cluster
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    own_cluster: dict[str, Any] = {}
    if address == LOCAL:
        # Read at import. Without it Ray listens on the LAN's address, even if given 127.0.0.1.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        own_cluster = {"num_cpus": cores, "include_dashboard": False}
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        with environment(NO_WEB if address == LOCAL else {}):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own_cluster)
    except ConnectionError as error:  # The head may be back by the watchdog's next try.
        raise WorkerLostError(f"cannot reach the Ray cluster at {address}: {error}") from error
    except (ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise WallzeroError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has replaced it.
        has_gpus = bool(ray.cluster_resources().get("GPU"))
        if device == "cuda" and not has_gpus:
            raise WallzeroError(f"the Ray cluster at {address} has no GPU")
        yield RayWorkers(ray, _GPU if has_gpus and device != CPU else CPU)
    finally:
        ray.shutdown()


class RayWorkers:
    def __init__(self, ray: Any, device: str) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._ray, self._device = ray, device
        self._networks: dict[str, Any] = {}  # references into Ray's object store, by fingerprint
        # A process stays bound to its first GPU, so it must not live to be given another.
        gpu = {} if device == CPU else {"num_gpus": 1, "max_calls": 1}
        self._remote_job = ray.remote(num_cpus=1, max_retries=_RETRIES, **gpu)(_run_job)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._progress = (
            ray.remote(_Progress).options(num_cpus=0, scheduling_strategy=here).remote()
        )

    @property
    def devices(self) -> Sequence[str]:
        """The device of each worker at this moment; nodes may join and leave."""
        count = self._ray.cluster_resources().get("CPU" if self._device == CPU else "GPU", 0)
        return [self._device] * max(1, int(count))

    def map(
        self, task: Task[Job, Answer], jobs: Sequence[Job], report: Report = report_nothing
    ) -> list[Answer]:
        waiting = references = [self._submit(task, job) for job in jobs]
        while waiting:
            _, waiting = self._ray.wait(waiting, num_returns=len(waiting), timeout=REPORT_SECONDS)
            if any(advance := self._ray.get(self._progress.take.remote(INTERRUPTION.is_set()))):
                report(advance)
        answers: list[Answer] = self._ray.get(references)
        for answer in answers:
            if isinstance(answer, WallzeroError):
                raise answer
        return answers

    def _submit(self, task: Task[Job, Answer], job: Job) -> Any:
        """Start a job. Networks go through Ray's object store, so a node fetches each only once."""
        pickler = _JobPickler(buffer := io.BytesIO())
        pickler.dump((task, job))
        stored = [self._stored(network) for network in pickler.networks]
        return self._remote_job.remote(buffer.getvalue(), self._device, self._progress, *stored)

    def _stored(self, network: Network) -> Any:
        reference = self._networks.pop(network.fingerprint, None) or self._ray.put(network)
        recent = list(self._networks.items())[1 - _NETWORKS_KEPT :]
        self._networks = dict([*recent, (network.fingerprint, reference)])
        return reference


class _JobPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.networks: list[Network] = []

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, Network):
            return None
        self.networks.append(value)
        return len(self.networks) - 1


class _JobUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, networks: Sequence[Network]) -> None:
        super().__init__(io.BytesIO(content))
        self._networks = networks

    def persistent_load(self, index: int) -> Network:
        return self._networks[index]


class _Progress:
    """Collects the workers' progress for the driver, and passes an interruption back to them."""

    def __init__(self) -> None:
        self._total, self._is_interrupted = Advance(), False

    def add(self, advance: Advance) -> bool:
        self._total = self._total.plus(advance)
        return self._is_interrupted

    def take(self, is_interrupted: bool) -> Advance:
        self._is_interrupted = is_interrupted
        total, self._total = self._total, Advance()
        return total


def _run_job(content: bytes, device: str, progress: Any, *networks: Network) -> object:
    import ray

    task, job = _JobUnpickler(content, networks).load()
    INTERRUPTION.clear()

    def send(advance: Advance) -> None:
        if ray.get(progress.add.remote(advance)):
            INTERRUPTION.set()

    try:
        with throttled(send) as report:
            return task(job, Worker(device, report))
    except WallzeroError as error:
        return error
