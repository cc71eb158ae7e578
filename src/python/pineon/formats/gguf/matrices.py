"""Writes the nodes that read a file's matrices, which stay unread until they are packed.

Blocks are multiplied in 8-bit arithmetic, with as much as can be in one node. Floats keep float activations.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pineon.formats.gguf.encodings import BLOCKS
from pineon.formats.gguf.header import Tensor
from pineon.formats.writer import Writer
from pineon.native.types import FLOAT32, Array
from pineon.store.region import Region
from pineon.weights.weight import from_bfloat16

TABLE = "token_embd"
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Matrices:
    """Names leave out ".weight". A `norm` names the RMS norm that comes first. Tensors are (tokens, features)."""

    def __init__(self, w: Writer, file: Region, tensors: Mapping[str, Tensor], epsilon: float) -> None:
        self._w, self._file, self._tensors, self._epsilon = w, file, tensors, epsilon
        self._constants: dict[str, str] = {}

    def floats(self, name: str) -> Array:
        """A vector's values."""
        stored = self._stored(self._tensors[name])
        return from_bfloat16(stored) if stored.dtype.kind == "u" else stored.astype(FLOAT32, copy=False)

    def vector(self, name: str) -> str:
        """Its name in the graph, which is empty if the file has none."""
        return self._w.constant(self.floats(name)) if name in self._tensors else ""

    def normed(self, x: str, norm: str) -> str:
        if not norm:
            return x
        self._w.origin = norm
        return self._w.apply("RMSNormalization", x, self.vector(f"{norm}.weight"), epsilon=self._epsilon)

    def embedded(self, tokens: str) -> str:
        w, encoding, depth = self._w, self._tensor(TABLE).encoding, self._tensor(TABLE).shape[1]
        w.origin = TABLE
        if encoding in BLOCKS:
            return w.apply("BlockRows", self._weights(TABLE), tokens, encoding=encoding, depth=depth)
        return w.apply("Gather" if encoding == "F32" else "NarrowGather", self._weights(TABLE), tokens)

    def products(self, x: str, names: Sequence[str], norm: str = "", residual: str = "") -> list[str]:
        """Only a lone one may have a `residual`."""
        if self._are_blocks(names):
            return self._of_rounded(self._rounded(x, names[0], norm), names, residual)
        x = self.normed(x, norm)
        return [self._product(x, name, residual) for name in names]

    def gated(self, x: str, layer: str, norm: str, residual: str, *, by_gelu: bool) -> str:
        w, (gate, up, down) = self._w, (f"{layer}.ffn_{part}" for part in ("gate", "up", "down"))
        if self._are_blocks([gate, up, down]):
            inner = self._of_rounded(self._rounded(x, gate, norm), [gate, up], gate="gelu_tanh" if by_gelu else "silu")
            return self._of_rounded(inner[0], [down], residual)[0]
        y, values = self.products(x, [gate, up], norm)
        y = w.apply("Gelu", y, approximate="tanh") if by_gelu else w.apply("Mul", y, w.apply("Sigmoid", y))
        return self.products(w.apply("Mul", y, values), [down], residual=residual)[0]

    def _product(self, x: str, name: str, residual: str) -> str:
        if self._are_blocks([name]):
            return self.products(x, [name], residual=residual)[0]
        w, weights, bias = self._w, self._weights(name), self.vector(f"{name}.bias")
        w.origin = name
        if self._tensor(name).encoding == "F32":
            y = w.apply("Gemm", x, weights, bias, transB=1)
        else:
            y = w.apply("NarrowMatMul", x, weights, bias)
        return w.apply("Add", y, residual) if residual else y

    def _rounded(self, x: str, reader: str, norm: str) -> str:
        self._w.origin, depth = norm or reader, self._tensor(reader).shape[1]
        return self._w.apply("RoundBlocks", x, self.vector(f"{norm}.weight"), depth=depth, epsilon=self._epsilon)

    def _of_rounded(self, x: str, names: Sequence[str], residual: str = "", gate: str = "") -> list[str]:
        w, tensors = self._w, [*map(self._tensor, names)]
        w.origin = names[0]
        inputs = [each for name in names for each in (self._weights(name), self.vector(f"{name}.bias"), "", "")]
        outputs = [w.fresh() for _ in names[: 1 if gate else None]]
        encodings = tuple(tensor.encoding for tensor in tensors)
        w.add("BlockMatMul", (x, residual, *inputs), outputs, encodings=encodings, depth=tensors[0].shape[1], gate=gate)
        return outputs

    def _are_blocks(self, names: Sequence[str]) -> bool:
        return all(self._tensor(name).encoding in BLOCKS for name in names)

    def _own(self, name: str) -> str:
        """A file with no `output` ties it to its table."""
        return f"{name}.weight" if f"{name}.weight" in self._tensors else f"{TABLE}.weight"

    def _tensor(self, name: str) -> Tensor:
        return self._tensors[self._own(name)]

    def _weights(self, name: str) -> str:
        if (own := self._own(name)) not in self._constants:
            self._constants[own] = self._w.constant(self._stored(self._tensors[own]))
        return self._constants[own]

    def _stored(self, tensor: Tensor) -> Array:
        """Blocks are bytes, and bfloat16 is uint16."""
        data = self._file.tensor(tensor.start, tensor.stop).view(np.dtype(_STORED_AS.get(tensor.encoding, "u1")))
        return data.reshape(*tensor.shape[:-1], -1)
