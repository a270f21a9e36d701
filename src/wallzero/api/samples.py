"""Training data as arrays: from self-play, from a run, or from a file."""

from os import PathLike
from pathlib import Path

import numpy as np

from wallzero._support.arrays import Array
from wallzero.api.arguments import AnyPath, Numbers, instance, text_of
from wallzero.api.players import AnyPlayer, Player, spec_of
from wallzero.errors import WallzeroError
from wallzero.game.records.reading import read_games_with_results
from wallzero.game.state import State, starting_state
from wallzero.players.loading import load_for_self_play, shared_move_cap, shared_start
from wallzero.players.network import NetworkPlayer
from wallzero.self_play.any_player import PlayerGames, play_against_itself, warm_up_player
from wallzero.self_play.plies import plies_of_games
from wallzero.self_play.samples import Samples, decoded, samples_of_games
from wallzero.self_play.samples_file import (
    holds_arrays,
    read_samples,
    require_room,
    require_room_for_games,
)
from wallzero.workers.hardware import find_hardware, open_workers
from wallzero.workers.progress import report_nothing


def selfplay(
    player: AnyPlayer,
    *,
    games: int = 100,
    sims: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: int = 1,
    size: int | None = None,
    walls: int | None = None,
    max_moves: int | None = None,
) -> Samples:
    """Play games as `wallzero selfplay` does, and return a row for each move, game after game."""
    asked = Numbers.checked({"games": games, "sims": sims, "seed": seed, "workers": workers})
    if isinstance(player, str | PathLike):
        spec = load_for_self_play(text_of("player", player), asked.sims)
    else:
        spec = spec_of("player", player, asked.workers)
    if isinstance(player, Player) and isinstance(spec, NetworkPlayer) and asked.sims is not None:
        spec = spec.with_settings(sims=asked.sims)
    start = shared_start([spec], size, walls)
    plan = PlayerGames(spec, start, asked.games, shared_move_cap([spec], max_moves), asked.seed)
    require_room_for_games(plan.games, start.size, plan.move_cap)
    hardware = find_hardware(instance("device", device, str), asked.workers)
    with open_workers(hardware, plan.games) as pool:
        warm_up_player(plan, pool)
        return samples_of_games(play_against_itself(plan, pool, report_nothing).plies)


def load_samples(
    path: AnyPath, *, size: int = 9, walls: int = 10, newest: int | None = None
) -> Samples:
    """Load samples from a run folder's replay, a `.npz` or `.safetensors`, or a file of games.

    `size` and `walls` are for games in text, which do not name their board. `newest` is for a
    run folder, and keeps only that many of its latest positions.
    """
    source = Path(text_of("path", path))
    if source.is_dir():
        return _replay_of(source, Numbers.checked({"newest": newest}).newest)
    if newest is not None:
        raise WallzeroError(f"newest is for a run folder, and {source} is not one")
    if holds_arrays(source):
        return read_samples(source)
    return _samples_of_file(source, starting_state(size, walls))


def _samples_of_file(file: Path, start: State) -> Samples:
    if not (read := list(read_games_with_results(file, start))):
        raise WallzeroError(f"{file} holds no games")
    games, results = zip(*read, strict=True)
    samples = samples_of_games(plies_of_games(games, start))
    # A game that no pawn ended may have a result all the same, such as a resignation.
    for_first = np.array([{"1-0": 1, "0-1": -1}.get(result, 0) for result in results])
    stated = for_first[samples.game] * (1 - 2 * (samples.ply % 2))
    samples.value[:] = samples.search_value[:] = np.where(samples.value, samples.value, stated)
    return samples


def _replay_of(run: Path, newest: int | None) -> Samples:
    from wallzero.training.run.folder import RunFolder  # imports PyTorch
    from wallzero.training.run.recovery import read_replay
    from wallzero.training.targets import UNKNOWN, PackedSamples

    if not (shards := read_replay(RunFolder(run))):
        raise WallzeroError(f"{run} is no run folder, or has not finished an iteration yet")
    stored = PackedSamples._make(map(np.concatenate, zip(*shards, strict=True)))
    stored = stored.rows(slice(-newest if newest else None, None))
    rows, size = stored.future.shape[:2]
    width = 5  # Planes are encoded as int8, and then copied as float32.
    require_room(rows, size, width, f"{rows:,} positions", "ask for fewer with newest=")
    fields: dict[str, Array] = {"value": stored.game_return, "search_value": stored.search_value}
    if UNKNOWN not in stored.game:
        game = np.unique(stored.game, return_inverse=True)[1]
        fields |= {"game": game, "action": stored.action, "margin": stored.margin}
    return decoded(stored.state, stored.policy, **fields)
