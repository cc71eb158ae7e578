"""Rules for TFLite's element-wise operators, casts and reductions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.tflite.operation import NONE, RELU, RELU6, RELU_N1_TO_1, Operation, rule
from pineon.formats.writer import Refusal
from pineon.native.types import FLOAT64

_UNARY = {
    "ABS": "Abs", "CEIL": "Ceil", "COS": "Cos", "ELU": "Elu", "EXP": "Exp", "FLOOR": "Floor",
    "HARD_SWISH": "HardSwish", "LOG": "Log", "LOGICAL_NOT": "Not", "LOGISTIC": "Sigmoid", "NEG": "Neg",
    "ROUND": "Round", "RSQRT": "Rsqrt", "SIGN": "Sign", "SIN": "Sin", "SQRT": "Sqrt", "TANH": "Tanh",
}  # fmt: skip
_ACTIVATED = {"ADD": "Add", "DIV": "Div", "MUL": "Mul", "SUB": "Sub"}
_BINARY = _ACTIVATED | {
    "BITWISE_XOR": "BitwiseXor", "EQUAL": "Equal", "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual", "LESS": "Less", "LESS_EQUAL": "LessOrEqual", "LOGICAL_AND": "And",
    "LOGICAL_OR": "Or", "MAXIMUM": "Max", "MINIMUM": "Min", "POW": "Pow", "PRELU": "PRelu",
    "SQUARED_DIFFERENCE": "SquaredDifference",
}  # fmt: skip
_REDUCTIONS = {
    "MEAN": "ReduceMean", "REDUCE_ALL": "ReduceMin", "REDUCE_ANY": "ReduceMax", "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin", "REDUCE_PROD": "ReduceProd", "SUM": "ReduceSum",
}  # fmt: skip
_ACTIVATIONS = {"QUANTIZE": NONE, "RELU": RELU, "RELU6": RELU6, "RELU_N1_TO_1": RELU_N1_TO_1}


@rule(*_UNARY)
def _unary(op: Operation) -> None:
    op.store(op.w.apply(_UNARY[op.name], op.real(0)))


@rule(*_BINARY)
def _binary(op: Operation) -> None:
    op.store(op.w.apply(_BINARY[op.name], op.real(0), op.real(1)), op.option(0, "b") if op.name in _ACTIVATED else NONE)


@rule("FLOOR_DIV")
def _floor_div(op: Operation) -> None:
    w, x, y = op.w, op.real(0), op.real(1)
    if op.output().dtype.kind != "f":
        op.store(w.apply("FloorDiv", x, y))
    else:  # in float32, 1 / 0.1 would be rounded up to 10 before the floor
        quotient = w.apply("FloorDiv", w.apply("Cast", x, to=FLOAT64), w.apply("Cast", y, to=FLOAT64))
        op.store(w.apply("CastLike", quotient, x))


def _rescale_integers(op: Operation) -> None:
    """To or from int32, whose scale only this operator looks at, and whose values float32 cannot hold."""
    w, ends = op.w, (op.input(0), op.output())
    if any(tensor.scales.size != 1 for tensor in ends):
        raise Refusal("an int32 tensor and other than one scale at each end")
    (scale, zero), (new_scale, new_zero) = ([x.item() for x in tensor.parameters()] for tensor in ends)
    steps = w.apply("Sub", w.apply("Cast", op.raw(0), to=FLOAT64), w.constant(zero, FLOAT64))
    moved = w.apply("Add", w.apply("Mul", steps, w.constant(scale / new_scale)), w.constant(new_zero + 0.5))
    op.store_raw(w.apply("Cast", w.apply("Floor", moved), to=op.output().dtype))


@rule(*_ACTIVATIONS)
def _activation(op: Operation) -> None:
    dtypes = op.input(0).dtype, op.output().dtype
    if op.name == "QUANTIZE" and np.int32 in dtypes and all(dtype.kind in "iu" for dtype in dtypes):
        _rescale_integers(op)
    elif op.name == "QUANTIZE" and not op.output().quantized:
        raise Refusal(f"an output of {op.output().dtype}, or with no scale")
    else:
        op.store(op.real(0), _ACTIVATIONS[op.name])


@rule("DEQUANTIZE", "DENSIFY")
def _already_done(op: Operation) -> None:
    """Reading a constant widens it and makes it dense, so there is mostly nothing left to do."""
    result = op.real(0) if op.name == "DEQUANTIZE" else op.raw(0)
    name = op.output_names()[0]
    if result in op.w.constants and name not in op.w.constants:
        op.w.constants[name] = op.w.constants[result]
    else:
        op.store_raw(result)


@rule("RELU_0_TO_1")
def _relu_0_to_1(op: Operation) -> None:
    op.store(op.w.apply("Clip", op.real(0), op.w.real(0), op.w.real(1)))


@rule("LEAKY_RELU")
def _leaky_relu(op: Operation) -> None:
    op.store(op.w.apply("LeakyRelu", op.real(0), alpha=op.option(0, "f", 0.0)))


@rule("GELU")
def _gelu(op: Operation) -> None:
    op.store(op.w.apply("Gelu", op.real(0), approximate="tanh" if op.option(0, "?") else "none"))


@rule("SQUARE")
def _square(op: Operation) -> None:
    op.store(op.w.apply("Mul", op.real(0), op.real(0)))


@rule("NOT_EQUAL")
def _not_equal(op: Operation) -> None:
    op.store(op.w.apply("Not", op.w.apply("Equal", op.real(0), op.real(1))))


@rule("FLOOR_MOD")
def _floor_mod(op: Operation) -> None:
    op.store(op.w.apply("Mod", op.real(0), op.real(1)))


@rule("ATAN2")
def _atan2(op: Operation) -> None:
    w, y, x = op.w, op.real(0), op.real(1)
    zero, one, pi = (op.number(value, op.output()) for value in (0, 1, math.pi))

    def negative(value: str) -> str:
        """-0 is, too: its reciprocal tells."""
        return w.apply("Less", w.apply("Add", value, w.apply("Div", one, value)), zero)

    rise, run = w.apply("Abs", y), w.apply("Abs", x)
    slope = w.apply("Where", w.apply("Equal", rise, run), w.apply("Sign", rise), w.apply("Div", rise, run))
    angle = w.apply("Atan", slope)
    angle = w.apply("Where", negative(x), w.apply("Sub", pi, angle), angle)
    op.store(w.apply("Where", negative(y), w.apply("Neg", angle), angle))


@rule("ADD_N")
def _add_n(op: Operation) -> None:
    op.store(op.w.apply("Sum", *map(op.real, range(len(op.inputs)))))


@rule("CAST")
def _cast(op: Operation) -> None:
    w, dtype = op.w, op.output().dtype
    if dtype.kind == "c":
        raise Refusal("dtype complex64")
    is_complex = op.input(0).dtype.kind == "c"
    op.store_raw(
        w.cast(w.apply("Gather", op.pairs(0), w.constant(0, "i8"), axis=-1) if is_complex else op.raw(0), dtype)
    )


@rule("SELECT", "SELECT_V2")
def _select(op: Operation) -> None:
    condition = op.raw(0)
    if op.name == "SELECT":  # a vector chooses along the first axis
        condition = op.w.apply("AlignToAxis", condition, op.raw(1), axis=0)
    op.store_raw(op.w.apply("Where", condition, op.raw(1), op.raw(2)))


@rule(*_REDUCTIONS)
def _reduce(op: Operation) -> None:
    w, axes, rank = op.w, op.known_ints(1), len(op.input(0).shape)
    if axes is None:
        name = op.sizes(1)
    else:  # they may repeat
        name = w.ints(*sorted({axis + rank if -rank <= axis < 0 else axis for axis in axes}))
    keepdims = int(op.option(0, "?"))
    op.store(w.apply(_REDUCTIONS[op.name], op.real(0), name, keepdims=keepdims, noop_with_empty_axes=1))


@rule("ARG_MAX", "ARG_MIN")
def _arg_extreme(op: Operation) -> None:
    op.store_as(op.w.apply("ArgMax" if op.name == "ARG_MAX" else "ArgMin", op.raw(0), axis=op.axis(1), keepdims=0))


@rule("CUMSUM")
def _cumsum(op: Operation) -> None:
    exclusive, reverse = int(op.option(0, "?")), int(op.option(1, "?"))
    op.store(op.w.apply("CumSum", op.real(0), op.raw(1), exclusive=exclusive, reverse=reverse))


@rule("TOPK_V2")
def _top_k(op: Operation) -> None:
    if len(op.outputs) != 2:
        raise ModelError(f"it has {len(op.outputs)} outputs, and not 2")
    indices = op.w.fresh()
    op.w.add("TopK", (op.raw(0), op.sizes(1)), (op.output_names()[0], indices))
    op.store_as(indices, 1)


@rule("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
def _random(op: Operation) -> None:
    seeds = op.option(0, "q"), op.option(1, "q")
    options: dict[str, Any] = {"seed": float(hash(seeds) % 2**24) if any(seeds) else None, "dtype": op.output().dtype}
    if op.name == "MULTINOMIAL":
        op.store_raw(op.w.random("Multinomial", op.raw(0), op.sizes(1), **options))
    else:
        op.store_raw(op.w.random("Random", op.sizes(0), normal="NORMAL" in op.name, scale=1.0, shift=0.0, **options))
