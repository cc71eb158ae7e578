"""Small TFLite models with state and control flow, laid out as Keras's converter does."""

import numpy as np

from support.tflite_files import Op, add_subgraph, const, fed, model_of, out, table

rng = np.random.default_rng(0)


def _normal(*shape):
    return rng.standard_normal(shape).astype(np.float32) / 2


def _vector():
    return out(shape=(3,))


def _model(*subgraphs):
    """Each is its operators, inputs and outputs."""
    model, _ = model_of()
    model.subgraphs.clear()
    for subgraph in subgraphs:
        add_subgraph(model, *subgraph)
    return model


def _handle(name):
    handle = out("i4")._replace(fields=(("type", 13),))
    return Op("VAR_HANDLE", [], [handle], table("VarHandleOptions", container="", sharedName=name)), handle


def _adding_to(name, x):
    """Operators that add `x` to a variable, and its new value."""
    (opening, handle), old, new = _handle(name), _vector(), _vector()
    reading, adding = Op("READ_VARIABLE", [handle], [old]), Op("ADD", [old, x], [new], table("AddOptions"))
    return [opening, reading, adding, Op("ASSIGN_VARIABLE", [handle, new], [])], new


def _starting(name):
    opening, handle = _handle(name)
    return [opening, Op("ASSIGN_VARIABLE", [handle, const(np.float32([1, 2, 3]))], [])], [], []


def _once(subgraph):
    return Op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=subgraph))


def running_sum():
    x = fed(_normal(3))
    ops, y = _adding_to("sum", x)
    return _model(([_once(1), *ops], [x], [y]), _starting("sum"))


def branches():
    """It adds to a variable when the input's sum is positive."""
    x, total, positive, y = fed(_normal(3)), out(), out("?"), _vector()
    main = [
        _once(3),
        Op("SUM", [x, const([0])], [total], table("ReducerOptions")),
        Op("GREATER", [total, const(np.float32(0))], [positive]),
        Op("IF", [positive, x], [y], table("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)),
    ]
    a, b, negated = _vector(), _vector(), _vector()
    ops, added = _adding_to("sum", a)
    return _model(
        (main, [x], [y]), (ops, [a], [added]), ([Op("NEG", [b], [negated])], [b], [negated]), _starting("sum")
    )


def loop():
    """It doubles the input until that is large, and adds it to a variable each time."""
    x, count, y = fed(_normal(3)), out("i4"), _vector()
    options = table("WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    reading, total = _adding_to("sum", y)
    main = [_once(3), Op("WHILE", [const(np.int32(0)), x], [count, y], options), *reading]
    n, a, sizes, largest, small = out("i4"), _vector(), _vector(), out(), out("?")
    condition = [
        Op("ABS", [a], [sizes]),
        Op("REDUCE_MAX", [sizes, const([0])], [largest], table("ReducerOptions")),
        Op("LESS", [largest, const(np.float32(2))], [small]),
    ]
    m, b, after, doubled = out("i4"), _vector(), out("i4"), _vector()
    body = [
        Op("ADD", [m, const(np.int32(1))], [after], table("AddOptions")),
        Op("ADD", [b, b], [doubled], table("AddOptions")),
        *_adding_to("sum", b)[0],
    ]
    return _model(
        (main, [x], [count, total]), (condition, [n, a], [small]), (body, [m, b], [after, doubled]), _starting("sum")
    )


def _state(*shape):
    return out(shape=shape)._replace(fields=(("isVariable", True),))


def lstm(time_major=False, peepholes=False, coupled=False, clip=0.0):
    def each(*shape, count=4):
        return [None if coupled and not n else const(_normal(*shape)) for n in range(count)]

    x, y, batch = fed(_normal(2, 5, 3)), out(shape=(2, 5, 4)), 5 if time_major else 2
    weights = [*each(4, 3), *each(4, 4), *(each(4, count=3) if peepholes else [None] * 3), *each(4), None, None]
    options = table("UnidirectionalSequenceLSTMOptions", fusedActivationFunction=4, timeMajor=time_major, cellClip=clip)
    inputs = [x, *weights, _state(batch, 4), _state(batch, 4), *[None] * 4]
    return _model(([Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [y], options)], [x], [y]))


def rnn():
    x, y = fed(_normal(2, 5, 3)), out(shape=(2, 5, 4))
    inputs = [x, const(_normal(4, 3)), const(_normal(4, 4)), const(_normal(4)), _state(2, 4)]
    options = table("SequenceRNNOptions", fusedActivationFunction=1)
    return _model(([Op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [y], options)], [x], [y]))


MODELS = {
    "running sum": running_sum(), "branches": branches(), "loop": loop(), "rnn": rnn(), "lstm": lstm(),
    "lstm by time with peepholes": lstm(True, True), "coupled lstm with a clip": lstm(False, True, True, 0.3),
}  # fmt: skip
