"""Products by constant matrices of blocks, in 8-bit arithmetic. Only the readers write these.

A matrix is four inputs: rows of bytes, a bias, and ONNX's scales and zero points. Its encoding is an attribute.
"""

from __future__ import annotations

from collections.abc import Sequence

from pineon.definitions._arguments import check_indices
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import DTypeError, ShapeError
from pineon.native import language as native
from pineon.native.base import Operator
from pineon.native.types import FLOAT32
from pineon.records import NamedTuple


class _Matrix(NamedTuple):
    encoding: str
    weights: Tensor
    bias: Tensor | None = None
    scales: Tensor | None = None
    zeros: Tensor | None = None

    def layer(self, b: Builder, depth: int, indices: TensorType | None = None) -> Operator:
        scales, zeros = (None if x is None else b.weight(x) for x in (self.scales, self.zeros))
        blocks = native.Blocks(self.encoding, depth, b.weight(self.weights), scales, zeros)
        return native.block_matrix(blocks, indices, b.store.layer)


_INPUTS_OF_A_MATRIX = len(_Matrix._fields) - 1


def _matrices(encodings: Sequence[str], inputs: Sequence[Tensor | None]) -> list[_Matrix]:
    own = (inputs[n * _INPUTS_OF_A_MATRIX :][:_INPUTS_OF_A_MATRIX] for n in range(len(encodings)))
    return [_Matrix._make([encoding, *each]) for encoding, each in zip(encodings, own, strict=True)]


@define("BlockRows", changes_dtype=True)
def block_rows(
    b: Builder,
    w: Tensor,
    indices: Tensor,
    scales: Tensor | None = None,
    zeros: Tensor | None = None,
    *,
    encoding: str,
    depth: int,
) -> Tensor:
    """In float32. They come from the packing that a product has, so a tied table is held once."""
    check_indices("indices", indices)
    y, matrix = TensorType((*indices.shape, depth), FLOAT32), _Matrix(encoding, w, None, scales, zeros)
    return b.emit(lambda: matrix.layer(b, depth, indices.type), [indices], y)


@define("RoundBlocks", changes_dtype=True)
def round_blocks(b: Builder, x: Tensor, gains: Tensor | None = None, *, depth: int, epsilon: float = 0.0) -> Tensor:
    """Every row of `x`, after an RMS norm if there are `gains`."""
    if x.dtype != FLOAT32:
        raise DTypeError(f"the input must be float32, not {x.dtype}")
    if x.shape[-1:] != (depth,):
        raise ShapeError(f"shape {x.shape} does not end in the weights' depth, {depth}")
    rows = b.reshape(x, (x.size // depth, depth))
    y = native.rounded_rows(*rows.shape)
    if gains is None:
        return b.emit(lambda: native.round_blocks(rows.type), [rows], y)
    return b.emit(lambda: native.round_blocks(rows.type, epsilon), [rows, gains], y)


@define("BlockMatMul", changes_dtype=True, may_skip_inputs=True)
def block_matmul(
    b: Builder,
    x: Tensor,
    residual: Tensor | None = None,
    *inputs: Tensor,
    encodings: Sequence[str],
    depth: int,
    gate: str = "",
) -> list[Tensor]:
    """What RoundBlocks gave, by each matrix. With a `gate`, see `native.block_product`."""
    matrices, rows = _matrices(encodings, inputs), x.shape[0]
    outputs = [TensorType((rows, each.weights.shape[0]), FLOAT32) for each in matrices]
    outputs = [native.rounded_rows(*outputs[0].shape)] if gate else outputs
    operands = [each for each in (x, *(matrix.bias for matrix in matrices), residual) if each]

    def make() -> Operator:
        return native.block_product(
            [each.type for each in operands], outputs, [each.layer(b, depth) for each in matrices],
            biased=[each.bias is not None for each in matrices], residual=residual is not None, gate=gate or None,
        )  # fmt: skip

    return b.emit_many(make, operands, outputs)


@define("RoundedProduct", inline=True, may_skip_inputs=True)
def rounded_product(b: Builder, x: Tensor, *inputs: Tensor, encoding: str, depth: int) -> Tensor:
    """`x` of any rank, by one matrix."""
    y = b.apply(
        "BlockMatMul", b.apply("RoundBlocks", x, depth=depth), None, *inputs, encodings=(encoding,), depth=depth
    )
    return b.reshape(y, (*x.shape[:-1], y.shape[1]))
