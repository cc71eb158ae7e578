"""RNN, GRU and LSTM. The inputs of all steps are projected in one product, and the steps are then a native loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pineon.definitions._maths import compute
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.definitions.quantized.conversions import dynamic_quantize_linear
from pineon.errors import ArgumentError, ShapeError
from pineon.graph.nodes import Node
from pineon.graph.problems import quoted
from pineon.native.base import Array
from pineon.native.layers import Epilogue
from pineon.records import NamedTuple
from pineon.shapes.dims import always_equal

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_USUAL = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
# Each activation, with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    "Affine": (1, 0), "Elu": (1,), "HardSigmoid": (0.2, 0.5), "LeakyRelu": (0.01,),
    "ScaledTanh": (1, 1), "ThresholdedRelu": (1,),
}  # fmt: skip
_SPELLINGS = {name.lower(): name for name in _ACTIVATIONS}
_PLUS_INPUT = Epilogue(residual="before")


class Activation(NamedTuple):
    name: str
    parameters: tuple[float, ...]

    def __call__(self, b: Builder, x: Tensor) -> Tensor:
        if self.name not in ("Affine", "ScaledTanh"):
            return b.apply(self.name, x, **dict(zip(("alpha", "beta"), self.parameters, strict=False)))
        alpha, beta = (b.constant(np.array(number, x.dtype)) for number in self.parameters)
        if self.name == "Affine":
            return compute(b, "multiply_add", x, alpha, beta)
        return b.apply("Mul", b.apply("Tanh", b.apply("Mul", x, beta)), alpha)


class Cell(NamedTuple):
    kind: str
    activations: Sequence[Activation]
    clip: float | None
    cell_clip: float | None
    linear_before_reset: bool
    input_forget: bool
    rounds_inputs: bool


def _pieces(b: Builder, x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
    size = x.shape[axis] // count
    return [b.slice(x, axis, n * size, (n + 1) * size) for n in range(count)]


def _first_axis_off(b: Builder, x: Tensor, index: int) -> Tensor:
    return b.reshape(b.slice(x, 0, index, index + 1), x.shape[1:])


@define("RoundedToBytes")
def rounded_to_bytes(b: Builder, x: Tensor) -> Tensor:
    """What ONNX Runtime's quantised LSTM does to the other side of each product."""
    return b.apply("DequantizeLinear", *dynamic_quantize_linear(b, x))


def _stepper(
    b: Builder, cell: Cell, r: Tensor, bias: Tensor, peepholes: Tensor | None
) -> Callable[[Tensor, Tensor], Tensor]:
    """From a state and one step's projected input to the next state."""
    hidden = r.shape[1]

    def product(h: Tensor, first: int, stop: int, added: Tensor | None = None) -> Tensor:
        w, offsets = (b.slice(each, 0, first * hidden, stop * hidden) for each in (r, bias))
        h = rounded_to_bytes(b, h) if cell.rounds_inputs else h
        return b.apply("Gemm", h, w, offsets, added, transB=1, epilogue=_PLUS_INPUT if added else None)

    def clipped(x: Tensor, bound: float | None) -> Tensor:
        return x if bound is None else compute(b, "clip", x, parameters=(-bound, bound))

    def gate(which: int, x: Tensor) -> Tensor:
        return cell.activations[which](b, clipped(x, cell.clip))

    def rnn(h: Tensor, x: Tensor) -> Tensor:
        return gate(0, product(h, 0, 1, x))

    def gru(h: Tensor, x: Tensor) -> Tensor:
        update, reset = _pieces(b, gate(0, product(h, 0, 2, b.slice(x, 1, 0, 2 * hidden))), 2)
        last = b.slice(x, 1, 2 * hidden, 3 * hidden)
        if cell.linear_before_reset:
            new = gate(1, compute(b, "multiply_add", reset, product(h, 2, 3), last))
        else:
            new = gate(1, product(b.apply("Mul", reset, h), 2, 3, last))
        return compute(b, "multiply_add", update, b.apply("Sub", h, new), new)

    def lstm(both: Tensor, x: Tensor) -> Tensor:
        h, c = _pieces(b, both, 2)
        sums = product(h, 0, 4, x)
        gates = b.slice(sums, 1, 0, 3 * hidden)
        enter, leave, forget = _pieces(b, gates if peepholes else gate(0, gates), 3)

        def peeped(x: Tensor, which: int, c: Tensor) -> Tensor:
            return gate(0, compute(b, "multiply_add", c, _pieces(b, peepholes, 3)[which], x)) if peepholes else x

        enter = peeped(enter, 0, c)
        forget = b.apply("Sub", b.constant(np.ones((), c.dtype)), enter) if cell.input_forget else peeped(forget, 2, c)
        new = b.apply("Mul", enter, gate(1, b.slice(sums, 1, 3 * hidden, 4 * hidden)))
        c = clipped(compute(b, "multiply_add", forget, c, new), cell.cell_clip)
        return b.concat([b.apply("Mul", peeped(leave, 1, c), cell.activations[2](b, c)), c], -1)

    return {"RNN": rnn, "GRU": gru, "LSTM": lstm}[cell.kind]


@define("Recurrence")
def recurrence(
    b: Builder,
    projected: Tensor,
    r: Tensor,
    bias: Tensor,
    state: Tensor,
    peepholes: Tensor | None = None,
    going: Tensor | None = None,
    *,
    cell: Cell,
    reverse: bool,
) -> Tensor:
    """One direction: the state after each step, (steps, batch, width). An LSTM's holds its output and then its cell.

    Where `going` is false, a sequence has ended, and its state stands still.
    """
    step = _stepper(b, cell, r, bias, peepholes)
    if going is None:
        return b.recur(step, state, [projected], reverse)
    return b.recur(lambda old, x, goes: b.apply("Where", goes, step(old, x), old), state, [projected, going], reverse)


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Activation]:
    """Each takes the next alpha and the next beta, if it has a use for them."""
    given, known = (iter(alphas), iter(betas)), [_SPELLINGS[name.lower()] for name in names]
    return [Activation(name, tuple(map(next, given, _ACTIVATIONS[name]))) for name in known]


def _lacks_activation(node: Node, _constants: Mapping[str, Array]) -> str:
    unknown = [name for name in node.attributes.get("activations", ()) if name.lower() not in _SPELLINGS]
    return f"activation {quoted(unknown[0])} is not supported" if unknown else ""


@define(
    *_GATES,
    choices={"direction": ("forward", "reverse", "bidirectional"), "input_forget": (0, 1), "layout": (0, 1)},
    inline=True,
    lacks=_lacks_activation,
)
def recurrent(
    b: Builder,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    cell_clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
    rounds_inputs: int = 0,
) -> list[Tensor]:
    kind, sides = b.op, 2 if direction == "bidirectional" else 1
    if x.rank != 3 or r.rank != 3 or not x.size or not r.size:
        raise ShapeError(f"X and R must have three axes and some elements, not shapes {x.shape} and {r.shape}")

    def time_first(tensor: Tensor) -> Tensor:
        return b.apply("Transpose", tensor, perm=(1, 0, 2)) if layout else tensor

    def checked(name: str, tensor: Tensor | None, *shape: int) -> Tensor:
        if tensor is not None and tensor.shape != shape:
            raise ShapeError(f"{name} must have shape {shape}, not {tensor.shape}")
        return b.filled(TensorType(shape, x.dtype), 0) if tensor is None else tensor

    x = time_first(x)
    (steps, batch, features), hidden = x.shape, r.shape[2] if hidden_size is None else hidden_size
    width, count = _GATES[kind] * hidden, len(_USUAL[kind])
    w, r = checked("W", w, sides, width, features), checked("R", r, sides, width, hidden)
    bias, peepholes = checked("B", bias, sides, 2 * width), peepholes and checked("P", peepholes, sides, 3 * hidden)
    given = (initial_h, initial_c) if kind == "LSTM" else (initial_h,)
    initial = [checked("the initial state", state and time_first(state), sides, batch, hidden) for state in given]
    functions = _activations(activations or _USUAL[kind] * sides, activation_alpha, activation_beta)
    if len(functions) < count * sides:
        raise ArgumentError(f"{kind} needs {count * sides} activations, and has {len(functions)}")
    going = sequence_lens and _going(b, checked("sequence_lens", sequence_lens, batch), steps)

    rows, runs, lasts = b.reshape(x, (steps * batch, features)), [], []
    rows = b.apply("RoundedToBytes", rows) if rounds_inputs else rows
    options = clip, cell_clip, bool(linear_before_reset), bool(input_forget), bool(rounds_inputs)
    for side in range(sides):
        reverse = direction == "reverse" or side == 1
        input_bias, hidden_bias = _pieces(b, _first_axis_off(b, bias, side), 2)
        projected = b.apply("Gemm", rows, _first_axis_off(b, w, side), input_bias, transB=1)
        states = b.apply(
            "Recurrence",
            b.reshape(projected, (steps, batch, width)),
            _first_axis_off(b, r, side),
            hidden_bias,
            b.concat([_first_axis_off(b, state, side) for state in initial], -1),
            peepholes and _first_axis_off(b, peepholes, side),
            going,
            cell=Cell(kind, functions[side * count :][:count], *options),
            reverse=reverse,
        )
        runs.append(b.slice(states, 2, 0, hidden))
        lasts.append(b.slice(states, 0, 0, 1) if reverse else b.slice(states, 0, steps - 1, steps))
    if going:  # what is past a sequence's end is zero, as is the last state of an empty one
        zero = b.constant(np.zeros((), x.dtype))
        runs = [b.apply("Where", going, run, zero) for run in runs]
        lasts = [b.apply("Where", b.slice(going, 0, 0, 1), last, zero) for last in lasts]
    y = b.concat([b.reshape(run, (steps, 1, batch, hidden)) for run in runs], 1)
    finals = _pieces(b, b.concat(lasts, 0), len(initial))
    return [b.apply("Transpose", y, perm=(2, 0, 1, 3)) if layout else y, *map(time_first, finals)]


def _going(b: Builder, lengths: Tensor, steps: int) -> Tensor | None:
    """(steps, batch, 1), or None if every sequence is sure to run to the end."""
    if lengths.static and always_equal(b.ints(lengths), [steps] * lengths.size):
        return None
    times = b.apply("Range", *(b.sizes([bound], shape=()) for bound in (0, steps, 1)))
    ends = b.apply("Cast", lengths, to=times.dtype)
    return b.apply("Less", b.reshape(times, (steps, 1, 1)), b.reshape(ends, (lengths.size, 1)))
