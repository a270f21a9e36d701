"""The root's noise, as a function of a key and an action."""

import math

import numpy as np

from wallzero._support.jit import kernel
from wallzero._support.rng import derive, uniform
from wallzero.search.kernels.forest import NO_NOISE
from wallzero.search.kernels.numerics import ONE, ZERO, exp, log
from wallzero.search.rule import PUCT, SearchRule

_E = np.float32(math.e)


@kernel
def root_noise(key: int, action: int, rule: SearchRule) -> np.float32:
    """One action's noise: a Gumbel draw, or for PUCT a Gamma draw (to make a Dirichlet sample)."""
    if key == NO_NOISE:
        return ZERO
    if rule.kind == PUCT:
        return _gamma(derive(key, action), rule.puct.dirichlet_alpha)
    return -log(-log(uniform(key, action)))


@kernel
def _gamma(key: int, shape: np.float32) -> np.float32:
    """Draw from Gamma(`shape`), for a shape of at most 1, by Ahrens and Dieter's method GS."""
    bound, attempt = (_E + shape) / _E, 0
    while True:
        proposal, test = bound * uniform(key, attempt), log(uniform(key, attempt + 1))
        if proposal <= ONE:
            draw = exp(log(proposal) / shape)
            if test <= -draw:
                return draw
        elif proposal < bound:
            draw = -log((bound - proposal) / shape)
            if test <= (shape - ONE) * log(draw):
                return draw
        attempt += 2
