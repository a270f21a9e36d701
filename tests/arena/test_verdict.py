"""What a verdict says of games that were not played out."""

from wallzero.arena.match import Outcome
from wallzero.arena.rating import result_of_match
from wallzero.players.base import ForfeitCause


def games(scores, causes):
    """The forfeits come last; each is a cause, and the first player's score."""
    played = [Outcome(number, (number,), score) for number, score in enumerate(scores)]
    return played + [
        Outcome(number, (number,), score, "did wrong", cause)
        for number, (cause, score) in enumerate(causes, start=len(played))
    ]


def test_forfeits_make_no_player_stronger():
    standing = result_of_match(
        games([1, 0] * 5, [(ForfeitCause.CRASH, 1)] * 39 + [(ForfeitCause.OVERRUN, 1)])
    )
    assert (standing.total.score, standing.stronger) == (0.9, 0)
    assert standing.verdict() == (
        "too close to call in the 10 games played out, where the score is 50.0%; "
        "B forfeited 40 games (39 by crash, 1 by overrun)"
    )


def test_an_engine_that_resigns_is_not_judged_by_its_wins_alone():
    standing = result_of_match(games([0] * 10, [(ForfeitCause.RESIGNATION, 1)] * 190))
    assert (standing.total.score, standing.verdict()) == (0.95, "A is stronger")


def test_each_side_answers_for_its_own_faults():
    outcomes = games([1] * 40, [(ForfeitCause.ILLEGAL_MOVE, 0)])
    outcomes[3] = outcomes[3]._replace(overruns=(0, 2))
    assert result_of_match(outcomes).verdict(("Ann", "Bo")) == (
        "Ann is stronger in the 40 games played out, where the score is 100.0%; "
        "Ann forfeited 1 game (1 by illegal move); Bo overran its time on 2 moves"
    )
