"""Analysis for people to read: a position's best lines, in standard notation."""

from collections.abc import Sequence
from typing import NamedTuple

from wallzero.errors import WallzeroError
from wallzero.game.actions import PLAYER_NAMES, legal_actions, winner_of
from wallzero.game.notation import move_of
from wallzero.game.state import State, pack_all
from wallzero.search.anytime import Candidate
from wallzero.search.engine import Engine
from wallzero.search.kernels.forest import requests_for
from wallzero.search.limit import Limit
from wallzero.search.solver import prove
from wallzero.search.timed import SearchInfo, TimedSearch


class Analysis(NamedTuple):
    move: str
    value: float  # for the player to move, from -1 to 1
    is_solved: bool  # `value` is proven and `move` achieves it; visits and policy are estimates
    visits: dict[str, int]  # of the moves that were searched
    policy: dict[str, float]  # of every legal move, the likeliest first
    plies: int | None = None  # to the end of the game with best play, if that is known exactly
    note: str | None = None  # a warning, if the network was trained on another board


def analyse_states(engine: Engine, states: Sequence[State]) -> list[Analysis]:
    """Analyse states in batches by the batched search. No result depends on its batch."""
    with engine.searcher(trees=len(states)) as searcher:
        results = searcher.search(requests_for(pack_all(states)))
    analyses = []
    for state, result in zip(states, results, strict=True):
        visits, value = result["visits"].tolist(), float(result["value"])
        moves = [Candidate(action, count, value) for action, count in enumerate(visits) if count]
        line, policy = [int(result["action"])], result["policy"].tolist()
        info = _solved(SearchInfo(line, value, sum(visits), 0, moves, policy), engine, state)
        analyses.append(_named(info, state))
    return analyses


def require_unfinished(state: State) -> None:
    if (winner := winner_of(state)) is not None:
        raise WallzeroError(f"nothing to analyse: {PLAYER_NAMES[winner]} has won")


def analyse_lines(
    engine: Engine, state: State, seconds: float | None, count: int = 1
) -> tuple[Analysis, list[SearchInfo]]:
    """Analyse a position and find up to `count` lines, of which the first is the analysis's own.

    With `seconds`, the lines share that time. Otherwise each gets the engine's simulations, and the
    first comes from the batched search.
    """
    require_unfinished(state)
    timed, actions, simulations = TimedSearch(engine), legal_actions(state), engine.settings.sims
    if seconds:
        timed.warm_up()
        lines = timed.lines(state, Limit(seconds=seconds), count, actions)
        return _named(lines[0], state), lines
    if not simulations and count > 1:
        raise WallzeroError("without simulations there is one line; the policy ranks the moves")
    lines = [_solved(timed.batched_search(state, simulations), engine, state)]
    actions.remove(lines[0].line[0])
    if count > 1 and actions:
        lines += timed.lines(state, Limit(simulations), count - 1, actions)
    return _named(lines[0], state), lines


def _solved(info: SearchInfo, engine: Engine, state: State) -> SearchInfo:
    """Add an exact result if a brief solver run finds one. The batched search proves nothing."""
    if solution := engine.solution(state):
        return info.solved_by(solution)
    settings = engine.settings
    return info.proven_by(prove(state, settings.sims)) if settings.solve_races else info


def _named(info: SearchInfo, state: State) -> Analysis:
    """Convert a result to notation. Shares of the visits stand in if it has no improved policy."""
    visits = {each.action: each.visits for each in info.candidates}
    counts = visits or {info.line[0]: 1}
    policy = {
        action: info.policy[action] if info.policy else counts.get(action, 0) / sum(counts.values())
        for action in legal_actions(state)
    }
    actions = sorted(policy, key=lambda action: (-policy[action], -visits.get(action, 0)))
    names = {action: str(move_of(state, action)) for action in actions}
    return Analysis(
        move=names[info.line[0]],
        value=float(info.value),
        is_solved=info.is_solved,
        visits={names[action]: visits[action] for action in actions if action in visits},
        policy={names[action]: policy[action] for action in actions},
        plies=info.plies,
    )
