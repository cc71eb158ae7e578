"""ONNX Runtime's operators on weights of a few bits, with a scale and a zero point for each block."""

from __future__ import annotations

import numpy as np

from pineon.errors import ModelError
from pineon.formats.onnx.rules import Rules, stored
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.native.language import BLOCK
from pineon.native.types import FLOAT32, INT8, UINT8, Array
from pineon.weights.weight import nibbles, pairs_of

RULES = Rules()
_IN_EIGHT_BITS = 4  # the accuracy level that allows it


def _unpacked(packed: Array, bits: int, rows: int) -> Array:
    if bits != 2:
        return (packed if bits == 8 else nibbles(packed.reshape(-1), 2 * packed.size)).reshape(rows, -1)
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    unpacked: Array = (packed.reshape(rows, -1, 1) >> shifts & np.uint8(2**bits - 1)).reshape(rows, -1)
    return unpacked


def _stored_zeros(zeros: Array, bits: int, rows: int, blocks: int) -> Array:
    are_packed = zeros.dtype == UINT8
    if zeros.size != rows * (-(-blocks * bits // 8) if are_packed else blocks):
        raise ModelError(f"zero points of shape {zeros.shape} do not fit {rows} rows of {blocks} blocks")
    return _unpacked(zeros, bits, rows)[:, :blocks] if are_packed else zeros.reshape(rows, blocks)


def _suit_block_kernels(bits: int, depth: int, block: int, scales: Array, zeros: Array | None) -> bool:
    are_whole = depth > 0 and depth % block == 0 and block % BLOCK == 0 and scales.size > 0
    return bits in (4, 8) and are_whole and scales.dtype == FLOAT32 and (zeros is None or zeros.dtype == UINT8)


@RULES.add("com.microsoft.MatMulNBits")
def _matmul_n_bits(w: Writer, node: Node, opset: int) -> str:
    depth, outputs, block = (node.attributes.get(name, 0) for name in ("K", "N", "block_size"))
    bits, packed, scales = node.attributes.get("bits", 4), stored(w, node, 1), stored(w, node, 2)
    if bits not in (2, 4, 8) or node.input(4):
        raise Refusal("g_idx" if node.input(4) else f"bits={bits}")
    blocks = -(-depth // block) if min(depth, outputs, block) > 0 else 0
    fit = (packed.size * 8, scales.size) == (outputs * blocks * block * bits, outputs * blocks)
    if not (blocks and fit and packed.dtype == UINT8):
        raise ModelError(
            f"weights {packed.shape} and scales {scales.shape} do not fit K={depth}, N={outputs} and blocks of {block}"
        )
    zeros = _stored_zeros(stored(w, node, 3), bits, outputs, blocks) if node.input(3) else None
    if block % 8:
        raise Refusal(f"block_size={block}")
    x, packed, scales = node.input(0), packed.reshape(outputs, -1), scales.reshape(outputs, blocks)
    if node.attributes.get("accuracy_level") == _IN_EIGHT_BITS and _suit_block_kernels(
        bits, depth, block, scales, zeros
    ):
        matrix = w.constant(packed), "", w.constant(scales), "" if zeros is None else w.constant(zeros)
        y = w.apply("RoundedProduct", x, *matrix, encoding=f"uint{bits}", depth=depth)
    else:
        zeros = np.full((1, 1), 2 ** (bits - 1), FLOAT32) if zeros is None else zeros
        if not (paired := bits == 4 and block <= depth):
            w.allocate(outputs * blocks * block)
            packed = _unpacked(packed, bits, outputs)[:, :depth]
        y = w.apply(
            "BlockProduct", x, *map(w.constant, (packed, scales, zeros)), depth=depth, block=block, paired=paired
        )
    return w.apply("Add", y, node.input(5)) if node.input(5) else y


def _in_bytes(w: Writer, node: Node, position: int, bits: int, length: int | None = None) -> Array:
    """A table or its zero points, with a byte for each step. uint8 is packed along its last axis, and int4 is not."""
    array = stored(w, node, position)
    if node.input(position) in w.nibble_constants or not array.size or not array.ndim:
        return array
    w.allocate(array.size * 8 // bits)
    return _unpacked(array, bits, array.size // array.shape[-1])[:, :length].reshape(*array.shape[:-1], -1)


@RULES.add("com.microsoft.GatherBlockQuantized")
def _gather_block_quantized(w: Writer, node: Node, opset: int) -> str:
    bits, block = node.attributes.get("bits", 4), node.attributes.get("block_size", 128)
    table, indices, scales = stored(w, node, 0), node.input(1), stored(w, node, 2)
    is_packed = node.input(0) not in w.nibble_constants
    if bits not in ((2, 4, 8) if is_packed else (4,)) or (is_packed and table.dtype != UINT8):
        raise Refusal(f"bits={bits} in a table of {table.dtype}")
    axes = node.attributes.get("gather_axis", 0), node.attributes.get("quantize_axis", 1)
    if block < 1 or not table.size or scales.ndim != table.ndim or not all(-table.ndim <= n < table.ndim for n in axes):
        raise ModelError(f"a table {table.shape} and scales {scales.shape} have no axes {axes} with blocks of {block}")
    picked, along = (axis % table.ndim for axis in axes)
    steps = _in_bytes(w, node, 0, bits)
    zeros = _in_bytes(w, node, 3, bits, scales.shape[-1]) if node.input(3) else None
    grids = tuple(-(-size // block) if axis == along else size for axis, size in enumerate(steps.shape))
    if scales.shape != grids or (zeros is not None and (zeros.shape, zeros.dtype) != (grids, steps.dtype)):
        raise ModelError(f"a table of {steps.shape} in blocks of {block} needs scales and zero points of shape {grids}")
    if zeros is None and not is_packed and table.dtype == UINT8:
        zeros = np.zeros(grids, UINT8)

    counted = zeros if zeros is None or zeros.dtype == UINT8 else (np.asarray(zeros) + 8).view(UINT8)
    if (table.ndim, picked, along) == (2, 0, 1) and _suit_block_kernels(bits, steps.shape[1], block, scales, counted):
        rows = (table if is_packed else pairs_of(table)).view(UINT8).reshape(len(table), -1)
        grid = w.constant(scales), "" if counted is None else w.constant(counted)
        encoding = "int4" if table.dtype == INT8 else f"uint{bits}"
        return w.apply("BlockRows", w.constant(rows), indices, *grid, encoding=encoding, depth=steps.shape[1])

    # No tool writes any other kind of table, so those are simply held as floats.
    w.allocate(8 * steps.size)
    zeros = np.full(grids, 2 ** (bits - 1) * is_packed) if zeros is None else zeros
    owners = np.arange(steps.shape[along]) // block
    values = (np.asarray(steps, FLOAT32) - np.take(zeros, owners, along)) * np.take(scales, owners, along)
    return w.apply("Gather", w.constant(values, scales.dtype), indices, axis=picked)
