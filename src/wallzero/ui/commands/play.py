"""The command that lets a person play."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wallzero._support.extras import require_extra
from wallzero.errors import WallzeroError
from wallzero.ui.commands.options import Size, Walls, typed_lines

USUAL_LEVEL = "club"


class Side(StrEnum):
    FIRST = "first"
    SECOND = "second"


def play(
    player: Annotated[str, Argument(help="The opponent.")] = "default",
    level: Annotated[
        str | None,
        Option(help="1 to 8, beginner to expert, or master [default: your last game's, or club]."),
    ] = None,
    side: Annotated[Side, Option(help="The side that you take.")] = Side.FIRST,
    terminal: Annotated[bool, Option("--terminal", help="Play here, not in a browser.")] = False,
    port: Annotated[
        int | None, Option(min=0, max=65_535, help="On 127.0.0.1 [default: 8765, or a free one].")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in the usual browser.")] = True,
    games: Annotated[
        Path | None,
        Option(file_okay=False, help="Where the board keeps games [default: your data folder]."),
    ] = None,
    size: Size = None,
    walls: Walls = None,
) -> None:
    """Play against PLAYER, analyse positions and review games, on a board in the browser."""
    if terminal and games:
        raise WallzeroError("--games is for the browser's board; in the terminal, type: save FILE")
    if not terminal:
        require_extra("web")
    from wallzero.players.coach import open_coach
    from wallzero.players.levels import find_level
    from wallzero.ui.progress import Display

    level_name = USUAL_LEVEL if level is None else find_level(level).name
    human = list(Side).index(side)
    Display().note("Preparing kernels (slow only the first time)")
    with open_coach(player, size, walls) as coach:
        if terminal:
            from wallzero.ui.terminal import TerminalGame

            TerminalGame(coach, level_name, human).run(typed_lines())
        else:
            from wallzero.ui.web.app import create_app
            from wallzero.ui.web.kept import usual_folder
            from wallzero.ui.web.server import serve

            folder = (games or usual_folder()).absolute()
            Display().note(f"Your games are kept in {folder}")
            serve(create_app(coach, folder, level_name, level is not None, human), port, browser)
