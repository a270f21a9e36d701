"""Duels."""

from dataclasses import dataclass

from wallzero._support.files import require_replaceable
from wallzero.api.arguments import AnyPath, Numbers, instance, optional_path
from wallzero.api.players import AnyPlayer, checked_limit, clock_of, spec_of
from wallzero.arena.description import records_of
from wallzero.arena.duel import MatchOptions, make_match, play_duel
from wallzero.game.actions import name_moves
from wallzero.game.records.writing import write_records
from wallzero.workers.hardware import find_hardware


@dataclass(frozen=True)
class DuelResult:
    """The result of `duel`, from the side of the first of the two players."""

    wins: int
    losses: int
    draws: int
    score: float  # from 0 to 1, a draw counting half
    elo: float
    elo_low: float  # of the 95% interval
    elo_high: float
    verdict: str
    games: list[list[str]]  # the moves of each; the first of the two starts games 0, 2, 4 and so on
    forfeits: list[str]

    def __repr__(self) -> str:
        return f"<DuelResult +{self.wins} -{self.losses} ={self.draws}: {self.verdict}>"


def duel(
    first: AnyPlayer,
    second: AnyPlayer,
    *,
    games: int = 100,
    sims: int | None = None,
    movetime: int | None = None,
    clock: str | float | None = None,
    seed: int = 0,
    openings: AnyPath | None = None,
    usual_start: bool = False,
    records: AnyPath | None = None,
    force: bool = False,
    device: str = "cpu",
    workers: int = 1,
    size: int | None = None,
    walls: int | None = None,
    max_moves: int | None = None,
) -> DuelResult:
    """Play each opening from both sides, as `wallzero duel` does with the options of these names.

    A player may be an agent: a function from a `Position` to a move. `sims` and `movetime` are for
    players that are given by name, since a `Player` has its own.
    """
    workers, limit = Numbers.checked({"workers": workers}).workers, checked_limit(sims, movetime)
    control = clock_of(clock, (first, second), limit)
    options = checked_options(
        MatchOptions(games, seed, None, max_moves, size, walls, usual_start, control), openings
    )
    match = make_match(
        spec_of("first", first, workers, limit),
        spec_of("second", second, workers, limit),
        options,
    )._replace(keeps_infos=records is not None)
    hardware = find_hardware(instance("device", device, str), workers)
    if records_path := optional_path("records", records):
        require_replaceable(records_path, force)
    outcomes, result = play_duel(match, hardware)
    if records_path:
        write_records(records_path, records_of(match, outcomes))
    return DuelResult(
        *result.total,
        score=result.total.score,
        elo=result.elo,
        elo_low=result.elo_low,
        elo_high=result.elo_high,
        verdict=result.verdict(("the first", "the second")),
        games=[name_moves(outcome.moves, match.start) for outcome in outcomes],
        forfeits=[str(outcome.forfeit) for outcome in outcomes if outcome.is_lost_by_fault],
    )


def checked_options(options: MatchOptions, openings: AnyPath | None) -> MatchOptions:
    numbers = {
        name: value for name, value in options._asdict().items() if name in Numbers.model_fields
    }
    checked = Numbers.checked(numbers).model_dump(exclude_unset=True)
    return options._replace(**checked, openings=optional_path("openings", openings))
