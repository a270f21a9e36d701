"""Holding a tournament, in which a run folder stands for several of its checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wallzero._support.files import locked, require_writable
from wallzero.arena.duel import MatchOptions
from wallzero.arena.results_file import ResultsFile
from wallzero.arena.tournament import MAX_ENTRANTS, Entrant, Tournament
from wallzero.errors import WallzeroError
from wallzero.players.base import PlayerSpec
from wallzero.players.loading import names_a_path
from wallzero.players.network import warm_up_players
from wallzero.training.run.folder import RunFolder
from wallzero.workers.hardware import Hardware, open_workers
from wallzero.workers.progress import Observer

RESULTS_FILE = "tournament.json"
USUAL_CHECKPOINTS = 6


@dataclass(frozen=True)
class TournamentResult:
    players: list[dict[str, Any]]  # the fields of a results file's `RatedPlayer`, strongest first
    new_games: int
    forfeits: list[str]

    def __str__(self) -> str:
        lines = [f"{'Elo':>9}  {'95% interval':^14}  score  games  player"]
        for rank, row in enumerate(self.players, start=1):
            faults = "".join(f", {key}: {row[key]}" for key in ("forfeits", "overruns") if row[key])
            lines.append(
                "{:>2} {elo:+6.0f}  {elo_low:+5.0f} to {elo_high:+5.0f}  {score:5.0%}  {games:5}  "
                "{player}{}".format(rank, faults, **row)
            )
        lines += [f"Forfeit: {forfeit}" for forfeit in dict.fromkeys(self.forfeits)]
        return "\n".join(lines)


def hold_tournament(
    entrants: Sequence[Entrant],
    options: MatchOptions,
    file: Path,
    hardware: Hardware,
    observer: Observer,
) -> TournamentResult:
    """Play the games that `file` lacks, and keep them there."""
    require_writable(file)
    with locked(file.with_name(f".{file.name}.lock"), file):
        event = Tournament(entrants, options, ResultsFile(file))
        with observer.stage("Tournament", event.new_games) as report:
            warm_up_players(event.players if event.new_games else [])
            with open_workers(hardware, max(1, min(options.games, event.new_games))) as workers:
                table = event.play(workers, report)
    return TournamentResult([row.model_dump() for row in table], event.new_games, event.forfeits)


def sole_run(players: Sequence[object]) -> RunFolder | None:
    """The run folder among the players, if there is just one."""
    runs = [run for player in players if (run := _run_of(player))]
    return runs[0] if len(runs) == 1 else None


def _run_of(player: object) -> RunFolder | None:
    if not (isinstance(player, str) and names_a_path(player)):
        return None
    return folder if (folder := RunFolder(Path(player))).iterations() else None


def load_entrants(
    players: Sequence[str | PlayerSpec], load: Callable[[str], PlayerSpec], checkpoints: int | None
) -> list[Entrant]:
    """Load the entrants, taking `checkpoints` networks from each run folder.

    By default a sole run enters several checkpoints, and each of several runs enters its best.
    `load` opens a player by its name.
    """
    if len(players) > MAX_ENTRANTS:
        raise WallzeroError(f"a tournament takes at most {MAX_ENTRANTS} players")
    is_sole = sole_run(players) is not None
    wanted = checkpoints or (USUAL_CHECKPOINTS if is_sole else 1)
    entrants = []
    for player in players:
        if not isinstance(player, str):
            entrants.append(Entrant(player))
        elif wanted > 1 and (folder := _run_of(player)):
            entrants += [
                Entrant(
                    load(str(folder.checkpoint_file(iteration))), iteration if is_sole else None
                )
                for iteration in spread(folder.iterations(), wanted)
            ]
        else:
            entrants.append(Entrant(load(player)))
    return entrants


def spread(iterations: Sequence[int], wanted: int) -> list[int]:
    """Choose `wanted` of the ascending `iterations`: the last, the first, and evenly between."""
    left, chosen = list(iterations), []
    for aim in (left[-1], *np.linspace(left[0], left[-1], min(wanted, len(left)))[:-1]):
        chosen.append(left.pop(int(np.abs(np.array(left) - aim).argmin())))
    return sorted(chosen)
