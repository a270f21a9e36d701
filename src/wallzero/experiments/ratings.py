"""The Elo of a report's checkpoints: the runs' own ratings, or else a tournament among them."""

from collections.abc import Iterable, Mapping
from math import comb
from pathlib import Path
from typing import Any, NamedTuple

from wallzero.arena.duel import MatchOptions
from wallzero.arena.elo_fit import Rating
from wallzero.arena.results_file import ResultsFile
from wallzero.arena.tournament import MAX_ENTRANTS, Entrant
from wallzero.errors import WallzeroError
from wallzero.experiments.runs import Run
from wallzero.experiments.tournament import (
    RESULTS_FILE,
    USUAL_CHECKPOINTS,
    hold_tournament,
    spread,
)
from wallzero.net.architecture import Factory
from wallzero.players.loading import load_player
from wallzero.search.limit import Limit
from wallzero.workers.hardware import Hardware
from wallzero.workers.progress import Observer

MAX_RUNS = MAX_ENTRANTS // 2
REPORT_GAMES_FILE = "report.json"  # apart from RESULTS_FILE, so as never to replace a careful table
_CHECKPOINTS_OF_SEVERAL = 4
_SIMULATIONS, _MOST_GAMES_A_PAIRING, _GAMES_IN_ALL = 16, 20, 600


class TournamentSize(NamedTuple):
    """The size of a report's tournament. A field of None takes a small default."""

    games: int | None = None  # between each two checkpoints
    sims: int | None = None
    checkpoints: int | None = None  # of each run


class Ratings(NamedTuple):
    """The ratings of a report's checkpoints, which are all on one scale."""

    by_run: Mapping[Run, Mapping[int, Rating]]  # and then by iteration
    title: str = "Elo above the mean"


def stored_ratings(factories: Mapping[Run, Factory | None]) -> tuple[Ratings, bool]:
    """The ratings that are already stored, and whether they are enough to skip a tournament.

    They are those that the runs wrote into their metrics, or else a sole run's last tournament.
    """
    own = {run: _by_iteration(run.metrics) for run in factories}
    boards = {run.newest.network.architecture.start for run in factories}
    if any(own.values()) and len(boards) == 1:
        # A mean over seeds needs a curve from each, since they are rated at different times.
        are_enough = len(own) == 1 or all(len(each) > 1 for each in own.values())
        return Ratings(own, "Elo on the levels' scale"), are_enough
    if len(factories) > 1:
        return Ratings({run: {} for run in factories}), False
    ((run, factory),) = factories.items()
    tables = (ResultsFile(run.path / name).table for name in (RESULTS_FILE, REPORT_GAMES_FILE))
    kept = (_by_iteration(row.model_dump() for row in table) for table in tables)
    furthest = max(kept, key=lambda ratings: max(ratings, default=0))
    # A table does not say which factory it was played with.
    return Ratings({run: furthest}), run.iterations[-1] in furthest and not factory


def _by_iteration(rows: Iterable[Mapping[str, Any]]) -> dict[int, Rating]:
    return {
        row["iteration"]: Rating(*(row[key] for key in Rating._fields))
        for row in rows
        if all(isinstance(row.get(key), int | float) for key in ("iteration", *Rating._fields))
    }


def play_for_ratings(
    factories: Mapping[Run, Factory | None],
    tournament_size: TournamentSize,
    file: Path,
    hardware: Hardware,
    observer: Observer,
) -> Ratings:
    """Hold one tournament among checkpoints of all the runs, and keep its games in `file`."""
    is_sole, room = len(factories) == 1, MAX_ENTRANTS // len(factories)
    wanted = tournament_size.checkpoints or min(
        room, USUAL_CHECKPOINTS if is_sole else _CHECKPOINTS_OF_SEVERAL
    )
    if wanted > room:
        raise WallzeroError(
            f"a tournament has room for {room} checkpoints of each run, not {wanted}"
        )
    limit = Limit(_SIMULATIONS if tournament_size.sims is None else tournament_size.sims)
    players = {}
    for run, factory in factories.items():
        if run.newest.network.architecture.network == "custom" and not factory:
            raise WallzeroError(
                f"{run.path} holds a custom network: rate it from Python, "
                "with wallzero.report(runs, network=...)"
            )
        for iteration in spread(run.iterations, wanted):
            name = str(run.folder.checkpoint_file(iteration))
            players[run, iteration] = load_player(name, limit, factory)
    pairings = max(1, comb(len(players), 2))
    games = tournament_size.games or min(_MOST_GAMES_A_PAIRING, max(2, _GAMES_IN_ALL // pairings))
    entrants = [Entrant(player, at if is_sole else None) for (_, at), player in players.items()]
    table = hold_tournament(entrants, MatchOptions(games), file, hardware, observer).players
    # Equal players, such as two runs' first checkpoints, enter once under one of their names.
    identities = {player.name: player.identity for player in players.values()}
    rows = {identities[row["player"]]: row for row in table}
    by_run: dict[Run, dict[int, Rating]] = {run: {} for run in factories}
    for (run, iteration), player in players.items():
        by_run[run][iteration] = Rating(*(rows[player.identity][key] for key in Rating._fields))
    return Ratings(by_run)
