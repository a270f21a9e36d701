"""Self-play for any player. A network plays as in training; others start from random openings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from wallzero._support.deadline import NEVER, Deadline
from wallzero.arena.match import Match, play_games
from wallzero.arena.openings import endless_openings
from wallzero.errors import WallzeroError
from wallzero.game.actions import Game
from wallzero.game.state import State, plies_of
from wallzero.players.base import PlayerSpec
from wallzero.players.network import NetworkPlayer
from wallzero.self_play.games import Played, SelfPlay, self_play, warm_up_workers
from wallzero.self_play.plies import Plies, plies_of_games
from wallzero.workers.base import Workers
from wallzero.workers.progress import Report, report_nothing


class PlayerGames(NamedTuple):
    player: PlayerSpec
    start: State
    games: int
    move_cap: int
    seed: int
    deadline: Deadline = NEVER
    begun: Plies | None = None  # what was played before an earlier deadline


def warm_up_player(plan: PlayerGames, workers: Workers) -> None:
    if isinstance(plan.player, NetworkPlayer):
        plan.player.engine.warm_up()
        warm_up_workers(_as_self_play(plan, plan.player), workers)
    else:
        play_against_itself(
            plan._replace(games=len(workers.devices), move_cap=1), workers, report_nothing
        )


def play_against_itself(plan: PlayerGames, workers: Workers, report: Report) -> Played:
    return batch_player(plan)(range(plan.games), workers, report)


def batch_player(plan: PlayerGames) -> Callable[[range, Workers, Report], Played]:
    """Return a function that plays a range of the games. Ranges must be consecutive from 0."""
    if isinstance(plan.player, NetworkPlayer):
        return partial(_play_as_in_training, _as_self_play(plan, plan.player), plan.begun)
    return partial(
        _play_from_openings, plan, endless_openings(plan.start, plan.seed, plan.move_cap)
    )


def _play_as_in_training(
    plan: SelfPlay, begun: Plies | None, numbers: range, workers: Workers, report: Report
) -> Played:
    return self_play(plan._replace(games=numbers), workers, report, begun)


def _play_from_openings(
    plan: PlayerGames, supply: Iterator[Game], numbers: range, workers: Workers, report: Report
) -> Played:
    player, start, _, move_cap, seed, deadline, begun = plan
    openings = list(islice(supply, len(numbers)))
    so_far = dict(zip(numbers, openings, strict=True)) | (begun.by_number() if begun else {})
    one_of_each_pair = {2 * number: so_far[number] for number in numbers}
    games = list(one_of_each_pair)
    match = Match((player, player), start, [()], games, move_cap, seed, deadline, one_of_each_pair)
    played = play_games(match, workers, report)
    if forfeit := next((game.forfeit for game in played if game.forfeit), None):
        raise WallzeroError(forfeit)
    plies = plies_of_games([game.moves for game in played], start)
    is_opening = plies_of(plies.state) < np.array([len(each) for each in openings])[plies.game]
    plies.is_random[is_opening], plies.policy[is_opening] = True, 0  # Openings are not targets.
    plies.truncated[plies_of(plies.state) + 1 < move_cap] = False  # The deadline stopped those.
    plies.game[:] += numbers.start
    return Played(plies, evaluations=0, is_complete=all(game.has_ended for game in played))


def _as_self_play(plan: PlayerGames, player: NetworkPlayer) -> SelfPlay:
    settings = player.settings.model_copy(update={"max_moves": plan.move_cap})
    engine = replace(player.engine, settings=settings)
    return SelfPlay(engine, range(plan.games), plan.seed, plan.deadline)
