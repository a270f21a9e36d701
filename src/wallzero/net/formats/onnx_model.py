"""A network as an ONNX model, built straight from its folded weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wallzero._support.arrays import Array
from wallzero.game.encoding import PAWN, policy_lookup
from wallzero.net.architecture import Network
from wallzero.net.folding import FoldedNetwork, fold
from wallzero.net.operations import (
    PLANES,
    Broadcast,
    Convolution,
    Dense,
    Linear,
    Pool,
    SquareLogits,
    Tanh,
    WinMinusLoss,
    forward,
)

OPSET = 17
_IR_VERSION = 8


def to_onnx(network: Network) -> bytes:
    """Serialise a network as an ONNX model. It maps float32 `planes[n, size, size, planes]` to
    `logits[n, actions]` and `value[n, 1]`."""
    architecture, folded = network.architecture, fold(network)
    builder = _GraphBuilder(folded)
    results = forward(folded.graph, builder, PLANES)[:2]
    widths = {"logits": architecture.actions, "value": 1}
    for result, name in zip(results, widths, strict=True):
        builder.nodes.append(helper.make_node("Identity", [result], [name]))

    def declare(name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])

    inputs = [declare(PLANES, *architecture.planes_shape)]
    outputs = [declare(name, width) for name, width in widths.items()]
    model = helper.make_model(
        helper.make_graph(
            builder.nodes_for(widths), "wallzero", inputs, outputs, builder.constants
        ),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="wallzero",
    )
    helper.set_model_props(model, {name: str(value) for name, value in architecture})
    content: bytes = model.SerializeToString()
    return content


class _GraphBuilder:
    """An `operations.Backend` whose values are the names of the graph's edges."""

    def __init__(self, folded: FoldedNetwork) -> None:
        self._folded = folded
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._transposed: dict[str, str] = {}  # the same values with the channels first

    def _node(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def convolution(self, step: Convolution, source: str, added: str | None) -> str:
        layer = self._folded.layers[step.name]
        total = self._node("Conv", self._channels_first(source), *layer, pads=[1, 1, 1, 1])
        if added is not None:
            total = self._node("Add", total, self._channels_first(added))
        first = self._node("Relu", total)
        last = self._node("Transpose", first, perm=[0, 2, 3, 1])
        self._transposed[last] = first
        return last

    def _channels_first(self, squares: str) -> str:
        return self._transposed.get(squares) or self._node("Transpose", squares, perm=[0, 3, 1, 2])

    def linear(self, step: Linear | Dense, source: str) -> str:
        weight, bias = self._folded.layers[step.name]
        product = self._node("MatMul", source, weight.reshape(step.outputs, -1).T)
        outputs = self._node("Add", product, bias)
        return self._node("Relu", outputs) if step.relu else outputs

    def dense(self, step: Dense, source: str) -> str:
        return self.linear(step, self._node("Flatten", source))

    def pool(self, step: Pool, source: str) -> str:
        kinds = [f"Reduce{statistic.title()}" for statistic in step.statistics]
        parts = [self._node(kind, source, axes=[1, 2], keepdims=0) for kind in kinds]
        return self._node("Concat", *parts, axis=1)

    def broadcast(self, step: Broadcast, source: str) -> str:
        size = self._folded.architecture.size
        one_square = self._node("Unsqueeze", source, np.array([1, 2]))
        return self._node("Expand", one_square, np.array([1, size, size, 1]))

    def square_logits(self, step: SquareLogits, source: str, planes: str) -> str:
        pawn_plane = self._node("Flatten", self._node("Gather", planes, np.array(PAWN), axis=3))
        pawn = self._node("ArgMax", pawn_plane, axis=1, keepdims=0)
        indices = self._node("Gather", policy_lookup(self._folded.architecture.size), pawn)
        return self._node("GatherElements", self._node("Flatten", source), indices, axis=1)

    def tanh(self, step: Tanh, source: str) -> str:
        return self._node("Tanh", source)

    def win_minus_loss(self, step: WinMinusLoss, source: str) -> str:
        chances = self._node("Softmax", source)
        return self._node("MatMul", chances, np.array([[1], [0], [-1]], np.float32))

    def nodes_for(self, outputs: Iterable[str]) -> list[onnx.NodeProto]:
        """The nodes that `outputs` depend on. This drops the transposes between convolutions."""
        needed, kept = set(outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        return kept[::-1]
