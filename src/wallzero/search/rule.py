"""A search's settings in the form that the kernels read."""

from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.search.schedule import classic_sweeps, gumbel_sweeps, puct_sweeps
from wallzero.search.settings import SearchSettings

# The kinds of search. They are plain numbers, which a kernel's arguments can hold.
GUMBEL = 0  # normalises Q by its range at the node, and plays the winner of sequential halving
CLASSIC = 1  # the original's Gumbel search: plays the policy's peak, reports the mixed value
PUCT = 2  # AlphaZero's: an unvisited move counts as a draw


class Sigma(NamedTuple):
    """How the Gumbel searches weigh Q-values against the prior."""

    c_visit: np.float32
    c_scale: np.float32


class Puct(NamedTuple):
    c_puct: np.float32
    dirichlet_alpha: np.float32
    dirichlet_share: np.float32


class SearchRule(NamedTuple):
    kind: int
    sweeps: Array  # [candidates, sweep]: the size of each sweep, then zeros
    move_cap: int
    prior_floor: np.float32
    sigma: Sigma
    puct: Puct


_KINDS = {
    "gumbel": (GUMBEL, gumbel_sweeps),
    "classic": (CLASSIC, classic_sweeps),
    "puct": (PUCT, puct_sweeps),
}


def rule_of(settings: SearchSettings, move_cap: int = NO_MOVE_CAP) -> SearchRule:
    """Build the rule for games that stop at ply `move_cap`. Only the Gumbel search sees the cap."""
    # Left without sweeps, the classic search gives the network's own policy and value.
    kind, schedule = _KINDS[settings.search] if settings.sims else (CLASSIC, puct_sweeps)
    rows = [[], *(schedule(count, settings.sims) for count in range(1, settings.considered + 1))]
    sweeps = np.zeros((len(rows), max(map(len, rows)) + 1), np.uint8)
    for row, sizes in zip(sweeps, rows, strict=True):
        row[: len(sizes)] = sizes
    return SearchRule(
        kind=kind,
        sweeps=sweeps,
        move_cap=move_cap if kind == GUMBEL else NO_MOVE_CAP,
        prior_floor=np.float32(1e-30 if kind == GUMBEL else 1e-12),
        sigma=Sigma._make(np.float32(getattr(settings, name)) for name in Sigma._fields),
        puct=Puct._make(np.float32(getattr(settings, name)) for name in Puct._fields),
    )
