"""Our networks as lists of operations. Every backend is built from this one description.

The names of the weights, and their order, are those of the original trainer's checkpoints.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from wallzero.net.operations import (
    PLANES,
    Broadcast,
    Convolution,
    Dense,
    Linear,
    NetworkGraph,
    Operation,
    Outputs,
    Pool,
    SquareLogits,
    Tanh,
    WinMinusLoss,
)

HEAD_CHANNELS = 32
VALUE_UNITS = 64

Block: TypeAlias = Callable[[str, str, int], Iterator[Operation]]
"""Yields a block's operations, given its name, its input's name and the trunk's channels."""


def residual(name: str, source: str, channels: int, bias: str | None = None) -> Iterator[Operation]:
    first, second = f"{name}.conv1", f"{name}.conv2"
    yield Convolution(first, source, channels, channels, f"{name}.bn1", added=bias)
    yield Convolution(second, first, channels, channels, f"{name}.bn2", added=source)


def pooling(name: str, source: str, channels: int) -> Iterator[Operation]:
    """A residual block biased by a summary of the whole board, as in KataGo (Wu, 2019)."""
    features, pooled, bias, spread = (
        f"{name}.{part}" for part in ("features", "pooled", "bias", "spread")
    )
    yield Linear(features, source, channels, HEAD_CHANNELS, relu=True)
    yield Pool(pooled, features, HEAD_CHANNELS, ("mean", "max"))
    yield Linear(bias, pooled, 2 * HEAD_CHANNELS, channels)
    yield Broadcast(spread, bias)
    yield from residual(name, source, channels, bias=spread)


BLOCKS: dict[str, Block] = {"residual": residual, "pooling": pooling}


def wallzero_graph(planes: int, channels: int, kinds: Sequence[str]) -> NetworkGraph:
    """Our network: a convolutional policy head, and a win/draw/loss head on pooled features."""
    trunk = _trunk(planes, channels, kinds, starts_as_identity=True)
    heads = (
        Linear("policy", trunk[-1].name, channels, 3),
        SquareLogits("logits", "policy"),
        Linear("value_squares", trunk[-1].name, channels, HEAD_CHANNELS, relu=True),
        Pool("pooled", "value_squares", HEAD_CHANNELS),
        Linear("value_hidden", "pooled", HEAD_CHANNELS, VALUE_UNITS, relu=True),
        Linear("value", "value_hidden", VALUE_UNITS, 3),
        WinMinusLoss("balance", "value"),
    )
    return NetworkGraph((*trunk, *heads), Outputs("logits", "balance", "value"))


def classic_graph(planes: int, channels: int, kinds: Sequence[str], actions: int) -> NetworkGraph:
    """The original trainer's network, whose policy and value heads are fully connected."""
    trunk = _trunk(planes, channels, kinds, starts_as_identity=False)
    heads = (
        Convolution("p_conv", trunk[-1].name, channels, HEAD_CHANNELS, "p_bn", width=1),
        Dense("p_fc", "p_conv", HEAD_CHANNELS, actions),
        Convolution("v_conv", trunk[-1].name, channels, 3, "v_bn", width=1),
        Dense("v_fc1", "v_conv", 3, channels, relu=True),
        Linear("v_fc2", "v_fc1", channels, 1),
        Tanh("balance", "v_fc2"),
    )
    return NetworkGraph((*trunk, *heads), Outputs("p_fc", "balance"))


def _trunk(
    planes: int, channels: int, kinds: Sequence[str], starts_as_identity: bool
) -> list[Operation]:
    """The stem and the blocks. Starting as the identity speeds learning (Goyal et al., 2017)."""
    trunk: list[Operation] = [Convolution("stem.0", PLANES, planes, channels, "stem.1")]
    for number, kind in enumerate(kinds):
        trunk += BLOCKS[kind](f"blocks.{number}", trunk[-1].name, channels)
        if starts_as_identity and isinstance(trunk[-1], Convolution):
            trunk[-1] = replace(trunk[-1], has_zero_gain=True)
    return trunk
