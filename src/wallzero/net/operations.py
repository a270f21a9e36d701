"""The operations from which networks are built, and the forward pass over any backend.

An operation reads earlier values by name and gives its own name to its result. A value is either
"by square", `[batch, size, size, channels]`, or "by board", `[batch, channels]`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar, assert_never

PLANES = "planes"
"""The name of the input."""

Value = TypeVar("Value")
Statistic: TypeAlias = Literal["mean", "max"]


@dataclass(frozen=True)
class _Operation:
    name: str  # of the result, and of the weights if it has any
    source: str


@dataclass(frozen=True)
class Convolution(_Operation):
    """`relu(batch_norm(convolve(source)) + added)`, by square."""

    inputs: int
    outputs: int
    norm: str  # the name of the batch norm's weights
    width: int = 3
    added: str | None = None
    has_zero_gain: bool = False  # the norm's gain begins at zero


@dataclass(frozen=True)
class Linear(_Operation):
    """A linear layer over the channels, applied to each square or to a value by board."""

    inputs: int
    outputs: int
    relu: bool = False


@dataclass(frozen=True)
class Dense(_Operation):
    """A fully connected layer from the `inputs` channels of all squares to `outputs` by board."""

    inputs: int
    outputs: int
    relu: bool = False


@dataclass(frozen=True)
class Pool(_Operation):
    """Global pooling: each statistic of each channel over the squares, concatenated."""

    inputs: int
    statistics: tuple[Statistic, ...] = ("mean",)


@dataclass(frozen=True)
class Broadcast(_Operation):
    """Broadcasts a value by board to every square."""


@dataclass(frozen=True)
class SquareLogits(_Operation):
    """Picks each action's logit from three scores a square; see `encoding.policy_lookup`."""


@dataclass(frozen=True)
class Tanh(_Operation):
    """Gives the position's value as the tanh of one number."""


@dataclass(frozen=True)
class WinMinusLoss(_Operation):
    """Gives the position's value as P(win) - P(loss), from the logits of win, draw and loss."""


Operation: TypeAlias = (
    Convolution | Linear | Dense | Pool | Broadcast | SquareLogits | Tanh | WinMinusLoss
)


class Outputs(NamedTuple, Generic[Value]):
    logits: Value  # [batch, actions]
    value: Value  # [batch], for the mover, from -1 to 1
    outcome_logits: Value | None = None  # [batch, 3]: win, draw, loss


class NetworkGraph(NamedTuple):
    operations: tuple[Operation, ...]
    outputs: Outputs[str]


class Backend(Protocol[Value]):
    def convolution(self, step: Convolution, source: Value, added: Value | None) -> Value: ...

    def linear(self, step: Linear, source: Value) -> Value: ...

    def dense(self, step: Dense, source: Value) -> Value: ...

    def pool(self, step: Pool, source: Value) -> Value: ...

    def broadcast(self, step: Broadcast, source: Value) -> Value: ...

    def square_logits(self, step: SquareLogits, source: Value, planes: Value) -> Value: ...

    def tanh(self, step: Tanh, source: Value) -> Value: ...

    def win_minus_loss(self, step: WinMinusLoss, source: Value) -> Value: ...


def operands_of(step: Operation) -> Sequence[str]:
    if isinstance(step, Convolution) and step.added:
        return step.source, step.added
    return (step.source, PLANES) if isinstance(step, SquareLogits) else (step.source,)


def with_last_uses(graph: NetworkGraph) -> Iterator[tuple[Operation, set[str]]]:
    """Yield each operation with the names of the operands that nothing needs after it."""
    last_reader = {name: step.name for step in graph.operations for name in operands_of(step)}
    for step in graph.operations:
        spent = {name for name in operands_of(step) if last_reader[name] == step.name}
        yield step, spent.difference(graph.outputs)


def forward(graph: NetworkGraph, backend: Backend[Value], planes: Value) -> Outputs[Value]:
    values = {PLANES: planes}
    for step, spent in with_last_uses(graph):
        values[step.name] = _apply(backend, step, *(values[name] for name in operands_of(step)))
        for name in spent:  # At a GPU's batch sizes a layer's output is hundreds of megabytes.
            del values[name]
    logits, value, outcome_logits = graph.outputs
    return Outputs(values[logits], values[value], values.get(outcome_logits or ""))


def _apply(backend: Backend[Value], step: Operation, source: Value, *others: Value) -> Value:
    match step:
        case Convolution():
            return backend.convolution(step, source, others[0] if others else None)
        case Linear():
            return backend.linear(step, source)
        case Dense():
            return backend.dense(step, source)
        case Pool():
            return backend.pool(step, source)
        case Broadcast():
            return backend.broadcast(step, source)
        case SquareLogits():
            return backend.square_logits(step, source, *others)
        case Tanh():
            return backend.tanh(step, source)
        case WinMinusLoss():
            return backend.win_minus_loss(step, source)
        case _:
            assert_never(step)
