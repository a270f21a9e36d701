"""Tournaments."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from wallzero.api.arguments import AnyPath, Numbers, instance, one_or_many, optional_path, text_of
from wallzero.api.duels import checked_options
from wallzero.api.players import AnyPlayer, checked_limit, clock_of, spec_of
from wallzero.api.report import checked_networks
from wallzero.arena.duel import MatchOptions
from wallzero.experiments.runs import factory_of
from wallzero.experiments.tournament import (
    RESULTS_FILE,
    TournamentResult,
    hold_tournament,
    load_entrants,
)
from wallzero.net.architecture import Factory
from wallzero.net.formats.loading import load_checkpoint
from wallzero.players.agent import AgentPlayer
from wallzero.players.base import PlayerSpec
from wallzero.players.loading import load_player
from wallzero.players.network import NetworkPlayer
from wallzero.workers.hardware import find_hardware
from wallzero.workers.progress import Observer


def tournament(
    players: AnyPath | Iterable[AnyPlayer],
    *,
    games: int = 40,
    sims: int | None = None,
    movetime: int | None = None,
    clock: str | float | None = None,
    checkpoints: int | None = None,
    network: Factory | Mapping[AnyPath, Factory] | None = None,
    results: AnyPath | None = None,
    seed: int = 0,
    openings: AnyPath | None = None,
    usual_start: bool = False,
    device: str = "cpu",
    workers: int = 1,
    size: int | None = None,
    walls: int | None = None,
    max_moves: int | None = None,
) -> TournamentResult:
    """Play everyone against everyone and fit one Elo table, as `wallzero tournament` does.

    `sims`, `movetime` and `network` apply to players that are given by a name or a path.
    The games are kept, and not played again, only if `results` names a file.
    """
    asked = Numbers.checked({"checkpoints": checkpoints, "workers": workers})
    players, limit = one_or_many("players", players), checked_limit(sims, movetime)
    control = clock_of(clock, players, limit)
    options = checked_options(
        MatchOptions(games, seed, None, max_moves, size, walls, usual_start, control), openings
    )
    networks = checked_networks(network, asked.workers)

    def load(name: str) -> PlayerSpec:
        path, factory = Path(name), None
        if networks is not None and path.exists():
            factory = factory_of(load_checkpoint(path), path, networks, Observer())
        return load_player(name, limit, factory)

    given = [
        text_of("each of players", player)
        if isinstance(player, str | PathLike)
        else spec_of("each of players", player, asked.workers)
        for player in players
    ]
    entrants = load_entrants(_told_apart(given), load, asked.checkpoints)
    hardware = find_hardware(instance("device", device, str), asked.workers)
    with TemporaryDirectory() as scratch:
        file = optional_path("results", results) or Path(scratch, RESULTS_FILE)
        return hold_tournament(entrants, options, file, hardware, Observer())


def _told_apart(players: Sequence[str | PlayerSpec]) -> list[str | PlayerSpec]:
    """Number the players that repeat a name, such as two lambdas or one network given twice."""
    uses = Counter({player for player in players if isinstance(player, str)})
    named: list[str | PlayerSpec] = []
    for player in players:
        if isinstance(player, AgentPlayer | NetworkPlayer):
            uses[name := player.name] += 1
            if uses[name] > 1:
                player = replace(player, name=f"{name} ({uses[name]})")
        named.append(player)
    return named
