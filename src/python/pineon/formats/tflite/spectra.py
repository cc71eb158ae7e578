"""Rules for the Fourier transform that audio models start with.

The IR has no complex type, so a complex tensor is a float one with a last axis of two, as in ONNX's DFT.
"""

from __future__ import annotations

from pineon.errors import ModelError
from pineon.formats.tflite.operation import Operation, rule
from pineon.formats.writer import Refusal
from pineon.native.types import INT64


@rule("RFFT2D")
def _rfft2d(op: Operation) -> None:
    w, lengths = op.w, op.known_ints(1)
    if lengths is None:
        raise Refusal("lengths that are not constant")
    if len(lengths) != 2:
        raise ModelError(f"it needs two lengths, and has {len(lengths)}")
    rows, columns = (w.constant(length, INT64) for length in lengths)
    across = w.apply("DFT", w.apply("Unsqueeze", op.real(0), w.ints(-1)), columns, onesided=1)
    op.store_raw(w.apply("DFT", across, rows, w.constant(-3, INT64)))


@rule("COMPLEX_ABS", "REAL", "IMAG")
def _complex_to_real(op: Operation) -> None:
    w, pairs = op.w, op.pairs(0)
    real, imaginary = (w.apply("Gather", pairs, w.constant(part, INT64), axis=-1) for part in (0, 1))
    if op.name == "COMPLEX_ABS":
        power = w.apply("Add", w.apply("Mul", real, real), w.apply("Mul", imaginary, imaginary))
        op.store(w.apply("Sqrt", power))
    else:
        op.store(real if op.name == "REAL" else imaginary)
