"""Reports on training runs."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from wallzero.api.arguments import (
    AnyPath,
    Numbers,
    instance,
    one_or_many,
    optional_path,
    require_function,
    require_sendable,
    text_of,
)
from wallzero.experiments.ratings import TournamentSize
from wallzero.experiments.report import ReportResult, make_report
from wallzero.experiments.runs import Networks
from wallzero.net.architecture import Factory
from wallzero.workers.hardware import find_hardware
from wallzero.workers.progress import Observer


def report(
    runs: AnyPath | Iterable[AnyPath],
    *,
    network: Factory | Mapping[AnyPath, Factory] | None = None,
    out: AnyPath | None = None,
    table: AnyPath | None = None,
    force: bool = False,
    play: bool = True,
    games: int | None = None,
    sims: int | None = None,
    checkpoints: int | None = None,
    tensorboard: bool = False,
    workers: int = 1,
) -> ReportResult:
    """Rate and draw one run folder or several, as `wallzero report` does.

    `network` is the factory that custom networks were trained with. If there are several, give a
    dict from each variant's name, or each run's folder, to its factory.
    """
    paths = [Path(text_of("each of runs", run)) for run in one_or_many("runs", runs)]
    numbers = {"sims": sims, "checkpoints": checkpoints, "workers": workers}
    asked = Numbers.checked(numbers | ({} if games is None else {"games": games}))
    return make_report(
        paths,
        networks=checked_networks(network, asked.workers),
        out=optional_path("out", out),
        table=optional_path("table", table),
        force=instance("force", force, bool),
        tensorboard=instance("tensorboard", tensorboard, bool),
        tournament_size=TournamentSize(
            None if games is None else asked.games, asked.sims, asked.checkpoints
        ),
        hardware=find_hardware("cpu", asked.workers) if instance("play", play, bool) else None,
        observer=Observer(),
    )


def checked_networks(network: Factory | Mapping[AnyPath, Factory] | None, workers: int) -> Networks:
    for factory in network.values() if isinstance(network, Mapping) else [network]:
        require_function("network", factory, "size", "planes", "actions")
        require_sendable("network", factory, workers)
    if not isinstance(network, Mapping):
        return network
    expected = "a variant's name or a run's folder"
    return {text_of("each key of network", key, expected): each for key, each in network.items()}
