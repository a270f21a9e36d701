"""From the outcomes of a match to a score, an Elo difference and its interval."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import NamedTuple

from wallzero._support.wording import counted
from wallzero.arena.match import Outcome
from wallzero.players.base import ForfeitCause

Z_95 = NormalDist().inv_cdf(0.975)


class Tally(NamedTuple):
    wins: int
    losses: int
    draws: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Tally":
        scores = [outcome.score for outcome in outcomes]
        return cls(scores.count(1), scores.count(0), scores.count(0.5))

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / sum(self)


class Conduct(NamedTuple):
    """One player's forfeits and time overruns in a match."""

    forfeits: Sequence[ForfeitCause | None] = ()
    overruns: int = 0

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], side: int) -> "Conduct":
        forfeits = [each.cause for each in outcomes if each.is_lost_by_fault and each.score == side]
        return cls(forfeits, sum(each.overruns[side] for each in outcomes))

    def remarks(self, name: str) -> list[str]:
        causes = ", ".join(f"{n} by {cause}" for cause, n in Counter(self.forfeits).most_common())
        forfeits = f"{name} forfeited {counted(len(self.forfeits), 'game')} ({causes})"
        overruns = f"{name} overran its time on {counted(self.overruns, 'move')}"
        return [forfeits] * bool(self.forfeits) + [overruns] * bool(self.overruns)


@dataclass(frozen=True)
class MatchResult:
    """The result of a match, from the side of its first player."""

    total: Tally
    as_first: Tally
    as_second: Tally
    distinct_games: int
    elo: float
    elo_low: float
    elo_high: float
    equal_within: float | None = None  # Elo; set if a sequential test has shown it
    conduct: tuple[Conduct, Conduct] = (Conduct(), Conduct())
    played_out: "MatchResult | None" = None  # of the other games, if only some were forfeited

    @property
    def judged(self) -> "MatchResult":
        """The games on which the verdict rests."""
        return self.played_out or self

    @property
    def stronger(self) -> int | None:
        """The index of the stronger player, or None if the interval includes zero."""
        return 0 if self.elo_low > 0 else 1 if self.elo_high < 0 else None

    @property
    def interval_text(self) -> str:
        """The Elo interval as text. A bound that reaches a clean sweep's rating is left out."""
        margin = _closest_to_a_sweep(sum(self.total))
        match self.elo_low > elo_of(margin), self.elo_high < elo_of(1 - margin):
            case True, True:
                return f"{self.elo_low:+.0f} to {self.elo_high:+.0f}"
            case True, False:
                return f"at least {self.elo_low:+.0f}"
            case False, True:
                return f"at most {self.elo_high:+.0f}"
        return "too few games to bound it"

    def verdict(self, names: tuple[str, str] = ("A", "B")) -> str:
        """Say who is stronger, judging only by the games that were not forfeited."""
        if self.played_out:
            games, score = sum(self.played_out.total), self.played_out.total.score
            finding = (
                f"{self._finding(names)} in the {counted(games, 'game')} played out, "
                f"where the score is {score:.1%}"
            )
        elif any(side.forfeits for side in self.conduct):
            finding = "no game was played out"
        else:
            finding = self._finding(names)
        first, second = (side.remarks(name) for side, name in zip(self.conduct, names, strict=True))
        return "; ".join([finding, *first, *second])

    def _finding(self, names: tuple[str, str]) -> str:
        if (stronger := self.judged.stronger) is not None:
            return f"{names[stronger]} is stronger"
        return (
            f"level, within {self.equal_within:g} Elo" if self.equal_within else "too close to call"
        )


def fixed_length_interval(scores: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean score of a match whose length was chosen beforehand.

    Two won and two lost pairs are added, after Agresti and Coull (1998); without them a short or
    one-sided match would show no uncertainty at all.
    """
    scores = [*scores, 0, 0, 1, 1]
    mean = fmean(scores)
    error = math.sqrt(fmean((score - mean) ** 2 for score in scores) / len(scores))
    return mean - Z_95 * error, mean + Z_95 * error


def result_of_match(
    outcomes: Sequence[Outcome],
    interval: Callable[[Sequence[float]], tuple[float, float]] = fixed_length_interval,
) -> MatchResult:
    """Sum up a match. The interval is over pairs, since two games on one opening are correlated."""
    total = Tally.of(outcomes)
    low, high = interval(pair_scores(outcomes))
    margin = _closest_to_a_sweep(len(outcomes))
    elo, elo_low, elo_high = (
        elo_of(min(max(score, margin), 1 - margin))
        for score in (total.score, min(low, total.score), max(high, total.score))
    )
    sound = [outcome for outcome in outcomes if not outcome.is_lost_by_fault]
    return MatchResult(
        total=total,
        as_first=Tally.of([outcome for outcome in outcomes if outcome.number % 2 == 0]),
        as_second=Tally.of([outcome for outcome in outcomes if outcome.number % 2 == 1]),
        distinct_games=len({outcome.moves for outcome in outcomes}),
        elo=elo,
        elo_low=elo_low,
        elo_high=elo_high,
        conduct=(Conduct.of(outcomes, 0), Conduct.of(outcomes, 1)),
        played_out=result_of_match(sound, interval) if 0 < len(sound) < len(outcomes) else None,
    )


def _closest_to_a_sweep(games: int) -> float:
    """Return how near a score may come to 0 or 1. A sweep counts as if one game were drawn."""
    return 0.5 / max(2, games)


def elo_of(score: float) -> float:
    return 400 * math.log10(score / (1 - score))


def pair_scores(outcomes: Sequence[Outcome]) -> list[float]:
    """Return the mean score of each pair of games. Pairs that repeat another are left out."""
    pairs = defaultdict(list)
    for outcome in outcomes:
        pairs[outcome.number // 2].append((outcome.moves, outcome.score))
    distinct = dict.fromkeys(tuple(pair) for pair in pairs.values())
    return [fmean(score for _, score in pair) for pair in distinct]
