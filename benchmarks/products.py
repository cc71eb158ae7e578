"""How fast a few rows take in their weights: `python -m benchmarks.products [ROWS]`, on a board or pisim."""

from __future__ import annotations

import functools
import sys

import numpy as np
from pineon import _native
from pineon.native import layers, products
from pineon.native.base import Operator, TensorType, plan_one

from benchmarks import clock

DEPTH, BYTES, THREADS = 1024, 8 << 20, 4  # far more than any Pi's cache holds


def _operator(kind: str, rows: int) -> Operator:
    bits = {"float32": 32, "int8": 8, "dynamic int8": 8, "int4": 4}.get(kind, 16)
    outputs, dtype = BYTES * 8 // bits // DEPTH, np.dtype(np.float16 if kind == "fp16 arithmetic" else np.float32)
    steps = np.resize(np.arange(15 if bits == 4 else 251, dtype=np.uint8), (outputs, DEPTH))
    x, y = (TensorType((1, rows, 1, channels), dtype) for channels in (DEPTH, outputs))
    scale = np.full((1, 1), 0.01, np.float32)
    if kind == "dynamic int8":
        return products.dynamic_linear(products.quantized_rows(x), y, steps, scale)
    if kind in ("int8", "int4"):
        return products.narrow_linear(x, y, steps, scale, block=32 if bits == 4 else 0)
    if kind == "float16":
        return products.narrow_linear(x, y, steps.astype(np.float16))
    return layers.conv2d(x, y, steps.astype(np.float32).reshape(outputs, 1, 1, DEPTH), None)


def main(rows: int = 1) -> None:
    kinds = ["float32", "float16", "int8", "int4", "dynamic int8"]
    for kind in kinds + ["fp16 arithmetic"] * (_native.cpu()[0] == "neon-v8.2"):
        operator = _operator(kind, rows)
        arrays = [np.zeros(*type) for type in (*operator.inputs, *operator.outputs)]
        run = functools.partial(plan_one(operator, THREADS).run, *arrays)
        run()
        ms = clock.steady(run, THREADS, fits_in_cache=False).ms
        print(f"{kind}: {operator.weight_bytes / ms / 1e6:.1f} GB/s", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
