"""Builds an int8 ONNX graph for a BERT, RoBERTa or XLM-RoBERTa encoder from its safetensors.

Many models are published without an ONNX export, and making one takes PyTorch. But a layer is only a few of ONNX
Runtime's fused operators, and quantising the weights takes a moment, so it is done at every start and nothing is kept.
The graph takes one sequence, without padding. Activations are scaled for each run, so a text's vector then does not
depend on what it was batched with.

A few channels of the feed-forward layers' inputs are far larger than the rest, and would take up the whole range of
eight bits. So a float graph first finds them on a sample. They are then scaled down, and their weights up, as in
SmoothQuant. Without that the default English model's vectors have a cosine of only 0.96 with the true ones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sheaf_indexer.inference.protocol import Floats

INPUT = "embeddings"
_FUSED = "com.microsoft"
# Seven bits, since AVX2's multiply-add overflows with eight.
_LARGEST_WEIGHT = 63
# Channels above this percentile give up this power of their excess.
_USUAL_PERCENTILE, _SMOOTHING = 98, 0.75


def bert_graph(
    config: Mapping[str, Any],
    tensor: Callable[[str], Floats],
    samples: Sequence[Floats] | None,
    *,
    first_token_only: bool,
) -> bytes:
    """From a sequence's summed embeddings to its last hidden states, both of shape (1, tokens, hidden size).

    Without `samples` it is the float graph, whose outputs are those samples.
    """
    graph = _Graph(tensor, config["layer_norm_eps"], samples)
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
        expanded = graph.linear(hidden, f"{layer}.intermediate.dense", smoothed=True)
        hidden = graph.residual(
            graph.node("Gelu", expanded, domain=_FUSED), hidden, f"{layer}.output", smoothed=True
        )
    return graph.serialized(graph.smoothed if samples is None else [hidden], config["hidden_size"])


class _Graph:
    def __init__(
        self, tensor: Callable[[str], Floats], epsilon: float, samples: Sequence[Floats] | None
    ) -> None:
        self._tensor, self.epsilon, self._samples = tensor, epsilon, samples
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        # The inputs that are smoothed, in the order of the samples.
        self.smoothed: list[str] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def norm_of(self, module: str) -> list[str]:
        return [self._constant(self._tensor(f"{module}.LayerNorm.{part}")) for part in ("weight", "bias")]

    def first_token(self, states: str) -> str:
        return self.node("Gather", states, self._constant(np.zeros(1, np.int64)), axis=1)

    def linear(self, states: str, module: str, *, smoothed: bool = False) -> str:
        weights, bias = self._tensor(f"{module}.weight"), self._constant(self._tensor(f"{module}.bias"))
        self.smoothed += [states] * smoothed
        if self._samples is None:
            return self.node("Add", self.node("MatMul", states, self._constant(weights.T)), bias)
        if smoothed:
            factors = _smoothing_factors(self._samples[len(self.smoothed) - 1])
            states, weights = self.node("Mul", states, self._constant(1 / factors)), weights * factors
        scales = np.maximum(np.abs(weights).max(axis=1), np.float32(1e-9)) / np.float32(_LARGEST_WEIGHT)
        parts = (np.rint(weights / scales[:, None]).astype(np.int8).T, scales, np.zeros(len(scales), np.int8))
        return self.node("DynamicQuantizeMatMul", states, *map(self._constant, parts), bias, domain=_FUSED)

    def residual(self, states: str, skipped: str, module: str, *, smoothed: bool = False) -> str:
        inputs = (self.linear(states, f"{module}.dense", smoothed=smoothed), skipped, *self.norm_of(module))
        return self.node("SkipLayerNormalization", *inputs, domain=_FUSED, epsilon=self.epsilon)

    def serialized(self, outputs: Sequence[str], width: int) -> bytes:
        given = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, None, width])
        made = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None]) for name in outputs]
        graph = helper.make_graph(self._nodes, "bert", [given], made, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name


def _smoothing_factors(sample: Floats) -> Floats:
    """In coarse steps, so that processors that round differently get the same."""
    peaks = np.abs(sample[0]).max(axis=0)
    excess = np.maximum(peaks / max(float(np.percentile(peaks, _USUAL_PERCENTILE)), 1e-9), 1)
    return np.exp2(np.rint(2 * _SMOOTHING * np.log2(excess)) / 2, dtype=np.float32)  # type: ignore[no-any-return]
