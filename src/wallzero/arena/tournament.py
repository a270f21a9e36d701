"""A round-robin tournament, which plays only the games that its results file lacks."""

import hashlib
from collections.abc import Sequence
from itertools import combinations, takewhile
from typing import NamedTuple

import numpy as np

from wallzero.arena.duel import MatchOptions, make_match
from wallzero.arena.elo_fit import fit_ratings
from wallzero.arena.match import Match, Outcome, play_match
from wallzero.arena.rating import Conduct, pair_scores
from wallzero.arena.results_file import RatedPlayer, ResultsFile
from wallzero.errors import WallzeroError
from wallzero.players.base import ForfeitCause, PlayerSpec
from wallzero.players.loading import shared_start
from wallzero.workers.base import Workers
from wallzero.workers.progress import Report

MAX_ENTRANTS = 64


class Entrant(NamedTuple):
    player: PlayerSpec
    iteration: int | None = None  # if it is a checkpoint of the tournament's one run


class _Pairing(NamedTuple):
    seats: tuple[int, int]  # the match's players, as indices of the entrants
    match: Match
    key: str
    outcomes: list[Outcome]  # so far


def _stands(outcome: Outcome) -> bool:
    """Whether a stored game still counts. A match is replayed from the first game that does not.

    A forfeit is replayed, since its cause may have been temporary. A loss on time is not: replaying
    it until it does not happen would favour a slow player.
    """
    return not outcome.is_lost_by_fault or outcome.cause is ForfeitCause.TIME


class Tournament:
    def __init__(
        self, entrants: Sequence[Entrant], options: MatchOptions, results: ResultsFile
    ) -> None:
        """Equal players enter once. An odd number of games is rounded up to whole pairs."""
        by_identity: dict[str, Entrant] = {}
        for entrant in entrants:
            by_identity.setdefault(entrant.player.identity, entrant)
        if not 2 <= len(by_identity) <= MAX_ENTRANTS:
            raise WallzeroError(
                f"a tournament takes 2 to {MAX_ENTRANTS} different players, not {len(by_identity)}"
            )
        # Sorted by identity, so that a stored match is found in whatever order they were listed.
        self._entrants = [by_identity[identity] for identity in sorted(by_identity)]
        self.players = [entrant.player for entrant in self._entrants]
        start = shared_start([each.player for each in entrants], options.size, options.walls)
        games = options.games + options.games % 2
        self._options = options._replace(games=games, size=start.size, walls=start.walls)
        self._results = results
        self._pairings = [self._pair(*seats) for seats in combinations(range(len(by_identity)), 2)]
        self.new_games = sum(self._options.games - len(each.outcomes) for each in self._pairings)

    def _pair(self, first: int, second: int) -> _Pairing:
        match = make_match(self.players[first], self.players[second], self._options)
        # Random openings follow from the seed, and more games only add to them.
        book = list(match.openings) if self._options.openings or self._options.usual_start else None
        identities = [player.identity for player in match.players]
        conditions = identities, tuple(match.start), match.move_cap, match.seed, book
        clock = str(match.clock or "")  # Empty without a clock, so older keys stay valid.
        key = hashlib.sha256(f"{conditions!r}{clock}".encode()).hexdigest()
        kept = self._results.outcomes(key, match.start)[: self._options.games]
        return _Pairing((first, second), match, key, list(takewhile(_stands, kept)))

    def play(self, workers: Workers, report: Report) -> list[RatedPlayer]:
        """Play the missing games, and return the table with the strongest player first."""
        for _, match, key, outcomes in self._pairings:
            if missing := match.games[len(outcomes) :]:
                outcomes += play_match(match._replace(games=missing), workers, report)
                names = match.players[0].name, match.players[1].name
                self._results.keep_match(key, names, outcomes, match.start)
        self._results.keep_table(self._table())
        return self._results.table

    @property
    def forfeits(self) -> list[str]:
        outcomes = (outcome for pairing in self._pairings for outcome in pairing.outcomes)
        return [str(outcome.forfeit) for outcome in outcomes if outcome.is_lost_by_fault]

    def _conduct(self, seat: int) -> list[Conduct]:
        """The forfeits and overruns of an entrant, in each of its matches."""
        own = (pairing for pairing in self._pairings if seat in pairing.seats)
        return [Conduct.of(pairing.outcomes, pairing.seats.index(seat)) for pairing in own]

    def _table(self) -> list[RatedPlayer]:
        count = len(self.players)
        evidence, points = np.zeros((count, count)), np.zeros((count, count))
        for seats, _, _, outcomes in self._pairings:
            distinct = [score for score in pair_scores(outcomes) for _ in range(2)]
            for table, scores in (evidence, distinct), (points, [each.score for each in outcomes]):
                table[seats], table[seats[::-1]] = sum(scores), len(scores) - sum(scores)
        games = self._options.games * (count - 1)
        rows = [
            RatedPlayer(
                player=player.name,
                games=games,
                score=float(scored.sum()) / games,
                iteration=iteration,
                forfeits=sum(len(each.forfeits) for each in self._conduct(seat)),
                overruns=sum(each.overruns for each in self._conduct(seat)),
                **rating._asdict(),
            )
            for seat, ((player, iteration), rating, scored) in enumerate(
                zip(self._entrants, fit_ratings(evidence), points, strict=True)
            )
        ]
        return sorted(rows, key=lambda row: -row.elo)
