"""Builds an int8 ONNX graph for a BERT, RoBERTa or XLM-RoBERTa encoder from its safetensors.

Many models are published without an ONNX export, and making one takes PyTorch. But a layer is only a few of ONNX
Runtime's fused operators, and quantising the weights takes a moment, so it is done at every start and nothing is kept.
The graph takes one sequence, without padding. Activations are scaled for each run, so a text's vector then does not
depend on what it was batched with.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sheaf_indexer.inference.protocol import Floats

INPUT = "embeddings"
_FUSED = "com.microsoft"
# Seven bits, since AVX2's multiply-add overflows with eight.
_LARGEST_WEIGHT = 63


def bert_graph(
    config: Mapping[str, Any], tensor: Callable[[str], Floats], *, first_token_only: bool
) -> bytes:
    """From a sequence's summed embeddings to its last hidden states, both of shape (1, tokens, hidden size)."""
    graph = _Graph(tensor, config["layer_norm_eps"])
    hidden = graph.node("LayerNormalization", INPUT, *graph.norm_of("embeddings"), epsilon=graph.epsilon)
    for number in range(layers := config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        # The other tokens of the last layer are needed only as keys and values.
        kept = graph.first_token(hidden) if first_token_only and number == layers - 1 else hidden
        attended = graph.node(
            "MultiHeadAttention",
            graph.linear(kept, f"{layer}.attention.self.query"),
            graph.linear(hidden, f"{layer}.attention.self.key"),
            graph.linear(hidden, f"{layer}.attention.self.value"),
            domain=_FUSED,
            num_heads=config["num_attention_heads"],
        )
        hidden = graph.residual(attended, kept, f"{layer}.attention.output")
        expanded = graph.node("Gelu", graph.linear(hidden, f"{layer}.intermediate.dense"), domain=_FUSED)
        hidden = graph.residual(expanded, hidden, f"{layer}.output")
    return graph.serialized(hidden, config["hidden_size"])


class _Graph:
    def __init__(self, tensor: Callable[[str], Floats], epsilon: float) -> None:
        self._tensor, self.epsilon = tensor, epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def norm_of(self, module: str) -> list[str]:
        return [self._constant(self._tensor(f"{module}.LayerNorm.{part}")) for part in ("weight", "bias")]

    def first_token(self, states: str) -> str:
        return self.node("Gather", states, self._constant(np.zeros(1, np.int64)), axis=1)

    def linear(self, states: str, module: str) -> str:
        weights = self._tensor(f"{module}.weight")
        scales = np.maximum(np.abs(weights).max(axis=1), np.float32(1e-9)) / np.float32(_LARGEST_WEIGHT)
        quantised = np.rint(weights / scales[:, None]).astype(np.int8).T
        parts = (quantised, scales, np.zeros(len(scales), np.int8), self._tensor(f"{module}.bias"))
        return self.node("DynamicQuantizeMatMul", states, *map(self._constant, parts), domain=_FUSED)

    def residual(self, states: str, skipped: str, module: str) -> str:
        inputs = (self.linear(states, f"{module}.dense"), skipped, *self.norm_of(module))
        return self.node("SkipLayerNormalization", *inputs, domain=_FUSED, epsilon=self.epsilon)

    def serialized(self, output: str, width: int) -> bytes:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, width])]
            for name in (INPUT, output)
        ]
        graph = helper.make_graph(self._nodes, "bert", ends[0], ends[1], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name
