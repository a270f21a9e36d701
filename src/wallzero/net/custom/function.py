"""A user's function as an evaluator."""

from typing import Any

import numpy as np

from wallzero._support.arrays import Floats, Integers
from wallzero.errors import WallzeroError
from wallzero.game.encoding import encode_all
from wallzero.net.architecture import Architecture, Function
from wallzero.net.evaluator import Evaluations

LOWEST_LOGIT = -1e30  # stands in for -inf, which a softmax cannot subtract


def evaluate_with(function: Function, architecture: Architecture, states: Integers) -> Evaluations:
    planes = encode_all(states, architecture.planes_shape).astype(np.float32)
    answer = checked_pair(function(planes), len(states), architecture.actions, "the evaluator")
    logits, values = map(_as_floats, answer)
    # Masking illegal moves with -inf is usual, and the search reads only the legal ones.
    logits = np.maximum(logits, np.float32(LOWEST_LOGIT))
    if not np.isfinite(logits).all() or not (np.abs(values) <= 1).all():
        raise WallzeroError("the evaluator should return finite logits, and values from -1 to 1")
    return Evaluations(logits, values.reshape(-1))


def checked_pair(answer: Any, rows: int, actions: int, giver: str) -> tuple[Any, Any]:
    """Check that `answer` is logits `[rows, actions]` and values `[rows]` or `[rows, 1]`."""
    expected = (
        f"{giver} should return logits of shape {(rows, actions)} and values of shape {(rows,)}"
    )
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        raise WallzeroError(f"{expected} as a pair, not {type(answer).__name__}")
    shapes = [tuple(each.shape if hasattr(each, "shape") else np.shape(each)) for each in answer]
    if shapes[0] != (rows, actions) or shapes[1] not in ((rows,), (rows, 1)):
        raise WallzeroError(f"{expected}, not {shapes[0]} and {shapes[1]}")
    return answer[0], answer[1]


def _as_floats(numbers: Any) -> Floats:
    if hasattr(numbers, "detach"):  # a PyTorch tensor, which may be on a GPU
        numbers = numbers.detach().float().cpu().numpy()
    try:
        return np.array(numbers, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise WallzeroError(f"the evaluator should return numbers: {error}") from error
