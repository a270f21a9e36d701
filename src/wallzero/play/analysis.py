"""One search of one position, with its moves named."""

from typing import NamedTuple

from wallzero.errors import WallzeroError
from wallzero.game.diagram import PLAYER_NAMES
from wallzero.game.notation import move_of
from wallzero.game.position import legal_actions
from wallzero.game.rules import is_lost
from wallzero.game.state import State, pack_all
from wallzero.search.forest import requests_for
from wallzero.search.searcher import Engine
from wallzero.search.settings import SearchSettings


class Analysis(NamedTuple):
    move: str
    value: float  # for the player to move, from -1 to 1
    visits: dict[str, int]  # of the moves that were searched
    policy: dict[str, float]  # of every legal move, the likeliest first


def analyse_state(engine: Engine[SearchSettings], state: State) -> Analysis:
    if is_lost(state):
        raise WallzeroError(f"nothing to analyse: {PLAYER_NAMES[1 - state.ply % 2]} has won")
    with engine.searcher() as searcher:
        (result,) = searcher.search(requests_for(pack_all([state])))
    visits, policy = result["visits"].tolist(), result["policy"].tolist()
    actions = sorted(legal_actions(state), key=lambda action: (-policy[action], -visits[action]))
    names = {action: str(move_of(state, action)) for action in actions}
    return Analysis(
        move=names[result["action"]],
        value=float(result["value"]),
        visits={names[action]: visits[action] for action in actions if visits[action]},
        policy={names[action]: policy[action] for action in actions},
    )
