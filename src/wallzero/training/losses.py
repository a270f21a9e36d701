"""What the learner minimises: AlphaZero's two losses, or a user's own."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

import torch
from torch import Tensor
from torch.nn import functional

from wallzero._support.arrays import Integers
from wallzero.errors import WallzeroError
from wallzero.game.state import plies_of
from wallzero.net.modules import Prediction
from wallzero.self_play.samples import Samples
from wallzero.training.replay import Batch

_ILLEGAL_LOGIT = -1e4

Loss: TypeAlias = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""A user's loss: it takes logits, values, target policies and target values."""
ExtraLosses: TypeAlias = Callable[[dict[str, Tensor], Samples], dict[str, Tensor]]
"""A user's extra losses: from a module's third output and a batch, it returns losses by name."""


class Objective(NamedTuple):
    """A user's changes to the usual losses."""

    loss: Loss | None = None  # replaces the policy and value losses
    extra_losses: ExtraLosses | None = None  # added to the total


def legal_logits(prediction: Prediction, batch: Batch) -> Tensor:
    return prediction.logits.float().masked_fill(~batch.is_legal, _ILLEGAL_LOGIT)


def losses_of(prediction: Prediction, batch: Batch, is_classic: bool = False) -> Tensor:
    """Return the mean policy and value losses. Classic keeps illegal moves in the softmax."""
    logits = prediction.logits.float() if is_classic else legal_logits(prediction, batch)
    if prediction.outcome_logits is None:
        value_loss = functional.mse_loss(prediction.value.float(), _value_targets(batch))
    else:
        value_loss = functional.cross_entropy(prediction.outcome_logits.float(), batch.outcome)
    # A row of zeros adds nothing to the sum, and is not to count in the mean.
    targets = batch.policy.any(dim=1).sum().clamp(min=1)
    policy_loss = functional.cross_entropy(logits, batch.policy.float()) / (targets / len(logits))
    return torch.stack([policy_loss, value_loss])


def custom_loss(loss: Loss, prediction: Prediction, batch: Batch) -> Tensor:
    outputs = legal_logits(prediction, batch), prediction.value.float()
    return _one_number("loss", loss(*outputs, batch.policy.float(), _value_targets(batch)))


def custom_extra_losses(
    function: ExtraLosses, outputs: dict[str, Tensor], batch: Batch
) -> dict[str, Tensor]:
    samples = _as_samples(batch)
    try:
        losses = function(outputs, samples)
    except Exception as error:
        shapes = ", ".join(f"{name!r} {list(each.shape)}" for name, each in outputs.items())
        raise WallzeroError(
            f"extra_losses raised {type(error).__name__}: {' '.join(str(error).split())} "
            f"(the module's third output holds {shapes or 'nothing'})"
        ) from error
    if not isinstance(losses, dict):
        raise WallzeroError(f"extra_losses should return a dict, not {type(losses).__name__}")
    for name in losses:
        if not (isinstance(name, str) and name.isidentifier()) or name in ("policy", "value"):
            raise WallzeroError(
                f"extra_losses cannot name a loss {name!r}: use letters, digits and underscores, "
                "and neither policy nor value"
            )
    return {name: _one_number(f"extra_losses, as {name!r},", losses[name]) for name in losses}


def _as_samples(batch: Batch) -> Samples:
    """Convert a batch to the `Samples` that a user's function takes, with tensors as fields."""
    has_policy = batch.policy.any(dim=1)
    shares = torch.where(has_policy[:, None], batch.policy, batch.is_legal).float()
    return Samples(
        planes=batch.planes.float(),
        policy=shares / shares.sum(dim=1, keepdim=True),
        value=_value_targets(batch),
        legal=batch.is_legal,
        has_policy=has_policy,
        search_value=batch.search_value,
        game=batch.game,
        ply=plies_of(cast(Integers, batch.state)),
        action=batch.action,
        margin=batch.margin,
    )


def _one_number(giver: str, loss: object) -> Tensor:
    if isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad:
        return loss.reshape(()).float()
    found = type(loss).__name__
    if isinstance(loss, Tensor):
        found = "a tensor without one" if loss.numel() == 1 else f"shape {tuple(loss.shape)}"
    raise WallzeroError(
        f"{giver} should return one number, as a tensor with a gradient; not {found}"
    )


def _value_targets(batch: Batch) -> Tensor:
    win, _, loss = batch.outcome.unbind(1)
    return win - loss
