"""Train on a two-node Ray cluster, killing a node in mid-iteration. Prints what happened as JSON.

Run it only in a network namespace of its own: `unshare --net python ray_scenario.py FOLDER`.
"""

import fcntl
import json
import os
import secrets
import socket
import struct
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from ray_jobs import process_of, wait_for_the_deadline
from wallzero._support.deadline import INTERRUPTION, NEVER
from wallzero._support.processes import environment
from wallzero.training.run.driver import train
from wallzero.training.run.length import RunLength
from wallzero.training.run.placement import Machine
from wallzero.training.run.start import Recipe
from wallzero.workers import cluster as ray_workers
from wallzero.workers.cluster import NO_WEB, Cluster
from wallzero.workers.progress import Observer

SETTINGS = {"blocks": 1, "sims": 48, "games": 8, "max_moves": 30, "steps": 3, "gate_games": 3}
SET_INTERFACE_FLAGS, UP = 0x8914, 1


def raise_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


class Saboteur(Observer):
    def __init__(self, kill):
        self._kill, self._iterations, self.notes = kill, 0, []
        self.finished_at_kill = None

    def note(self, text):
        self.notes.append(text)

    def iteration(self, metrics, seconds_left):
        self._iterations += 1

    @contextmanager
    def stage(self, name, total):
        def report(advance):
            if self._iterations == 1 and self.finished_at_kill is None:
                self.finished_at_kill = advance.finished
                self._kill()

        yield report


class ProxyInspector(Observer):
    """Notes the proxy of Ray's head, whose program is the one that would ask the clouds."""

    def iteration(self, metrics, seconds_left):
        self.proxies = [
            process.environ().get("http_proxy")
            for process in psutil.Process().children()
            if process.status() != psutil.STATUS_ZOMBIE and "dashboard.py" in str(process.cmdline())
        ]


def interrupt(_):
    INTERRUPTION.set()


def main(folder):
    raise_loopback()
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_health_check_initial_delay_ms": "0",  # Ray would take 20 s to give a node up.
        "RAY_health_check_period_ms": "100",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
    }
    import ray.cluster_utils

    ray_workers.REPORT_SECONDS = 0.05  # so that the first report comes in mid-stage

    def run(name, hardware, observer):
        state = train(
            folder / name, Recipe(SETTINGS), RunLength(2), Machine("cpu", hardware, 1), observer
        )
        metrics = state.latest.notes["run"]["metrics"]
        return [
            state.latest.network.fingerprint,
            metrics["games"],
            metrics["positions"],
            metrics["gate"],
        ]

    result = {"local": run("local", ["cpu"], Observer())}
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
    head = node | {"num_gpus": 1, "include_dashboard": False}  # Ray takes our word for the GPU.
    with environment(NO_WEB):
        nodes = ray.cluster_utils.Cluster(initialize_head=True, head_node_args=head)
    try:
        with environment(NO_WEB):
            second, puts, put = nodes.add_node(**node), [], ray.put
        ray.put = lambda network: puts.append(network.fingerprint) or put(network)
        saboteur = Saboteur(
            lambda: second.kill_all_processes(check_alive=False, allow_graceful=False)
        )
        result["cluster"] = run("cluster", Cluster(nodes.address, "cpu", None), saboteur)
        result |= {
            "puts": list(puts),
            "notes": saboteur.notes,
            "finished_at_kill": saboteur.finished_at_kill,
        }
        with ray_workers.ray_workers(Cluster(nodes.address, "auto", None)) as workers:
            result["gpus"] = workers.devices
            result["processes"] = workers.map(process_of, ["one job", "the next"])
            result["interrupted"] = workers.map(wait_for_the_deadline, [NEVER], interrupt)
        INTERRUPTION.clear()
    finally:
        nodes.shutdown()
    result["own"] = run("own", Cluster("local", "auto", 2), inspector := ProxyInspector())
    result["proxies"] = inspector.proxies
    print(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
