"""Options that several commands share, and how a command reads lines and prints its result."""

import json
import sys
from collections.abc import Iterable, Mapping
from io import TextIOWrapper
from typing import Annotated, Any

from typer import Argument, Option

from wallzero.search.limit import MAX_MILLISECONDS, MAX_NODES

PlayerName = Annotated[str, Argument(metavar="PLAYER", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, Option("--force", help="Let an output replace a file.")]
Games = Annotated[int, Option(min=1, max=1_000_000, help="Games to play.")]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="Decides everything random.")]
Sims = Annotated[
    int | None,
    Option(min=0, max=MAX_NODES, help="Simulations a move; 0 for none [default: its own]."),
]
Movetime = Annotated[
    int | None,
    Option(min=1, max=MAX_MILLISECONDS, metavar="MS", help="Time a move, not simulations."),
]
MaxMoves = Annotated[int | None, Option(help="Plies at which a game is drawn.")]
Workers = Annotated[int | None, Option(min=1, max=512, help="CPU workers [default: one a core].")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Play on a Ray cluster, or `local`.")]
Precision = Annotated[
    str | None, Option(help="fp16 or fp32, on a GPU [default: the checkpoint's].")
]
Moves = Annotated[str, Option(help='Moves from the start, as in "e2 e8".')]
Size = Annotated[int | None, Option(help="Board size, if no network decides it [default: 9].")]
Walls = Annotated[
    int | None, Option(help="Walls a player, if no network decides it [default: 10].")
]


def typed_lines() -> Iterable[str]:
    """Return standard input, set to replace invalid bytes so that they spoil only one line."""
    if isinstance(sys.stdin, TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    return sys.stdin


def show(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else text)
