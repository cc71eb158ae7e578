"""Carries uint8 activations as int8, which the kernels multiply. Each layer would otherwise move its own input."""

from __future__ import annotations

import numpy as np

from pineon.compiler.passes.quantize.ends import result_of, source_of
from pineon.compiler.rewriting import Editor, Fusions, Node, op, tensor
from pineon.native.types import INT8, TensorType

carry_signed = Fusions()


@carry_signed.on(op("QuantizeLinear", tensor("x"), tensor("scale"), ...))
def _as_signed(g: Editor, node: Node, x: str, scale: str) -> None:
    """Only a tensor that nothing reads but DequantizeLinear can change unseen."""
    y, readers = result_of(g, node), g.readers(node.outputs[0])
    if y is None or y.dtype == INT8 or g.is_output(y.name) or g.is_static(x):
        return
    sources = [source_of(g, reader.outputs[0]) for reader in readers]
    if not all(source and source.name == y.name for source in sources):
        return
    zero, attributes = g.constant(np.array(y.grid_in(INT8).zero, INT8)), dict(node.attributes)
    attributes.pop("output_dtype", None)
    signed = g.add(node.op, [x, scale, zero], attributes, node, TensorType(g.shape(y.name), INT8))
    for reader, source in zip(readers, filter(None, sources), strict=True):
        g.rewire(reader, [signed, reader.inputs[1], g.constant(np.array(source.grid_in(INT8).zero, INT8))])
