"""Commands about one network."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wallzero.errors import WallzeroError
from wallzero.search.limit import MAX_MILLISECONDS, Limit
from wallzero.ui.commands.options import (
    Force,
    Json,
    Moves,
    Movetime,
    PlayerName,
    Sims,
    Size,
    Walls,
    show,
    typed_lines,
)

if TYPE_CHECKING:
    from wallzero.game.state import State
    from wallzero.search.timed import SearchInfo

PLIES_SHOWN = 12


def analyse(
    player: PlayerName,
    moves: Moves = "",
    position: Annotated[
        str | None, Option(metavar="TEXT", help="Start here, as in 9/e4,e6/9,9/d3h,e6v/w.")
    ] = None,
    sims: Sims = None,
    movetime: Annotated[
        int | None,
        Option(min=1, max=MAX_MILLISECONDS, metavar="MS", help="Time for all the lines."),
    ] = None,
    lines: Annotated[int, Option(min=1, help="Lines to show, each from its own search.")] = 1,
    size: Size = None,
    walls: Walls = None,
    as_json: Json = False,
) -> None:
    """Search one position, without noise."""
    from wallzero.game.actions import name_moves, state_after
    from wallzero.game.diagram import draw_board
    from wallzero.game.position_text import parse_position, position_text
    from wallzero.game.records.reading import parse_game
    from wallzero.players.loading import load_network_player
    from wallzero.search.analysis import analyse_lines

    if sims is not None and movetime:
        raise WallzeroError("give --sims or --movetime, not both")
    if position is not None and (size, walls) != (None, None):
        raise WallzeroError("a position names its own board, so leave out --size and --walls")
    network = load_network_player(player, Limit(sims))
    start = network.start(size, walls) if position is None else parse_position(position)
    state = state_after(start, parse_game(moves, start, "--moves"))
    engine, note = network.engine_for(state)
    analysis, found = analyse_lines(engine, state, movetime and movetime / 1000, lines)
    text = [
        draw_board(state),
        f"Position {position_text(state)}",
        "",
        f"Best move {analysis.move}, value {analysis.value:+.3f} for the mover",
        *([_result(found[0], state)] if analysis.is_solved else []),
        " value  visits  line",
    ]
    rows = []
    for info in found:
        names, (_, visits, value) = name_moves(info.line, state), info.best
        rows.append({"moves": names, "value": value, "visits": visits, "plies": info.plies})
        basis = visits or ("exact" if info.is_solved else "raw")
        ending = f" ({_plies(info.plies)})" if info.plies else ""
        text.append(f"{value:+.3f}  {basis:>6}  {' '.join(names[:PLIES_SHOWN])}{ending}")
    if note:
        text += ["", note]
    show(analysis._replace(note=note)._asdict() | {"lines": rows}, "\n".join(text), as_json)


def _result(info: "SearchInfo", state: "State") -> str:
    from wallzero.game.actions import PLAYER_NAMES

    if info.proof is None:
        return "Solved: neither player can force a win"
    winner = PLAYER_NAMES[(state.ply + (info.value < 0)) % 2]
    bound = "" if info.proof.is_exact else "at most "
    return f"Solved: {winner} wins in {bound}{_plies(info.proof.plies)}"


def _plies(count: int) -> str:
    return "1 ply" if count == 1 else f"{count} plies"


def export(
    player: PlayerName,
    file: Annotated[Path, Argument(help="Ends in .pt, .onnx or .safetensors.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a network as a classic .pt, as ONNX, or as a checkpoint without its optimizer."""
    from wallzero._support.files import require_replaceable
    from wallzero.net.formats.export import export_checkpoint
    from wallzero.players.loading import find_checkpoint

    require_replaceable(file, force)
    export_checkpoint(find_checkpoint(player), file)
    show({"file": str(file)}, f"Wrote {file}", as_json)


def uci(player: Annotated[str, Argument()] = "default") -> None:
    """Be an engine: read UCI or UGI commands from standard input."""
    from wallzero.players.loading import load_network_player
    from wallzero.ui.protocols.uci import UciServer

    def send(line: str) -> None:
        print(line + "\n", end="", flush=True)  # one write, since two threads send

    UciServer(load_network_player(player).engine, send).serve(typed_lines())


def qtp(
    player: Annotated[str, Argument()] = "default",
    sims: Sims = None,
    movetime: Movetime = None,
    original: Annotated[
        bool, Option("--original", help="Write walls in two words, as the original QTP does.")
    ] = False,
    seed: Annotated[
        int | None,
        Option("-seed", metavar="N", help="The original's referee adds this. It means --original."),
    ] = None,
) -> None:
    """Be an engine: read QTP commands from standard input."""
    from wallzero.players.loading import load_network_player
    from wallzero.ui.progress import Display
    from wallzero.ui.protocols.qtp import QtpServer

    if sims is not None and movetime:
        raise WallzeroError("give --sims or --movetime, not both")
    engine = load_network_player(player, Limit(sims)).engine
    limit = Limit.of(None if movetime else engine.settings.sims, movetime)
    server = QtpServer(engine, limit, Display().note, is_original=original or seed is not None)
    for answer in server.answers(typed_lines()):
        print(answer, end="\n\n", flush=True)
