"""RNN, GRU and LSTM. The inputs of all steps are projected in one product, and the steps are then unrolled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.definitions.registry import Builder, Tensor, define
from pineon.errors import ShapeError, UnsupportedError
from pineon.native.base import TensorType

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_ACTIVATIONS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
_PLAIN = ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")
_NODES_PER_STEP = 16  # at most, but for peepholes and clipping


def _pieces(b: Builder, x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
    size = x.shape[axis] // count
    return [b.slice(x, axis, n * size, (n + 1) * size) for n in range(count)]


def _first_axis_off(b: Builder, x: Tensor, index: int) -> Tensor:
    return b.reshape(b.slice(x, 0, index, index + 1), x.shape[1:])


@define("Recurrence")
def recurrence(
    b: Builder,
    projected: Tensor,
    r: Tensor,
    bias: Tensor,
    state: Tensor,
    peepholes: Tensor | None = None,
    *,
    cell: str,
    activations: Sequence[str],
    reverse: bool,
    clip: float | None,
    linear_before_reset: int,
) -> Tensor:
    """One direction: the state after each step, (steps, batch, width). An LSTM's holds its output and then its cell.

    Every product has the same weights, so all share one packed copy.
    """
    steps = projected.shape[0]
    b.repeat(steps * _NODES_PER_STEP)
    bounds = [] if clip is None else [b.constant(np.array(bound, state.dtype)) for bound in (-clip, clip)]

    def recur(h: Tensor) -> Tensor:
        return b.apply("Gemm", h, r, bias, transB=1)

    def gate(which: int, x: Tensor) -> Tensor:
        return b.apply(activations[which], b.apply("Clip", x, *bounds) if bounds else x)

    def peep(x: Tensor, which: int, c: Tensor) -> Tensor:
        return b.apply("Add", x, b.apply("Mul", c, _pieces(b, peepholes, 3)[which])) if peepholes else x

    def rnn(x: Tensor, h: Tensor) -> Tensor:
        return gate(0, b.apply("Add", x, recur(h)))

    def gru(x: Tensor, h: Tensor) -> Tensor:
        inputs, hidden = _pieces(b, x, 3), _pieces(b, recur(h), 3)
        update, reset = (gate(0, b.apply("Add", inputs[n], hidden[n])) for n in (0, 1))
        if linear_before_reset:
            kept = b.apply("Mul", reset, hidden[2])
        else:
            kept = _pieces(b, recur(b.apply("Mul", reset, h)), 3)[2]
        new = gate(1, b.apply("Add", inputs[2], kept))
        return b.apply("Add", new, b.apply("Mul", update, b.apply("Sub", h, new)))

    def lstm(x: Tensor, both: Tensor) -> Tensor:
        h, c = _pieces(b, both, 2)
        enter, leave, forget, new = _pieces(b, b.apply("Add", x, recur(h)), 4)
        kept = b.apply("Mul", gate(0, peep(forget, 2, c)), c)
        c = b.apply("Add", kept, b.apply("Mul", gate(0, peep(enter, 0, c)), gate(1, new)))
        return b.concat([b.apply("Mul", gate(0, peep(leave, 1, c)), b.apply(activations[2], c)), c], -1)

    advance, states = {"RNN": rnn, "GRU": gru, "LSTM": lstm}[cell], []
    for step in reversed(range(steps)) if reverse else range(steps):
        state = advance(_first_axis_off(b, projected, step), state)
        states.append(b.reshape(state, (1, *state.shape)))
    return b.concat(states[::-1] if reverse else states, 0)


@define(
    *_GATES,
    choices={"direction": ("forward", "reverse", "bidirectional"), "input_forget": (0,), "layout": (0, 1)},
    inline=True,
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
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> list[Tensor]:
    cell, sides = b.op, 2 if direction == "bidirectional" else 1
    if x.rank != 3 or r.rank != 3 or not x.size or not r.size:
        raise ShapeError(f"X and R must have three axes and some elements, not shapes {x.shape} and {r.shape}")

    def time_first(tensor: Tensor) -> Tensor:
        return b.apply("Transpose", tensor, perm=(1, 0, 2)) if layout else tensor

    def checked(name: str, tensor: Tensor | None, *shape: int) -> Tensor:
        if tensor is None:
            b.reserve(TensorType(shape, x.dtype))
            return b.constant(np.zeros(shape, x.dtype))
        if tensor.shape != shape:
            raise ShapeError(f"{name} must have shape {shape}, not {tensor.shape}")
        return tensor

    x = time_first(x)
    (steps, batch, features), hidden = x.shape, r.shape[2] if hidden_size is None else hidden_size
    width, count = _GATES[cell] * hidden, len(_ACTIVATIONS[cell])
    w, r = checked("W", w, sides, width, features), checked("R", r, sides, width, hidden)
    bias, peepholes = checked("B", bias, sides, 2 * width), peepholes and checked("P", peepholes, sides, 3 * hidden)
    given = (initial_h, initial_c) if cell == "LSTM" else (initial_h,)
    initial = [checked("the initial state", state and time_first(state), sides, batch, hidden) for state in given]
    activations = activations or _ACTIVATIONS[cell] * sides
    if len(activations) < count * sides or not set(activations).issubset(_PLAIN):
        raise UnsupportedError(f"{cell} with activations other than {count * sides} of {', '.join(_PLAIN)}")
    if sequence_lens and b.ints(sequence_lens) != [steps] * batch:
        raise UnsupportedError(f"{cell} with sequences shorter than their input")

    runs, lasts = [], []
    for side in range(sides):
        reverse = direction == "reverse" or side == 1
        input_bias, hidden_bias = _pieces(b, _first_axis_off(b, bias, side), 2)
        rows = b.reshape(x, (steps * batch, features))
        projected = b.reshape(
            b.apply("Gemm", rows, _first_axis_off(b, w, side), input_bias, transB=1), (steps, batch, width)
        )
        states = b.apply(
            "Recurrence",
            projected,
            _first_axis_off(b, r, side),
            hidden_bias,
            b.concat([_first_axis_off(b, state, side) for state in initial], -1),
            peepholes and _first_axis_off(b, peepholes, side),
            cell=cell,
            activations=tuple(activations[side * count :][:count]),
            reverse=reverse,
            clip=clip,
            linear_before_reset=linear_before_reset,
        )
        runs.append(b.reshape(b.slice(states, 2, 0, hidden), (steps, 1, batch, hidden)))
        lasts.append(b.slice(states, 0, 0, 1) if reverse else b.slice(states, 0, steps - 1, steps))
    y = b.concat(runs, 1)
    finals = _pieces(b, b.concat(lasts, 0), len(initial))
    return [b.apply("Transpose", y, perm=(2, 0, 1, 3)) if layout else y, *map(time_first, finals)]
