"""Rules for the fused recurrent layers that Keras converts to. Their state is in variable tensors."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.formats.tflite.operation import NONE, RELU, TANH, Operation, rule
from pineon.formats.writer import Refusal
from pineon.native.types import FLOAT32

_ACTIVATIONS = {NONE: "Affine", RELU: "Relu", TANH: "Tanh"}
# The first of each group of inputs. In a group the gates are input, forget, cell and output.
_WEIGHTS, _RECURRENT, _PEEPHOLES, _BIASES, _PROJECTION, _STATE, _NORMS = 1, 5, 9, 12, 16, 18, 20


def _activation(op: Operation, code: int) -> str:
    if code not in _ACTIVATIONS:
        raise Refusal(f"fused activation {code}")
    return _ACTIVATIONS[code]


def _real(op: Operation, position: int) -> str:
    tensor = op.input(position)
    if tensor.dtype == "i4" and tensor.scales.size == 1:  # a quantised layer's bias
        return op.w.apply("Mul", op.w.apply("Cast", op.raw(position), to=FLOAT32), op.w.real(tensor.scales[0]))
    return op.weights(position)


def _run(
    op: Operation, kind: str, weights: Sequence[str], states: Sequence[int], by_time: bool, **attributes: object
) -> None:
    """`weights` are W, R, the input's bias and the peepholes, as ONNX orders their gates."""
    w, variables, first_axis = op.w, op.subgraph.reader.variables, op.w.ints(0)
    inputs, recurrent, bias, peepholes = weights
    bias = w.apply("Concat", bias, w.apply("Sub", bias, bias), axis=0)
    keys, initial = [f"{op.subgraph.number}:{op.input(n).index}" for n in states], []
    for key, tensor in zip(keys, map(op.input, states), strict=True):
        variables.start_at_zero(key, tensor)
        state = variables.value(key)
        state = w.apply("DequantizeLinear", state, *op.subgraph.parameters(tensor)) if tensor.quantized else state
        initial.append(w.apply("Unsqueeze", state, first_axis))
    x = op.real(0) if by_time else w.apply("Transpose", op.real(0), perm=(1, 0, 2))
    stacked = [name and w.apply("Unsqueeze", name, first_axis) for name in (inputs, recurrent, bias, peepholes)]
    y, *finals = (w.fresh() for _ in range(1 + len(states)))
    w.add(kind, [x, *stacked[:3], "", *initial, *stacked[3:]], [y, *finals], **attributes)
    for key, tensor, final in zip(keys, map(op.input, states), finals, strict=True):
        final = w.apply("Squeeze", final, first_axis)
        variables.current[key] = (
            w.apply("QuantizeLinear", final, *op.subgraph.parameters(tensor)) if tensor.quantized else final
        )
    y = w.apply("Squeeze", y, w.ints(1))
    op.store(y if by_time else w.apply("Transpose", y, perm=(1, 0, 2)))


@rule("UNIDIRECTIONAL_SEQUENCE_RNN")
def _rnn(op: Operation) -> None:
    weights = [*(_real(op, position) for position in (1, 2, 3)), ""]
    _run(op, "RNN", weights, [4], op.option(0, "?"), activations=(_activation(op, op.option(1, "b")),))


@rule("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(op: Operation) -> None:
    if op.has(_PROJECTION) or any(map(op.has, range(_NORMS, _NORMS + 4))) or op.option(5, "?"):
        raise Refusal("a projection, layer norms or diagonal weights")
    w = op.w

    def gates(first: int, order: Sequence[int] = (0, 3, 1, 2)) -> str:
        """With no input gate of its own, it is one less the forget gate, whose weights are then simply negated."""
        parts = (_real(op, first + n) if n or op.has(_WEIGHTS) else w.apply("Neg", _real(op, first + 1)) for n in order)
        return w.apply("Concat", *parts, axis=0)

    peepholes = gates(_PEEPHOLES, (0, 2, 1)) if op.has(_PEEPHOLES + 1) else ""
    activation, clip = _activation(op, op.option(0, "b")), op.option(1, "f")
    _run(
        op, "LSTM", [gates(_WEIGHTS), gates(_RECURRENT), gates(_BIASES), peepholes], [_STATE, _STATE + 1],
        op.option(3, "?"),
        activations=("Sigmoid", activation, activation), cell_clip=clip if clip > 0 else None,
    )  # fmt: skip
