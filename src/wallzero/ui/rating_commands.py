"""Commands that say which player is strongest, and how a run is doing."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wallzero.errors import WallzeroError
from wallzero.ui.options import (
    Device,
    Json,
    MaxMoves,
    Movetime,
    Openings,
    Ray,
    Seed,
    Sims,
    Size,
    Walls,
    Workers,
    require_extra,
    show,
)

if TYPE_CHECKING:
    from wallzero.play.duel import Terms
    from wallzero.play.ledger import Row
    from wallzero.play.staffing import Staff
    from wallzero.play.tournament import Entrant

RESULTS_FILE = "tournament.json"
_REPORT_GAMES, _REPORT_SIMS = 20, 16


def tournament(
    players: Annotated[list[str], Argument(metavar="PLAYER...", help="Players, or a run folder.")],
    games: Annotated[int, Option(min=1, max=10_000, help="Games between each two players.")] = 40,
    sims: Sims = None,
    movetime: Movetime = None,
    checkpoints: Annotated[
        int | None,
        Option(min=1, max=64, help="Of each run folder [default: 6 of one, the best of several]."),
    ] = None,
    results: Annotated[
        Path | None,
        Option(help=f"Keeps the games [default: {RESULTS_FILE}, in the run folder or here]."),
    ] = None,
    openings: Openings = None,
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
    from wallzero.play.duel import Terms
    from wallzero.play.roster import Strength
    from wallzero.play.staffing import find_staff
    from wallzero.training.entrants import load_entrants, sole_run

    entrants = load_entrants(players, Strength(sims, milliseconds=movetime), checkpoints)
    run = sole_run(players)
    results = results or (run.path if run else Path()) / RESULTS_FILE
    terms = Terms(games, seed, openings, max_moves, size, walls)
    result = _hold(entrants, terms, results, find_staff(device, workers, ray))
    lines = [
        _table_text(result["players"]),
        *(f"Forfeit: {forfeit}" for forfeit in dict.fromkeys(result["forfeits"])),
        f"{result['new_games']:,} new games; all are kept in {results}.",
    ]
    show(result, "\n".join(lines), as_json)


def _hold(
    entrants: Sequence["Entrant"], terms: "Terms", results: Path, staff: "Staff"
) -> dict[str, Any]:
    from wallzero.files import require_writable
    from wallzero.lock import holding
    from wallzero.play.ledger import Ledger
    from wallzero.play.staffing import employ
    from wallzero.play.tournament import Tournament
    from wallzero.play.warm_up import warm_up_players
    from wallzero.ui.progress import Display

    require_writable(results)
    with holding(results.with_name(f".{results.name}.lock"), results):
        event = Tournament(entrants, terms, Ledger(results))
        with Display().stage("Tournament", event.new_games) as progress:
            warm_up_players(event.players[: event.new_games])
            with employ(staff, max(1, min(terms.games, event.new_games))) as pool:
                table = event.play(pool, progress)
    return {
        "players": [row.model_dump() for row in table],
        "new_games": event.new_games,
        "forfeits": event.forfeits,
        "results": str(results),
    }


def _table_text(rows: Sequence[dict[str, Any]]) -> str:
    lines = [f"{'Elo':>9}  {'95% interval':^14}  score  games  player"]
    lines += [
        "{:>2} {elo:+6.0f}  {elo_low:+5.0f} to {elo_high:+5.0f}  {score:5.0%}  {games:5}  "
        "{player}".format(rank, **row)
        for rank, row in enumerate(rows, start=1)
    ]
    return "\n".join(lines)


def report(
    run: Annotated[Path, Argument(metavar="DIR", help="A run folder; it may be in training.")],
    out: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf [default: report.png in the run folder].")
    ] = None,
    play: Annotated[
        bool, Option(help="Hold a short tournament, if the newest checkpoint has no Elo yet.")
    ] = True,
    tensorboard: Annotated[
        bool, Option(help="Also write the curves for TensorBoard, in the run folder.")
    ] = False,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Draw a run's losses, Elo, speed and games in one picture."""
    require_extra("plot", "matplotlib")
    from wallzero.play.ledger import Ledger
    from wallzero.training.run_folder import RunFolder
    from wallzero.ui.curves import TensorBoard, curves_of
    from wallzero.ui.plots import draw_report, require_picture_target

    folder, out = RunFolder(run), out or run / "report.png"
    if not folder.iterations():
        raise WallzeroError(f"{run} is not a run folder: it has no checkpoints")
    if not (metrics := folder.read_metrics()):
        raise WallzeroError(f"{run} has not finished an iteration yet")
    require_picture_target(out)
    if tensorboard:
        require_extra("tensorboard", "tensorboard")
        with closing(TensorBoard(folder)) as board:
            board.add(metrics[-1])
    table: list[Row] = Ledger(run / RESULTS_FILE).table
    if play and folder.iterations()[-1] not in [row.iteration for row in table]:
        _rate_briefly(run, workers)
        table = Ledger(run / RESULTS_FILE).table
        metrics = folder.read_metrics()  # Training may have gone on meanwhile.
    draw_report(out, str(run), curves_of(metrics), table)
    show({"file": str(out), "iterations": metrics[-1]["iteration"]}, f"Wrote {out}", as_json)


def _rate_briefly(run: Path, workers: int | None) -> None:
    from wallzero.play.duel import Terms
    from wallzero.play.roster import Strength
    from wallzero.play.staffing import find_staff
    from wallzero.training.entrants import load_entrants

    entrants = load_entrants([str(run)], Strength(_REPORT_SIMS))
    if len(entrants) > 1:
        _hold(entrants, Terms(_REPORT_GAMES), run / RESULTS_FILE, find_staff("cpu", workers))
