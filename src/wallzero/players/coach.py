"""A person's opponent and adviser: moves at a chosen level, hints, and the review of a game."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Event

from wallzero.errors import WallzeroError
from wallzero.game.actions import Game, state_after
from wallzero.game.rules import NO_MOVE_CAP, is_lost
from wallzero.game.state import State
from wallzero.net.devices import CPU
from wallzero.players.base import Chooser, Forfeit, PlayerContext, PlayerSpec, Turn
from wallzero.players.builtin import MinimaxPlayer, ScriptedPlayer
from wallzero.players.levels import BY_NAME, LevelPlayer, find_level
from wallzero.players.loading import SHIPPED, load_network_player, load_player
from wallzero.players.network import NetworkPlayer
from wallzero.players.review import Reviewer
from wallzero.search.engine import Engine
from wallzero.search.limit import Limit
from wallzero.search.settings import GameSettings
from wallzero.search.timed import SearchInfo, TimedSearch

MOST_SECONDS = 5.0  # of any one search

_NEED_NO_HISTORY = NetworkPlayer, LevelPlayer, MinimaxPlayer, ScriptedPlayer


class Coach:
    """Plays against a person and gives hints, in games from `start`. It is not thread-safe."""

    def __init__(self, player: PlayerSpec, start: State, opponent: Chooser | None) -> None:
        """If `player` is not a network, `opponent` moves and the shipped network gives hints."""
        self.name, self.start = player.name, start
        engine, self.note = _advising_network(player).engine_for(start)
        self.levels = [] if opponent else list(BY_NAME)
        self.reviewer = Reviewer(engine, MOST_SECONDS)
        self._opponent, self._timed = opponent, TimedSearch(engine)
        self._needs_history = not isinstance(player, _NEED_NO_HISTORY)
        self._timed.warm_up()

    def reply(
        self,
        game: Game,
        level: str,
        key: int,
        stop: Event | None = None,
        start: State | None = None,
    ) -> int:
        """Return the opponent's move. `key` decides its random choices."""
        state, chosen = self._unfinished(game, start), find_level(level)
        if self._needs_history and start not in (None, self.start):
            raise WallzeroError(f"{self.name} plays only from the usual start")
        limit = Limit(chosen.simulations, MOST_SECONDS, saves_time=True)

        def search(turns: Sequence[Turn]) -> list[int]:
            return [
                self._timed.think(each.state, limit, stop, noise_key=key).line[0] for each in turns
            ]

        turns = [Turn(state, game, key)]
        (choice,) = self._opponent(turns) if self._opponent else chosen.choose(search, turns)
        if isinstance(choice, Forfeit):
            raise WallzeroError(f"{self.name} {choice.reason}")
        return choice

    def advise(
        self, game: Game, seconds: float, stop: Event | None = None, start: State | None = None
    ) -> SearchInfo:
        """Search for a hint. A second call on the same position continues the search."""
        state = self._unfinished(game, start)
        info = self._timed.think(state, Limit(seconds=min(seconds, MOST_SECONDS)), stop)
        if info.candidates:
            for each, candidates in self._timed.along(state, info.line):
                self.reviewer.add_analysis(each, candidates)
        return info

    def _unfinished(self, game: Game, start: State | None) -> State:
        if is_lost(state := state_after(start or self.start, game)):
            raise WallzeroError("the game is over")
        return state


def title_of(name: str) -> str:
    """Return the name that is shown for a person's opponent."""
    return "wallzero" if name == SHIPPED else name


@contextmanager
def open_coach(name: str, size: int | None, walls: int | None) -> Iterator[Coach]:
    player = load_player(name)
    start = _advising_network(player).start(size, walls)
    with ExitStack() as sessions:
        opponent = None
        if not isinstance(player, NetworkPlayer):
            opponent = sessions.enter_context(
                player.open(PlayerContext(start, NO_MOVE_CAP, 1, CPU))
            )
        yield Coach(player, start, opponent)


def _advising_network(player: PlayerSpec) -> NetworkPlayer:
    """The player's own network, or the shipped one if it has none."""
    network = player if isinstance(player, NetworkPlayer) else load_network_player(SHIPPED)
    if network.settings.search == "gumbel":
        return network
    # The levels need our own search: the classic one visits 16 moves whatever its budget.
    return replace(network, engine=Engine(network.engine.network, GameSettings()))
