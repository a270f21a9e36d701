"""Commands that play many games: duel, tournament and selfplay."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wallzero._support.files import require_replaceable
from wallzero.errors import WallzeroError
from wallzero.search.limit import MAX_MILLISECONDS, MAX_NODES, Limit
from wallzero.ui.commands.options import (
    Device,
    Force,
    Games,
    Json,
    MaxMoves,
    Movetime,
    PlayerName,
    Precision,
    Ray,
    Seed,
    Sims,
    Size,
    Walls,
    Workers,
    show,
)
from wallzero.ui.supervision import stopping_gently

if TYPE_CHECKING:
    from wallzero.players.clock import TimeControl

Patience = Annotated[
    float | None, Option(min=0.1, max=86_400, help="Seconds before a late engine forfeits.")
]
Openings = Annotated[Path | None, Option(help="A games file [default: random ones].")]
Clock = Annotated[
    str | None,
    Option(metavar="SECONDS+INCREMENT", help="Time for a whole game; to run out is to lose."),
]
EngineOptions = Annotated[
    list[str] | None,
    Option("--option", metavar="NAME=VALUE", help="Set an option of each outside engine."),
]
UsualStart = Annotated[bool, Option("--usual-start", help="Play no openings.")]


def _time_control(clock: str | None, *limits: int | None) -> "TimeControl | None":
    """Parse `--clock`, and refuse it if any of the other search `limits` was given too."""
    from wallzero.players.clock import TimeControl

    if clock is not None and any(limit is not None for limit in limits):
        raise WallzeroError("--clock replaces --sims and --movetime, so leave those out")
    return None if clock is None else TimeControl.parse(clock)


def duel(
    first: Annotated[str, Argument(metavar="A", help="A PLAYER; the results are for this one.")],
    second: Annotated[str, Argument(metavar="B", help="A PLAYER.")],
    games: Annotated[
        int | None,
        Option(
            min=1, max=1_000_000, help="Games to play [default: 100; with --sprt, at most 2000]."
        ),
    ] = None,
    sprt: Annotated[bool, Option("--sprt", help="Stop as soon as the answer is clear.")] = False,
    margin: Annotated[
        int | None,
        Option(
            min=1, max=150, metavar="ELO", help="With --sprt, a smaller gap is level [default: 50]."
        ),
    ] = None,
    sims: Sims = None,
    sims_b: Annotated[
        int | None, Option(min=1, max=MAX_NODES, help="Simulations for B [default: --sims].")
    ] = None,
    movetime: Movetime = None,
    movetime_b: Annotated[
        int | None, Option(min=1, max=MAX_MILLISECONDS, metavar="MS", help="Time a move for B.")
    ] = None,
    clock: Clock = None,
    options: EngineOptions = None,
    patience: Patience = None,
    openings: Openings = None,
    usual_start: UsualStart = False,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="Write the games' moves to this file.")] = None,
    records: Annotated[
        Path | None, Option(help="Write the games with names, results, scores and times.")
    ] = None,
    force: Force = False,
    max_moves: MaxMoves = None,
    size: Size = None,
    walls: Walls = None,
    device: Device = "cpu",
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Play A against B, each opening from both sides, and say which is stronger."""
    from wallzero.arena.description import records_of
    from wallzero.arena.duel import MatchOptions, make_match, play_duel
    from wallzero.arena.match import pairs_first
    from wallzero.game.records.writing import write_games, write_records
    from wallzero.players.loading import load_player, require_outside_engine, with_engine_options
    from wallzero.ui.progress import Display
    from wallzero.ui.reports.duel import duel_result, duel_text
    from wallzero.workers.hardware import find_hardware

    if margin and not sprt:
        raise WallzeroError("--margin needs --sprt")
    control = _time_control(clock, sims, sims_b, movetime, movetime_b)
    limit, options = Limit.of(sims, movetime), options or []
    limit_b = limit if sims_b is None and movetime_b is None else Limit.of(sims_b, movetime_b)
    a, b = (
        with_engine_options(load_player(*each, options=options, patience=patience), precision)
        for each in ((first, limit), (second, limit_b))
    )
    require_outside_engine((a, b), options)
    games = games or (2000 if sprt else 100)
    match_options = MatchOptions(
        games, seed, openings, max_moves, size, walls, usual_start, control
    )
    match = make_match(a, b, match_options)._replace(keeps_infos=records is not None)
    hardware = find_hardware(device, workers, ray)
    if out and records and out.resolve() == records.resolve():
        raise WallzeroError(f"--out and --records both name {out}; give each its own file")
    for path in filter(None, (out, records)):
        require_replaceable(path, force)
    margin = (margin or 50) if sprt else None
    with stopping_gently():
        with Display().stage("Duel", games) as report:
            outcomes, result = play_duel(match, hardware, margin, report)
        played = match, result, outcomes
        try:
            show(duel_result(*played), duel_text(*played), as_json)
        finally:  # A closed pipe, as after `| head`, must not cost the games.
            if out:
                write_games(out, [outcome.moves for outcome in pairs_first(outcomes)], match.start)
            if records:
                write_records(records, records_of(match, outcomes))


def tournament(
    players: Annotated[list[str], Argument(metavar="PLAYER...", help="Players, or a run folder.")],
    games: Annotated[int, Option(min=1, max=10_000, help="Games between each two players.")] = 40,
    sims: Sims = None,
    movetime: Movetime = None,
    clock: Clock = None,
    patience: Patience = None,
    options: EngineOptions = None,
    checkpoints: Annotated[
        int | None,
        Option(min=1, help="Of each run folder [default: 6 of one, the best of several]."),
    ] = None,
    results: Annotated[
        Path | None,
        Option(help="Keeps the games [default: tournament.json, in the run folder or here]."),
    ] = None,
    openings: Openings = None,
    usual_start: UsualStart = False,
    seed: Seed = 0,
    max_moves: MaxMoves = None,
    size: Size = None,
    walls: Walls = None,
    device: Device = "cpu",
    workers: Workers = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Play everyone against everyone, and fit one Elo table. Kept games are not played again."""
    from wallzero.arena.duel import MatchOptions
    from wallzero.experiments.tournament import (
        RESULTS_FILE,
        hold_tournament,
        load_entrants,
        sole_run,
    )
    from wallzero.players.loading import load_player, require_outside_engine
    from wallzero.ui.progress import Display
    from wallzero.workers.hardware import find_hardware

    limit, options = Limit.of(sims, movetime), options or []
    load = partial(load_player, limit=limit, options=options, patience=patience)
    entrants = load_entrants(players, load, checkpoints)
    require_outside_engine([entrant.player for entrant in entrants], options)
    results = results or (run.path if (run := sole_run(players)) else Path()) / RESULTS_FILE
    control = _time_control(clock, sims, movetime)
    match_options = MatchOptions(
        games, seed, openings, max_moves, size, walls, usual_start, control
    )
    held = hold_tournament(
        entrants, match_options, results, find_hardware(device, workers, ray), Display()
    )
    text = f"{held}\n{held.new_games:,} new games; all are kept in {results}."
    show(asdict(held) | {"results": str(results)}, text, as_json)


def selfplay(
    player: PlayerName,
    games: Games,
    out: Annotated[Path, Option(help="Games as text; samples if .npz or .safetensors.")],
    force: Force = False,
    sims: Sims = None,
    max_moves: MaxMoves = None,
    seed: Seed = 0,
    size: Size = None,
    walls: Walls = None,
    device: Device = "auto",
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    cache: Annotated[bool, Option(help="Keep the network's evaluations, on a CPU.")] = True,
    as_json: Json = False,
) -> None:
    """Play games as training does, and write them, or their positions with targets."""
    from wallzero.net.cache import DEFAULT_MEGABYTES
    from wallzero.players.loading import (
        load_for_self_play,
        shared_move_cap,
        shared_start,
        with_engine_options,
    )
    from wallzero.self_play.any_player import PlayerGames, warm_up_player
    from wallzero.self_play.games import Played
    from wallzero.self_play.plies import Plies
    from wallzero.self_play.stream import finished_games, require_target, write_as_they_come
    from wallzero.ui.progress import Display
    from wallzero.workers.hardware import find_hardware, open_workers

    loaded = with_engine_options(
        load_for_self_play(player, sims), precision, DEFAULT_MEGABYTES * cache
    )
    start = shared_start([loaded], size, walls)
    plan = PlayerGames(loaded, start, games, shared_move_cap([loaded], max_moves), seed)
    hardware = find_hardware(device, workers, ray)
    require_target(out, plan, force)
    counts: Counter[str] = Counter()

    def counted(batches: Iterator[Played]) -> Iterator[Plies]:
        for plies, evaluations, _ in batches:
            counts.update(games=len(plies.ends()), moves=len(plies.game))
            counts.update(simulations=int(plies.simulations.sum()), evaluations=evaluations)
            yield plies

    with open_workers(hardware, games) as pool:
        warm_up_player(plan, pool)
        with stopping_gently():
            with Display().stage("Self-play", games) as report:
                began = time.perf_counter()
                write_as_they_come(out, counted(finished_games(plan, pool, report)), start)
                seconds = time.perf_counter() - began
            result = {**counts, "seconds": seconds, "devices": pool.devices}
            show(result, _selfplay_text(counts, seconds), as_json)


def _selfplay_text(counts: Counter[str], seconds: float) -> str:
    return (
        f"{counts['games']:,} games, {counts['moves']:,} moves and {counts['evaluations']:,} "
        f"evaluations in {seconds:.1f} s: {counts['moves'] / seconds:,.1f} moves/s, "
        f"{counts['simulations'] / seconds:,.0f} simulations/s"
    )
