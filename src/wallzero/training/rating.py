"""How strong a run's network is, on one scale that is the same for every run and release.

The scale is the Elo of the levels as they play with `default:2`. A rating is one match against
the level nearest the last rating, and changes nothing that the run learns.
"""

from dataclasses import replace

from wallzero._support.rng import Purpose
from wallzero.arena.elo_fit import Rating
from wallzero.arena.match import Match
from wallzero.arena.openings import random_openings
from wallzero.arena.rating import result_of_match
from wallzero.net.architecture import Network
from wallzero.players.levels import BY_NAME, LevelPlayer
from wallzero.players.loading import load_network_player
from wallzero.players.network import NetworkPlayer
from wallzero.search.settings import TYPICAL_PLIES_A_BOARD_ROW
from wallzero.training.gate import play_in_stage
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.training.state import Totals
from wallzero.workers.base import Workers

ANCHOR_NETWORK = "default:2"
ANCHORS = {
    "beginner": 0,
    "novice": 325,
    "casual": 598,
    "regular": 770,
    "club": 1067,
    "advanced": 1356,
    "strong": 1498,
    "expert": 1737,
}
SIMULATIONS = 32
"""Simulations a move of the rated network, whatever its `sims`."""
FEWEST_GAMES, MOST_GAMES = 24, 400
_BUDGET = 0.04  # of the simulations of self-play
_SPACING = 0.25  # of the run so far, so that later ratings can afford more games
_CACHE_SHARE = 1 / 3  # of `cache_megabytes` for each side, as a worker holds both caches at once
_LOPSIDED = 400  # Elo, which is a score of 91%
_MATCHES = ("rating", "second_rating", "third_rating")  # the names of their stages


def describe_rating(rating: Rating) -> str:
    elo, low, high = rating
    return f"Elo {elo:.0f} ({low:.0f} to {high:.0f}), about {nearest_level(elo)}"


def nearest_level(elo: float) -> str:
    return min(ANCHORS, key=lambda name: abs(ANCHORS[name] - elo))


def games_due(settings: Settings, totals: Totals) -> int:
    """The games that self-play has paid for since the last rating; 0 if it is too soon."""
    gap = max(settings.rating_positions, _SPACING * (totals.rated_at - totals.began_at))
    if not settings.rating_positions or totals.positions < totals.rated_at + gap:
        return 0
    theirs = BY_NAME[nearest_level(totals.elo)].simulations or 0
    cost = TYPICAL_PLIES_A_BOARD_ROW * settings.size * (SIMULATIONS + theirs) / 2
    games = int(_BUDGET * (totals.positions - totals.rated_at) * settings.sims / cost)
    return min(games - games % 2, MOST_GAMES) if games >= FEWEST_GAMES else 0


def rate(
    network: Network, settings: Settings, guess: int, games: int, workers: Workers, stages: Stages
) -> Rating:
    """Estimate the Elo by a match against the level that is nearest `guess`.

    A lopsided match gives only a bound, so it is followed by one against a nearer level.
    """
    engine = settings.model_copy(update={"sims": SIMULATIONS}).engine(network)
    engine, anchor = (
        replace(each, cache_megabytes=_CACHE_SHARE * settings.cache_megabytes, is_quantized=True)
        for each in (engine, load_network_player(ANCHOR_NETWORK).engine)
    )
    ours = NetworkPlayer("network", engine)
    start, cap = settings.start, settings.max_moves
    for stage in _MATCHES:
        level, key = nearest_level(guess), settings.key(Purpose.MATCH, guess)
        players = ours, LevelPlayer(BY_NAME[level], anchor)
        openings = random_openings(start, games // 2, key, cap)
        match = Match(players, start, openings, range(games), cap, key)
        found = result_of_match(play_in_stage(stage, match, workers, stages))
        guess = round(ANCHORS[level] + found.elo)
        if abs(found.elo) < _LOPSIDED or nearest_level(guess) == level:
            break
    return Rating(*(round(ANCHORS[level] + getattr(found, name)) for name in Rating._fields))
