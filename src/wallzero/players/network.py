"""A network and its search as a player."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wallzero._support.code import describe_code
from wallzero._support.wording import counted
from wallzero.errors import InvalidBoardError
from wallzero.game.layout import layout_of
from wallzero.game.state import State, pack_all, starting_state
from wallzero.net.architecture import Architecture, digest
from wallzero.players.base import (
    CONCURRENT_GAMES,
    Chooser,
    MoveInfo,
    PlayerContext,
    PlayerSpec,
    Score,
    Turn,
)
from wallzero.search.batched import Searcher
from wallzero.search.engine import Engine
from wallzero.search.kernels.forest import NO_NOISE, requests_for
from wallzero.search.limit import NO_LIMIT, Limit
from wallzero.search.settings import GameSettings
from wallzero.search.timed import TimedSearch


class BoardEngine(NamedTuple):
    engine: Engine
    note: str | None  # to show beside each result, if the network was trained on another board


@dataclass(frozen=True)
class NetworkPlayer:
    name: str
    engine: Engine
    is_noisy: bool = False
    limit: Limit = NO_LIMIT  # of an anytime search on one CPU core, in place of the engine's own
    token: str = ""  # the identity of a user's evaluator, which has no weights to be known by

    @property
    def identity(self) -> str:
        # Without the defaults, so that a setting added later leaves the identity as it was.
        settings = self.settings.model_dump_json(exclude_defaults=True)
        network, text = self.engine.network, f"{settings} {self.is_noisy} {self.limit.milliseconds}"
        if network.factory:
            text += f" {describe_code(network.factory)}"
        return self.token or digest(text, network.weights)

    @property
    def concurrent_games(self) -> int:
        return CONCURRENT_GAMES if self.limit == NO_LIMIT else 1

    @property
    def architecture(self) -> Architecture:
        return self.engine.network.architecture

    @property
    def settings(self) -> GameSettings:
        return self.engine.settings

    def with_settings(self, **changes: object) -> "NetworkPlayer":
        settings = GameSettings.checked(dict(self.settings) | changes)
        return replace(self, engine=replace(self.engine, settings=settings))

    def start(self, size: int | None = None, walls: int | None = None) -> State:
        """The first position of a game, by default on the board that the network was trained on."""
        return start_like(self.architecture.start, size, walls)

    def engine_for(self, state: State) -> BoardEngine:
        """The engine for the board of `state`, which need not be the one that it was trained on.

        Our architecture is fully convolutional, so it fits every board. Any other network has to
        keep to its size, and to at most its number of walls.
        """
        own, hand = self.architecture, max(state.walls, state.rival_walls)
        in_game = state.walls + state.rival_walls + len(layout_of(state).walls)
        walls = max(hand, (in_game + 1) // 2)
        if (state.size, walls) == (own.size, own.walls):
            return BoardEngine(self.engine, None)
        trained, asked = board_name(own.size, own.walls), board_name(state.size, walls)
        if own.network != "wallzero" and (state.size != own.size or hand > own.walls):
            raise InvalidBoardError(
                f"{self.name} plays {trained}, and a {own.network} network cannot play {asked}"
            )
        network = replace(
            self.engine.network, architecture=own.model_copy(update={"size": state.size})
        )
        note = f"{self.name} was trained on {trained}, so its estimates on {asked} may be poor."
        return BoardEngine(replace(self.engine, network=network), note)

    @contextmanager
    def open(self, context: PlayerContext) -> Iterator[Chooser]:
        if self.limit == NO_LIMIT:
            with self.engine.searcher(
                context.device, context.slots, context.move_cap, context.deadline
            ) as searcher:
                yield partial(self._choose_together, searcher, context)
        else:
            timed = TimedSearch(self.engine, move_cap=context.move_cap)
            timed.warm_up()
            yield lambda turns: [self._think(timed, context, turn) for turn in turns]

    def _think(self, timed: TimedSearch, context: PlayerContext, turn: Turn) -> int:
        info = timed.think(turn.state, turn.clock.share(turn.state) if turn.clock else self.limit)
        context.note(turn, MoveInfo(Score.of(info.value, info.plies)))
        return info.line[0]

    def _choose_together(
        self, searcher: Searcher, context: PlayerContext, turns: Sequence[Turn]
    ) -> list[int]:
        solutions = [self.engine.solution(turn.state) for turn in turns]
        open_turns = [turn for turn, solved in zip(turns, solutions, strict=True) if not solved]
        keys = np.array([turn.key if self.is_noisy else NO_NOISE for turn in open_turns])
        requests = requests_for(pack_all(turn.state for turn in open_turns), keys)
        searched = iter(searcher.search(requests)[["action", "value"]].tolist())
        actions = []
        for turn, solved in zip(turns, solutions, strict=True):
            action, value = (solved.line[0], solved.value) if solved else next(searched)
            context.note(turn, MoveInfo(Score.of(value, len(solved.line) if solved else None)))
            actions.append(action)
        return actions


def board_name(size: int, walls: int) -> str:
    return f"{size}x{size} with {counted(walls, 'wall')}"


def start_like(start: State, size: int | None, walls: int | None) -> State:
    """Return the starting position for `size` and `walls`. None takes the value from `start`."""
    return starting_state(
        start.size if size is None else size, start.walls if walls is None else walls
    )


def warm_up_players(players: Iterable[PlayerSpec]) -> None:
    for player in players:
        if isinstance(player, NetworkPlayer):
            player.engine.warm_up()
