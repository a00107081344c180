"""An 8-bit ONNX graph from the weights of a DeBERTa-v3 classifier (He et al. 2021).

The relative positions are projected once instead of on every call, and the last layer computes only the
token that is classified. DeBERTa has huge outlying activations, so each token has its own scale, and
inputs and weights are turned by a Hadamard matrix that spreads them (QuaRot, Ashkboos et al. 2024).
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
Quantised = tuple[str, str]
"""The nodes that hold rows as bytes, and each row's scale."""

_BLOCK = 64
_ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 6) / np.float32(8)
_ZERO = np.uint8(128)
_WEIGHT_LEVELS = 63  # With the eighth bit, processors without VNNI overflow their 16-bit sums.


class Builder:
    """`file` is the open safetensors file. The graph takes word vectors, which stay in that file."""

    def __init__(self, file: Any, config: Mapping[str, Any]) -> None:
        self._file = file
        self._config = config
        self._heads = config["num_attention_heads"]
        self._width = config["hidden_size"] // self._heads
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def model(self) -> bytes:
        table = self._weight("deberta.encoder.rel_embeddings.weight")
        table -= table.mean(1, keepdims=True)
        table /= np.sqrt(table.var(1, keepdims=True) + self._config["layer_norm_eps"])
        gain, shift = self._pair("deberta.encoder.LayerNorm")
        positions = table * gain + shift

        state = self._norm("words", "deberta.embeddings.LayerNorm")
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            layer = f"deberta.encoder.layer.{number}"
            state = self._attention(state, layer, positions, last=number == layers - 1)
            state = self._feed_forward(state, layer)
        pooled = self._op("Gelu", self._op("Gemm", state, *self._pair("pooler.dense"), transB=1))
        logits = self._op("Gemm", pooled, *self._pair("classifier"), transB=1)

        value = helper.make_tensor_value_info
        inputs = [value("words", TensorProto.FLOAT, ["n", self._config["hidden_size"]])]
        inputs += [value(name, TensorProto.INT64, [1]) for name in ("low", "high")]
        inputs += [value(name, TensorProto.INT32, [self._heads, "n", "n"]) for name in ("by_query", "by_key")]
        outputs = [value(logits, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "deberta", inputs, outputs, self._constants)
        sets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=sets, ir_version=9).SerializeToString())

    def _attention(self, state: str, layer: str, positions: Floats, *, last: bool) -> str:
        op, heads, width = self._op, self._heads, self._width
        rows = self._quantised(state)
        scale = np.float32((3 * width) ** -0.5)

        def project(name: str, scale: np.float32, order: list[int]) -> tuple[str, str]:
            weight, bias = (part * scale for part in self._pair(f"{layer}.attention.self.{name}_proj"))
            content = op("Reshape", self._linear(rows, weight, bias), [-1, heads, width])
            if name == "value":
                return op("Transpose", content, perm=order), ""
            table = (positions @ weight.T + bias).reshape(-1, heads, width).transpose(1, 0, 2)
            return op("Transpose", content, perm=order), op("Slice", table, "low", "high", [1])

        def times_transposed(left: str, right: str) -> str:
            return op("FusedMatMul", left, right, transB=1, domain="com.microsoft")

        query, query_positions = project("query", scale, [1, 0, 2])
        key, key_positions = project("key", np.float32(1), [1, 0, 2])
        value, _ = project("value", np.float32(1), [1, 0, 2])
        by_query, by_key = "by_query", "by_key"
        if last:
            state = op("Slice", state, [0], [1], [0])
            query, by_query = (op("Slice", x, [0], [1], [1]) for x in (query, by_query))
            by_key = op("Slice", by_key, [0], [1], [2])
        to_position = op("GatherElements", times_transposed(query, key_positions), by_query, axis=2)
        from_position = op("GatherElements", times_transposed(key, query_positions), by_key, axis=2)
        scores = op("Add", times_transposed(query, key), to_position)
        scores = op("Add", scores, op("Transpose", from_position, perm=[0, 2, 1]))
        mixed = op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[1, 0, 2])
        mixed = op("Reshape", mixed, [-1, heads * width])
        return self._added(state, self._quantised(mixed), f"{layer}.attention.output")

    def _feed_forward(self, state: str, layer: str) -> str:
        inner = self._linear(self._quantised(state), *self._pair(f"{layer}.intermediate.dense"))
        return self._added(state, self._quantised(self._op("Gelu", inner)), f"{layer}.output")

    def _added(self, state: str, rows: Quantised, name: str) -> str:
        change = self._linear(rows, *self._pair(f"{name}.dense"))
        return self._norm(self._op("Add", state, change), f"{name}.LayerNorm")

    def _norm(self, state: str, name: str) -> str:
        return self._op(
            "LayerNormalization", state, *self._pair(name), epsilon=self._config["layer_norm_eps"]
        )

    def _quantised(self, rows: str) -> Quantised:
        op = self._op
        blocks = op("MatMul", op("Reshape", rows, [0, -1, _BLOCK]), _ROTATION)
        rows = op("Reshape", blocks, [0, -1])
        largest = op("ReduceMax", op("Abs", rows), [1])
        scale = op("Add", op("Div", largest, np.float32(127)), np.float32(1e-12))
        return op("QuantizeLinear", op("Div", rows, scale), np.float32(1), _ZERO), scale

    def _linear(self, rows: Quantised, weight: Floats, bias: Floats) -> str:
        values, scale = rows
        weight = (weight.reshape(-1, _BLOCK) @ _ROTATION).reshape(weight.shape)
        steps = np.maximum(np.abs(weight).max(1), 1e-9) / np.float32(_WEIGHT_LEVELS)
        levels = np.rint(weight / steps[:, None]).astype(np.int8).T
        inputs = values, levels, np.float32(1), steps, _ZERO
        product = self._op("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
        return self._op("Add", self._op("Mul", product, scale), bias)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is another node's name, or a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.array(value, np.int64) if isinstance(value, list) else np.asarray(value)
                self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
                value = self._constants[-1].name
            names.append(value)
        self._nodes.append(helper.make_node(kind, names, [f"n{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def _pair(self, name: str) -> tuple[Floats, Floats]:
        return self._weight(f"{name}.weight"), self._weight(f"{name}.bias")

    def _weight(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(name).astype(np.float32))
