"""Reviewing records: each review is written into its record, beside what people wrote there."""

import re
from collections.abc import Generator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from wallzero.errors import InvalidBoardError
from wallzero.game.actions import name_moves
from wallzero.game.records.record import REVIEW_HEADER, Ply, Record
from wallzero.game.records.writing import write_records
from wallzero.game.rules import play
from wallzero.game.state import State
from wallzero.players.network import NetworkPlayer
from wallzero.players.review import Judgement, Review, Reviewer

MARKS = {"blunder": "??", "mistake": "?"}

_EDITED_HEADER = "Edited"  # lists the plies, from 1, whose verdict a person changed on the board
_ACCURACY_HEADERS = ("WhiteAccuracy", "BlackAccuracy")
_LONGEST_LINE = 6  # plies of a better line; its later ones had few visits
_VERDICT = re.compile(r"\s*\w+ was (indeed )?a (blunder|mistake); (\w+) was better\.")


@dataclass(frozen=True)
class ReviewedGame:
    moves: list[str]
    marks: list[str]  # for each move: `??` for a blunder, `?` for a mistake, or empty
    chances: list[float]  # the first player's after each move, from 0 to 1
    accuracy: list[float | None]  # of each player, from 0 to 1; None for one who made no move
    note: str | None  # if the network was trained on another board
    record: Record = field(repr=False)  # with the review written into it
    review: Review = field(repr=False)


def review_games(
    records: Sequence[Record], player: NetworkPlayer, simulations: int, out: Path | None
) -> Generator[ReviewedGame, None, None]:
    """Review each game on its own board.

    At the end, or at an interruption, `out` gets every record, with the reviews made so far.
    """
    player, engines = player.with_settings(solve_races=True), []
    for number, record in enumerate(records, start=1):
        try:
            engines.append(player.engine_for(record.start))
        except InvalidBoardError as error:
            raise InvalidBoardError(f"game {number}: {error}") from error
    reviewers: dict[int, Reviewer] = {}
    reviewed: list[Record] = []
    try:
        for record, (engine, note) in zip(records, engines, strict=True):
            if (size := record.start.size) not in reviewers:
                reviewers[size] = Reviewer(engine)
            review = reviewers[size].review(record.start, record.game, simulations)
            method = f"{simulations} simulations{f'. {note}' if note else ''}"
            reviewed.append(annotated(record, review, method))
            yield ReviewedGame(
                record.moves,
                marks=[MARKS.get(each.severity or "", "") for each in review.judgements],
                chances=[each.chance_after for each in review.judgements],
                accuracy=[review.accuracy(0), review.accuracy(1)],
                note=note,
                record=reviewed[-1],
                review=review,
            )
    finally:
        if out and reviewed:
            write_records(out, [*reviewed, *records[len(reviewed) :]])


def annotated(record: Record, review: Review, method: str) -> Record:
    """A copy of `record` with the review in it, in place of any earlier review."""
    record = deepcopy(record)
    state, unjudged = record.start, len(record.plies) - len(review.judgements)
    edited = record.headers.get(_EDITED_HEADER, "").split()
    for index, (ply, action) in enumerate(zip(record.plies, record.game, strict=True)):
        if index >= unjudged:
            judgement = review.judgements[index - unjudged]
            ply.chance = round(100 * judgement.chance_after)
            if str(index + 1) not in edited:
                _erase_verdict(ply)
                _write_verdict(ply, judgement, state)
        state = play(state, action)
    for name in (REVIEW_HEADER, *_ACCURACY_HEADERS):
        record.headers.pop(name, None)
    if review.is_complete:
        record.headers[REVIEW_HEADER] = method
        for player, name in enumerate(_ACCURACY_HEADERS):
            if (accuracy := review.accuracy(player)) is not None:
                record.headers[name] = str(round(100 * accuracy))
    return record


def _write_verdict(ply: Ply, judgement: Judgement, state: State) -> None:
    if not (fault := judgement.severity):
        return
    line = [Ply(move) for move in name_moves(judgement.line[:_LONGEST_LINE], state)]
    line[-1].chance = round(100 * judgement.chance_before)
    was = "was indeed" if ply.mark == MARKS[fault] else "was"  # so that the person's mark is kept
    ply.mark = ply.mark or MARKS[fault]
    ply.comment = f"{ply.comment} {ply.move} {was} a {fault}; {line[0].move} was better.".lstrip()
    if all(variation[0].move != line[0].move for variation in ply.variations):
        ply.variations.append(line)


def _erase_verdict(ply: Ply) -> None:
    if verdict := _VERDICT.search(ply.comment):
        agrees, fault, better = verdict.groups()
        ply.comment = _VERDICT.sub("", ply.comment).strip()
        ply.mark = "" if ply.mark == MARKS[fault] and not agrees else ply.mark
        ply.variations = [line for line in ply.variations if not _is_untouched(line, better)]


def _is_untouched(line: list[Ply], first_move: str) -> bool:
    """Whether a review wrote this line and nobody edited it: bare moves, then one chance."""
    is_bare = not any(ply.mark or ply.comment or ply.variations for ply in line)
    rated = [index for index, ply in enumerate(line) if ply.chance is not None]
    return is_bare and line[0].move == first_move and rated == [len(line) - 1]
