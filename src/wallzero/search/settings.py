"""The settings of a search, and of the games that are played with it."""

from typing import Literal

from pydantic import Field

from wallzero._support.options import Options

MAX_SIMULATIONS = 100_000
MAX_CONSIDERED = 128


class SearchSettings(Options):
    search: Literal["gumbel", "classic", "puct"] = "gumbel"
    """Gumbel search as in mctx, the original trainer's variant of it, or AlphaZero's PUCT."""
    sims: int = Field(default=32, ge=0, le=MAX_SIMULATIONS)
    """Simulations a move; 0 is the network's first choice."""
    considered: int = Field(default=16, ge=1, le=MAX_CONSIDERED)
    """Root moves that enter sequential halving."""
    c_visit: float = Field(default=50, ge=0, le=1e6)
    """Added to the largest visit count, to weigh Q-values against the prior."""
    c_scale: float = Field(default=0.1, ge=0, le=1e6)
    """Factor on that weight."""
    c_puct: float = Field(default=1.5, ge=0, le=1e6)
    """PUCT's exploration constant."""
    dirichlet_alpha: float = Field(default=0.3, gt=0, le=1)
    """Concentration of PUCT's root noise."""
    dirichlet_share: float = Field(default=0.25, ge=0, le=1)
    """Share of that noise in the root's prior."""
    precision: Literal["fp16", "fp32"] = "fp16"
    """Arithmetic of the network on a GPU. It has no effect on a CPU."""


TYPICAL_PLIES_A_BOARD_ROW = 8  # Good games of 9x9 take 60 to 70 plies
DEFAULT_MOVE_CAP = 200
MAX_MOVE_CAP = 10_000
MAX_GAMES = 1_000_000


class GameSettings(SearchSettings):
    max_moves: int = Field(default=DEFAULT_MOVE_CAP, ge=1, le=MAX_MOVE_CAP)
    """A game that reaches this many plies is a draw."""
    sampled_plies: int = Field(default=0, ge=0, le=MAX_MOVE_CAP)
    """Opening plies of self-play that are sampled from the improved policy."""
    random_plies: int = Field(default=8, ge=0, le=MAX_MOVE_CAP)
    """Opening plies of self-play in which a random move may replace the search's."""
    random_share: float = Field(default=0.2, ge=0, le=1)
    """The chance of that on each such ply."""
    copy_share: float = Field(default=0, ge=0, le=1)
    """Share of self-play's games whose second player copies the first for as long as it can."""
    play_sims: int = Field(default=100, ge=0, le=MAX_SIMULATIONS)
    """Simulations a move in duels and analysis, unless `--sims` is given; 0 means `sims`."""
    solve_races: bool = True
    """Outside self-play, look for proofs, and play perfectly once no wall is left in hand."""
