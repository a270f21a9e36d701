"""From the text that names a PLAYER to the player, and the board that players share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import wallzero.net
from wallzero.errors import WallzeroError
from wallzero.game.state import State
from wallzero.net.architecture import Architecture, Factory
from wallzero.net.cache import DEFAULT_MEGABYTES
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.formats.loading import load_checkpoint, with_factory
from wallzero.players.base import Chooser, PlayerContext, PlayerSpec
from wallzero.players.builtin import SCRIPTS, MinimaxPlayer, ScriptedPlayer
from wallzero.players.levels import LevelPlayer, find_level
from wallzero.players.minimax import MAX_DEPTH
from wallzero.players.network import NetworkPlayer, board_name, start_like
from wallzero.players.protocols.player import DRIVERS, OutsidePlayer
from wallzero.search.engine import Engine
from wallzero.search.limit import NO_LIMIT, Limit
from wallzero.search.settings import DEFAULT_MOVE_CAP, GameSettings

SHIPPED = "default"
SHIPPED_FILES = {  # A numbered name means the same weights in every release.
    name: Path(wallzero.net.__file__).parent / "shipped" / f"{number}.safetensors"
    for name, number in {SHIPPED: 3, "default:1": 1, "default:2": 2, "default:3": 3}.items()
}
KINDS = {
    **dict.fromkeys(SCRIPTS, ""),
    "minimax": ":DEPTH",
    "level": ":N",
    **dict.fromkeys(DRIVERS, ":COMMAND"),
}
"""The players that are named by a word and not by a file, each with what follows its word."""


@dataclass(frozen=True)
class PlayerOnBoard:
    """A player without a network, held to the board that the user gave it. None allows any."""

    player: PlayerSpec
    size: int | None
    walls: int | None

    @property
    def name(self) -> str:
        return self.player.name

    @property
    def identity(self) -> str:
        return self.player.identity

    @property
    def concurrent_games(self) -> int:
        return self.player.concurrent_games

    def open(self, context: PlayerContext) -> AbstractContextManager[Chooser]:
        return self.player.open(context)


def _names_a_kind(name: str) -> bool:
    """A run folder may be called `qtp` or `mirror`: any bare word but `random` yields to a file."""
    word, colon, _ = name.partition(":")
    if colon:
        return bool(KINDS.get(word))
    return word == "random" or (word in KINDS and not Path(name).exists())


def names_a_path(name: str) -> bool:
    """Whether a player's name means a file or a folder, and not a shipped network or a kind."""
    return name not in SHIPPED_FILES and not _names_a_kind(name)


def load_player(
    name: str,
    limit: Limit = NO_LIMIT,
    factory: Factory | None = None,
    options: Sequence[str] = (),
    patience: float | None = None,
) -> PlayerSpec:
    """`factory` is for a custom network; `options` and `patience` are for an outside engine."""
    if factory is not None or not _names_a_kind(name):
        return network_player(name, find_checkpoint(name, factory), limit)
    word, _, argument = name.partition(":")
    if word in DRIVERS:
        return OutsidePlayer.load(DRIVERS[word], argument, limit, patience, options)
    if word == "level":
        return LevelPlayer(find_level(argument), load_network_player(SHIPPED).engine)
    if word != "minimax":
        return ScriptedPlayer(word)
    if argument not in map(str, range(1, MAX_DEPTH + 1)):
        raise WallzeroError(
            f"minimax needs a depth from 1 to {MAX_DEPTH}, as in minimax:2, not {argument[:20]!r}"
        )
    return MinimaxPlayer(int(argument))


def load_network_player(name: str, limit: Limit = NO_LIMIT) -> NetworkPlayer:
    return network_player(name, find_checkpoint(name), limit)


def load_for_self_play(name: str, sims: int | None = None) -> PlayerSpec:
    """Without `sims`, a network searches as at the start of its run, and not as in duels."""
    if _names_a_kind(name):
        return load_player(name, Limit(sims))
    return NetworkPlayer(name, engine_of(find_checkpoint(name), sims))


def find_checkpoint(name: str, factory: Factory | None = None) -> Checkpoint:
    if _names_a_kind(name):
        raise WallzeroError(f"{name} has no network: give a checkpoint or a run folder")
    path = SHIPPED_FILES.get(name, Path(name))
    if not name or not path.exists():
        *others, last = (word + argument for word, argument in KINDS.items())
        raise WallzeroError(
            f"no such file or folder: {name!r}; a player is a checkpoint, a run folder, "
            f"{', '.join([*SHIPPED_FILES, *others])} or {last}"
        )
    checkpoint = load_checkpoint(path)
    return replace(checkpoint, network=with_factory(checkpoint.network, factory, name))


def engine_of(checkpoint: Checkpoint, sims: int | None = None) -> Engine:
    """With the checkpoint's own settings. Given 0 `sims`, not even a race is solved."""
    changes = {} if sims is None else {"sims": sims}
    if sims == 0:
        changes["solve_races"] = False
    return Engine(checkpoint.network, GameSettings.among(checkpoint.settings | changes))


def network_player(name: str, checkpoint: Checkpoint, limit: Limit) -> NetworkPlayer:
    """If the limit has both simulations and a time, the simulations count."""
    if limit.simulations is not None:
        return NetworkPlayer(name, engine_of(checkpoint, limit.simulations))
    usual = GameSettings.among(checkpoint.settings).play_sims or None
    return NetworkPlayer(name, engine_of(checkpoint, usual), limit=limit)


def with_engine_options(
    player: PlayerSpec, precision: str | None, cache_megabytes: float = DEFAULT_MEGABYTES
) -> PlayerSpec:
    """A player that has no network stays as it is."""
    if precision and isinstance(player, NetworkPlayer):
        player = player.with_settings(precision=precision)
    if isinstance(player, NetworkPlayer | LevelPlayer):
        return replace(player, engine=replace(player.engine, cache_megabytes=cache_megabytes))
    return player


def require_outside_engine(players: Sequence[PlayerSpec], options: Sequence[str]) -> None:
    """Refuse options that would reach no engine."""
    if options and not any(isinstance(player, OutsidePlayer) for player in players):
        raise WallzeroError(
            'options are for outside engines; to set those of a network, name "uci:wallzero uci '
            'PLAYER"'
        )


def shared_start(players: Sequence[PlayerSpec], size: int | None, walls: int | None) -> State:
    """The first position on the players' board, with which `size` and `walls` must agree."""
    claims = [(f"{player.name} plays", *_board_of(player)) for player in players]
    claims.append(("the options ask for", size, walls))
    start = Architecture().start
    for _, *claimed in reversed(claims):  # The first claim to each part prevails.
        start = start_like(start, *claimed)
    for who, *claimed in claims:
        if (other := start_like(start, *claimed)) != start:
            first = next(name for name, *parts in claims if start_like(other, *parts) != other)
            ours, theirs = (board_name(each.size, each.walls) for each in (start, other))
            raise WallzeroError(f"different boards: {first} {ours}, but {who} {theirs}")
    return start


def _board_of(player: PlayerSpec) -> tuple[int | None, int | None]:
    if isinstance(player, NetworkPlayer):
        return player.architecture.size, player.architecture.walls
    return (player.size, player.walls) if isinstance(player, PlayerOnBoard) else (None, None)


def shared_move_cap(players: Sequence[PlayerSpec], asked: int | None) -> int:
    if asked is not None:
        return GameSettings.checked({"max_moves": asked}).max_moves
    caps = [player.settings.max_moves for player in players if isinstance(player, NetworkPlayer)]
    return max(caps, default=DEFAULT_MOVE_CAP)
