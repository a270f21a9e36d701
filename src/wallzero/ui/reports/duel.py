"""A duel's result, as data and as text."""

from collections.abc import Sequence
from typing import Any

from wallzero._support.wording import counted
from wallzero.arena.description import describe_search, limit_of
from wallzero.arena.match import Match, Outcome
from wallzero.arena.rating import MatchResult


def duel_result(match: Match, result: MatchResult, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    limits = [None if match.clock else limit_of(player) for player in match.players]
    return {
        "games": len(outcomes),
        **result.total._asdict(),
        "distinct_games": result.distinct_games,
        "score": result.total.score,
        "elo": result.elo,
        "elo_low": result.elo_low,
        "elo_high": result.elo_high,
        "as_first": result.as_first._asdict(),
        "as_second": result.as_second._asdict(),
        "verdict": result.verdict(),
        "forfeits": _forfeits(outcomes),
        "overruns": [side.overruns for side in result.conduct],
        "sims": [limit and limit.simulations for limit in limits],
        "movetime": [limit and limit.milliseconds for limit in limits],
        "clock": match.clock and str(match.clock),
    }


def duel_text(match: Match, result: MatchResult, outcomes: Sequence[Outcome]) -> str:
    first, second = match.players
    rows = {"A first": result.as_first, "A second": result.as_second, "Total": result.total}
    return "\n".join(
        [
            *(
                f"{letter}: {', '.join([player.name, *describe_search(player, match.clock)])}"
                for letter, player in zip("AB", match.players, strict=True)
            ),
            f"{'':<9}{'wins':>7}{'losses':>8}{'draws':>7}",
            *(f"{name:<9}{won:>7}{lost:>8}{drawn:>7}" for name, (won, lost, drawn) in rows.items()),
            *(f"Forfeit in {forfeit}" for forfeit in _forfeits(outcomes)),
            f"{counted(len(outcomes), 'game')}, {result.distinct_games:,} distinct. "
            f"Score {result.total.score:.1%}, Elo {result.elo:+.0f} "
            f"(95% interval: {result.interval_text}).",
            f"Verdict: {result.verdict((f'A ({first.name})', f'B ({second.name})'))}.",
            _in_plain_words(result),
        ]
    )


def _in_plain_words(whole: MatchResult) -> str:
    """The reason for the verdict, for a reader who has never heard of Elo."""
    if not whole.played_out and any(side.forfeits for side in whole.conduct):
        return "Every game was forfeited, so this duel does not show who plays better."
    result = whole.judged
    wins, losses, _ = result.total
    games = sum(result.total)
    among = f"of the {counted(games, 'game')}{' played out' if whole.played_out else ''}"
    if result.stronger is not None:
        leader = f"{'AB'[result.stronger]} won {max(wins, losses):,} {among}"
        return f"{leader} and lost {min(wins, losses):,}, a lead too large to be luck."
    both = f"A won {wins:,} and B won {losses:,} {among}"
    if whole.equal_within:
        return f"{both}, so they are about equally strong."
    if 2 * result.distinct_games <= games:
        return f"{both}, but the same games came up again and again. Other openings would say more."
    return f"{both}, which is not enough to say who plays better. More games would say more."


def _forfeits(outcomes: Sequence[Outcome]) -> list[str]:
    return [f"game {each.number + 1}: {each.forfeit}" for each in outcomes if each.is_lost_by_fault]
