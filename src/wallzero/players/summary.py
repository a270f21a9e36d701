"""What the reviews of many games say about each player: accuracy, and the mistakes that recur."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean

from wallzero.game.actions import name_moves
from wallzero.game.position_text import position_text
from wallzero.game.rules import play
from wallzero.game.state import PAWN_ACTIONS
from wallzero.players.annotation import ReviewedGame

_SIDES = ("White", "Black")
_KINDS = {  # by whether the move played, and the better one, is a wall
    (False, True): "moved the pawn when a wall was better",
    (True, False): "placed a wall when a pawn move was better",
    (True, True): "placed the wrong wall",
    (False, False): "moved the pawn the wrong way",
}


@dataclass
class RepeatedMistake:
    """The same move, marked in the same position in several games."""

    position: str
    turn: str  # such as `4.` or `4...`, in the first of the games
    move: str
    better: str
    games: list[int] = field(default_factory=list)  # counted from 1


@dataclass(frozen=True)
class PlayerSummary:
    name: str  # from a game's `White` or `Black` header, or else the colour
    games: int
    accuracy: float  # from 0 to 1, the mean of the games'
    blunders: int
    mistakes: int
    kinds: dict[str, int]  # of the blunders and mistakes together, the commonest first
    repeated: list[RepeatedMistake]


def summarise(games: Sequence[ReviewedGame]) -> list[PlayerSummary]:
    """A summary of each player who made a move. Those with the most games come first."""
    sides = defaultdict(list)
    for number, game in enumerate(games, start=1):
        headers = {name.capitalize(): value for name, value in game.record.headers.items()}
        for player, colour in enumerate(_SIDES):
            if game.accuracy[player] is not None:
                sides[headers.get(colour) or colour].append((number, game, player))
    players = [_summary(name, played) for name, played in sides.items()]
    return sorted(players, key=lambda each: -each.games)


def _summary(name: str, played: Sequence[tuple[int, ReviewedGame, int]]) -> PlayerSummary:
    faults: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    marked: dict[tuple[str, str], RepeatedMistake] = {}
    for number, game, player in played:
        actions = game.record.game
        states = accumulate(actions, play, initial=game.record.start)
        for state, action, judgement in zip(states, actions, game.review.judgements, strict=False):
            if judgement.player != player or not judgement.severity:
                continue
            faults[judgement.severity] += 1
            kinds[_KINDS[action >= PAWN_ACTIONS, judgement.line[0] >= PAWN_ACTIONS]] += 1
            move, better = (name_moves([each], state)[0] for each in (action, judgement.line[0]))
            turn = f"{state.ply // 2 + 1}{'...' if player else '.'}"
            first = RepeatedMistake(position_text(state), turn, move, better)
            if number not in (games := marked.setdefault((first.position, move), first).games):
                games.append(number)
    repeated = [each for each in marked.values() if len(each.games) > 1]
    return PlayerSummary(
        name,
        games=len({number for number, _, _ in played}),
        accuracy=fmean(game.accuracy[player] or 0 for _, game, player in played),
        blunders=faults["blunder"],
        mistakes=faults["mistake"],
        kinds=dict(kinds.most_common()),
        repeated=sorted(repeated, key=lambda each: -len(each.games)),
    )
