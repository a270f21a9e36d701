"""Getting the kernels compiled or loaded before work is shared out or timed."""

from collections.abc import Iterable
from dataclasses import replace

from wallzero.net.devices import CPU
from wallzero.play.players import NetworkPlayer, Player
from wallzero.play.selfplay import SelfPlay, play_rounds
from wallzero.play.settings import GameSettings
from wallzero.play.workers import Post, Workers
from wallzero.search.searcher import Engine


def warm_up(engine: Engine[GameSettings]) -> None:
    """Make one cheap move here. Workers started afterwards find the kernels in the disk cache."""
    brief = replace(engine, settings=engine.settings.model_copy(update={"sims": 2}))
    _make_a_move(SelfPlay(brief, range(1), seed=0), Post())


def warm_up_players(players: Iterable[Player]) -> None:
    for player in players:
        if isinstance(player, NetworkPlayer):
            warm_up(player.engine)


def warm_up_workers(order: SelfPlay, workers: Workers) -> None:
    """Have every worker ready for its share of `order`."""
    share = -(-len(order.games) // len(workers.devices))
    workers.map(_prepare, [order._replace(games=range(share))] * len(workers.devices))


def _prepare(order: SelfPlay, post: Post) -> None:
    if post.device == CPU:
        warm_up(order.engine)
    else:
        _make_a_move(order, post)  # A card records its graphs at full size.


def _make_a_move(order: SelfPlay, post: Post) -> None:
    with order.searcher(post.device) as searcher:
        next(play_rounds(searcher, order))
