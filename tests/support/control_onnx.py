"""Small ONNX models with control flow. Each takes `x`, of shape (n, 3)."""

import numpy as np
from onnx import helper

from support.onnx_files import model_of, node, value_info

F, I, B = np.float32, np.int64, np.bool_  # noqa: E741
WEIGHTS = np.random.default_rng(0).standard_normal((3, 3), F)
CONSTANTS = {"w": WEIGHTS, "zero": F(0), "large": F(30), "first": I([0]), "most": I(6), "yes": B(True), "at": I(0)}


def body(nodes, inputs, outputs):
    return helper.make_graph(nodes, "body", *([value_info(*each) for each in side] for side in (inputs, outputs)))


def _model(nodes, outputs):
    model = model_of(nodes, constants=CONSTANTS, outputs=outputs)
    model.graph.input.append(value_info("x", F, ("n", 3)))
    return model


def _branch_on(x, y):
    """Its branches give different shapes."""
    longer = body([node("Concat", [x, x], [f"{y}_twice"], axis=0)], [], [(f"{y}_twice", F)])
    mixed = body([node("MatMul", [x, "w"], [f"{y}_mixed"])], [], [(f"{y}_mixed", F)])
    return [
        node("ReduceSum", [x], [f"{y}_sum"], keepdims=0),
        node("Greater", [f"{y}_sum", "zero"], [f"{y}_positive"]),
        node("If", [f"{y}_positive"], [y], then_branch=longer, else_branch=mixed),
    ]


def branches():
    return _model([*_branch_on("x", "chosen"), node("Tanh", ["chosen"], ["y"])], {"y": F})


def growing_loop():
    """What it carries changes shape, it may stop early, and it has an If inside."""
    nodes = [
        *_branch_on("carried", "next"),
        node("ReduceL1", ["next"], ["size"], keepdims=0),
        node("Less", ["size", "large"], ["goes"]),
    ]
    inputs, outputs = [("turn", I, ()), ("going", B, ()), ("carried", F)], [("goes", B), ("next", F), ("size", F, ())]
    loop = node("Loop", ["most", "yes", "x"], ["y", "sizes"], body=body(nodes, inputs, outputs))
    return _model([loop], {"y": F, "sizes": F})


def counted_loop():
    """It has a turn for each row."""
    nodes = [
        node("Gather", ["x", "turn"], ["row"]),
        node("MatMul", ["row", "w"], ["mixed"]),
        node("Identity", ["going"], ["goes"]),
    ]
    inner = body(nodes, [("turn", I, ()), ("going", B, ())], [("goes", B, ()), ("mixed", F, (3,))])
    count = [node("Shape", ["x"], ["shape"]), node("Gather", ["shape", "at"], ["rows"])]
    return _model([*count, node("Loop", ["rows", ""], ["y"], body=inner)], {"y": F})


def scan():
    nodes = [node("MatMul", ["state", "w"], ["mixed"]), node("Add", ["mixed", "row"], ["sum"])]
    nodes += [node("Tanh", ["sum"], ["next"]), node("Neg", ["next"], ["shown"])]
    inner = body(nodes, [("state", F, (3,)), ("row", F, (3,))], [("next", F, (3,)), ("shown", F, (3,))])
    options = {"scan_input_directions": [1], "scan_output_axes": [1], "scan_output_directions": [1]}
    scanning = node("Scan", ["start", "x"], ["last", "y"], body=inner, num_scan_inputs=1, **options)
    return _model([node("Gather", ["w", "at"], ["start"]), scanning], {"last": F, "y": F})


def endless_loop(op="Neg"):
    nodes = [node("Identity", ["going"], ["goes"]), node(op, ["carried"], ["next"])]
    inner = body(nodes, [("turn", I, ()), ("going", B, ()), ("carried", F)], [("goes", B, ()), ("next", F)])
    return _model([node("Loop", ["", "yes", "x"], ["y"], body=inner)], {"y": F})


MODELS = {each.__name__: each() for each in (branches, growing_loop, counted_loop, scan)}
