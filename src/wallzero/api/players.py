"""Players, from names or from a user's own code."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias

from wallzero.api.arguments import (
    AnyPath,
    Numbers,
    mistake,
    name_of,
    require_function,
    require_sendable,
    text_of,
)
from wallzero.errors import WallzeroError
from wallzero.game.state import State
from wallzero.net.architecture import Architecture, Factory, Function, Network
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.players import loading
from wallzero.players.agent import Agent, AgentPlayer, new_identity
from wallzero.players.base import PlayerSpec
from wallzero.players.clock import TimeControl
from wallzero.players.network import NetworkPlayer
from wallzero.search.limit import NO_LIMIT, Limit


class Player:
    """A player that `load_player` has loaded, for use in duels, analysis and self-play."""

    def __init__(self, loaded: PlayerSpec, has_limit: bool) -> None:
        self._loaded = loaded
        self._has_limit = has_limit  # The user gave it simulations or a time a move.

    @property
    def name(self) -> str:
        return self._loaded.name

    def __repr__(self) -> str:
        return f"<Player {self.name}>"


AnyPlayer: TypeAlias = Player | AnyPath | Agent


def load_player(
    name: AnyPath | Function = loading.SHIPPED,
    *,
    sims: int | None = None,
    movetime: int | None = None,
    size: int | None = None,
    walls: int | None = None,
    network: Factory | None = None,
    options: Mapping[str, object] | None = None,
    patience: float | None = None,
) -> Player:
    """Load a checkpoint, a run folder, a name such as `minimax:2`, or an evaluator to search with.

    It searches `sims` simulations a move or, in duels, for `movetime` milliseconds.

    `evaluator(planes)` takes `[batch, size, size, planes]`, and returns logits `[batch, actions]`
    and values `[batch]`. It plays 9x9 with 10 walls unless `size` and `walls` say otherwise.
    Any other player is also held to `size` and `walls`, if they are given.

    `network` is the factory that a custom network was trained with. `options` are an outside
    engine's, and `patience` is the seconds that it may be late before it forfeits.
    """
    limit = checked_limit(sims, movetime)
    patience = Numbers.checked({"patience": patience}).patience
    if not isinstance(options, Mapping | None):
        raise mistake("options", "a dict of names and values", options)
    assignments = [f"{option}={value}" for option, value in (options or {}).items()]
    require_function("network", network, "size", "planes", "actions")
    if callable(name):
        if network is not None:
            raise WallzeroError("an evaluator is its own network, so leave out network=")
        checkpoint = _as_checkpoint(name, loading.shared_start([], size, walls))
        player: PlayerSpec = loading.network_player(name_of(name), checkpoint, limit)
    else:
        text = text_of("name", name, "a player's name, a path or an evaluator")
        player = loading.load_player(text, limit, network, assignments, patience)
    loading.require_outside_engine([player], assignments)
    loading.shared_start([player], size, walls)
    if not isinstance(player, NetworkPlayer) and (size, walls) != (None, None):
        player = loading.PlayerOnBoard(player, size, walls)
    return Player(player, has_limit=limit != NO_LIMIT)


def checked_limit(sims: int | None, movetime: int | None) -> Limit:
    asked = Numbers.checked({"sims": sims, "movetime": movetime})
    return Limit.of(asked.sims, asked.movetime)


def clock_of(
    clock: str | float | None, players: Iterable[object], limit: Limit
) -> TimeControl | None:
    """Parse the user's `clock`, and refuse it if any player also has sims or a movetime."""
    if clock is None:
        return None
    has_limit = any(isinstance(player, Player) and player._has_limit for player in players)
    if has_limit or limit != NO_LIMIT:
        raise WallzeroError("a clock replaces sims and movetime, so leave those out")
    if isinstance(clock, bool) or not isinstance(clock, str | Real):
        raise mistake("clock", 'text such as "10+0.1"', clock)
    return TimeControl.parse(str(clock))


def _as_checkpoint(evaluator: Function, start: State) -> Checkpoint:
    if hasattr(evaluator, "state_dict"):
        raise mistake("the evaluator", "a function that calls the module", evaluator)
    require_function("the evaluator", evaluator, "planes")
    architecture = Architecture(network="custom", size=start.size, walls=start.walls, detours=True)
    return Checkpoint(Network(architecture, {}, function=evaluator), architecture.model_dump())


def spec_of(argument: str, player: Any, workers: int = 1, limit: Limit = NO_LIMIT) -> PlayerSpec:
    """Turn the user's `argument` into a `PlayerSpec`. `limit` applies to a player given by name."""
    if isinstance(player, Player):
        spec = player._loaded
        if isinstance(spec, NetworkPlayer) and spec.engine.network.function is not None:
            spec = replace(spec, token=new_identity())
    elif callable(player):
        require_function(argument, player, "position")
        spec = AgentPlayer(name_of(player), player)
    else:
        name = text_of(argument, player, "a Player, a name or an agent")
        spec = loading.load_player(name, limit)
    require_sendable(argument, spec, workers)
    return spec
