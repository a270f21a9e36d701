"""Self-play for a file: games are played and written in batches, so memory use stays constant."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from wallzero._support.files import require_replaceable
from wallzero.game.records.writing import write_games
from wallzero.game.state import State
from wallzero.net.devices import CPU
from wallzero.self_play.any_player import PlayerGames, batch_player
from wallzero.self_play.games import GPU_SLOTS, Played
from wallzero.self_play.plies import Plies
from wallzero.self_play.samples import samples_of_games
from wallzero.self_play.samples_file import holds_arrays, require_room_for_games, write_samples
from wallzero.workers.base import Workers
from wallzero.workers.progress import Report

# Workers fall idle towards the end of a batch, so each gets several times what it plays at once.
_GAMES_ON_A_CORE = 512
_GAMES_ON_A_GPU = 4 * GPU_SLOTS


def finished_games(plan: PlayerGames, workers: Workers, report: Report) -> Iterator[Played]:
    """Yield the games in order, a batch at a time. At a deadline, unfinished ones are left out."""
    size = sum(_GAMES_ON_A_CORE if each == CPU else _GAMES_ON_A_GPU for each in workers.devices)
    play = batch_player(plan)
    for first in range(0, plan.games, size):
        batch = play(range(first, min(first + size, plan.games)), workers, report)
        if not batch.is_complete:
            yield batch._replace(plies=_without_unfinished(batch.plies))
            return
        yield batch


def _without_unfinished(plies: Plies) -> Plies:
    return plies.rows(np.isin(plies.game, plies.game[plies.has_ended]))


def require_target(path: Path, plan: PlayerGames, force: bool) -> None:
    """Check, before any game is played, that the output may be written and will fit in memory."""
    if holds_arrays(path):
        require_room_for_games(plan.games, plan.start.size, plan.move_cap)
    require_replaceable(path, force)


def write_as_they_come(path: Path, batches: Iterable[Plies], start: State) -> None:
    """Write samples or games, by the suffix. They replace `path` at the end, if there was a game.

    If `batches` fails, the file is made of those that came before.
    """
    failures = []

    def until_failure() -> Iterator[Plies]:
        try:
            yield from (plies for plies in batches if len(plies.game))
        except (Exception, KeyboardInterrupt) as failure:
            failures.append(failure)

    rest = until_failure()
    if (first := next(rest, None)) is not None:
        if holds_arrays(path):
            write_samples(path, samples_of_games(Plies.joined([first, *rest])))
        else:
            games = (game for plies in chain([first], rest) for game in plies.games())
            write_games(path, games, start)
    if failures:
        raise failures[0]
