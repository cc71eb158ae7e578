"""Sequences inside a model, against ONNX Runtime and PyTorch."""

import io
import warnings

import numpy as np
import pineon
import pytest
from support import references

pytest.importorskip("onnx")
from onnx import TensorProto, helper
from support.onnx_files import model_of, node, value_info

pytestmark = pytest.mark.host
F, I, B = np.float32, np.int64, np.bool_  # noqa: E741
CONSTANTS = {"zero": I(0), "one": I(1), "two": I(2), "last": I(-1), "yes": B(True), "zeros": I([0]), "ones": I([1])}


def sequence(name):
    return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)


def serialized(nodes, outputs):
    """It takes `x`, of shape (2, n, 3), and an integer `at`."""
    model = model_of(nodes, constants=CONSTANTS, outputs=outputs)
    model.graph.input.extend([value_info("x", F, (2, "n", 3)), value_info("at", I, ())])
    return model.SerializeToString()


def check(nodes, outputs, positions=(0, 1, -1)):
    data = serialized(nodes, outputs)
    model = pineon.load(data)
    for length in (4, 7, 5):
        for at in positions:
            inputs = [np.random.default_rng(length).standard_normal((2, length, 3), F), np.array(at, I)]
            for ours, theirs in zip(model(*inputs), references.onnxruntime(data, inputs), strict=True):
                assert (ours.shape, ours.dtype, ours.tolist()) == (theirs.shape, theirs.dtype, theirs.tolist())


READERS = [node("SequenceAt", ["s", "at"], ["y"]), node("SequenceLength", ["s"], ["count"])]


@pytest.mark.parametrize(("split", "keepdims"), [([], 0), ([], 1), (["two"], 1)])
def test_pieces(split, keepdims):
    check([node("SplitToSequence", ["x", *split], ["s"], axis=-2, keepdims=keepdims), *READERS], {"y": F, "count": I})


def test_a_list():
    nodes = [
        node("Concat", ["x", "x"], ["twice"], axis=1),
        node("Neg", ["x"], ["negated"]),
        node("SequenceConstruct", ["x", "twice", "x"], ["three"]),
        node("SequenceErase", ["three"], ["both"]),
        node("SequenceInsert", ["both", "negated", "last"], ["s"]),
        node("SequenceAt", ["s", "one"], ["second"]),
        node("ConcatFromSequence", ["s"], ["joined"], axis=1),
    ]
    check([*nodes, *READERS], {"y": F, "count": I, "second": F, "joined": F})


def appending(*making):
    """A loop of `at` + 1 turns, each of which appends its `item` to `s`."""
    nodes = [*making, node("SequenceInsert", ["before", "item"], ["after"]), node("Identity", ["going"], ["goes"])]
    inputs = [value_info("turn", I, ()), value_info("going", B, ()), sequence("before")]
    body = helper.make_graph(nodes, "body", inputs, [value_info("goes", B, ()), sequence("after")])
    start = [node("SequenceEmpty", [], ["nothing"]), node("Add", ["at", "one"], ["turns"])]
    return [*start, node("Loop", ["turns", "yes", "nothing"], ["s"], body=body)]


def test_a_loop_that_appends_tensors_of_several_lengths():
    ends, item = node("Unsqueeze", ["turn", "zeros"], ["end"]), node("Slice", ["x", "zeros", "end", "ones"], ["item"])
    nodes = [*appending(ends, item), node("ConcatFromSequence", ["s"], ["joined"], axis=1), *READERS]
    check(nodes, {"joined": F, "y": F, "count": I}, positions=(1, 3))


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (-1, 0), (0, 1), (2, 1), (-1, 1)])
def test_a_loops_tensors_joined_along_any_axis(axis, new_axis):
    making = node("Cast", ["turn"], ["real"], to=TensorProto.FLOAT), node("Add", ["x", "real"], ["item"])
    joining = node("ConcatFromSequence", ["s"], ["joined"], axis=axis, new_axis=new_axis)
    check([*appending(*making), joining, *READERS], {"joined": F, "y": F}, positions=(0, 2))


def test_a_branch_that_gives_a_sequence():
    branches = {
        f"{side}_branch": helper.make_graph([node("SequenceConstruct", parts, [side])], side, [], [sequence(side)])
        for side, parts in (("then", ["x", "negated"]), ("else", ["negated"]))
    }
    nodes = [node("Neg", ["x"], ["negated"]), node("Greater", ["at", "zero"], ["is_late"])]
    check([*nodes, node("If", ["is_late"], ["s"], **branches), *READERS], {"y": F, "count": I})


def test_what_is_wrong_or_missing_is_named():
    listing = node("SequenceConstruct", ["x"], ["s"])
    with pytest.raises(pineon.UnsupportedError, match="takes a sequence for a tensor"):
        pineon.load(serialized([listing, node("Neg", ["s"], ["y"])], {"y": F}))
    with pytest.raises(pineon.ModelError, match="position 2 is outside a sequence of 1"):
        pineon.load(serialized([listing, node("SequenceAt", ["s", "two"], ["y"])], {"y": F}))
    with pytest.raises(pineon.ArgumentError, match=r"\b3\b"):
        pineon.load(serialized([listing, *READERS], {"y": F}))(np.zeros((2, 4, 3), F), np.array(3))


@pytest.mark.parametrize("axis", [0, 1])
def test_repeat_interleave_by_computed_counts(axis):
    torch = pytest.importorskip("torch")

    class Regulator(torch.nn.Module):
        def forward(self, x, durations):
            return torch.repeat_interleave(x, durations.round().long(), dim=axis)

    def inputs(durations):
        return torch.randn(*[2] * axis, len(durations), 3), torch.tensor(durations)

    file, names = io.BytesIO(), {"x": {axis: "n"}, "durations": {0: "n"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Regulator(), inputs([1.0, 2]), file, dynamo=False, input_names=[*names], dynamic_axes=names)
    model = pineon.load(file.getvalue())
    for durations in ([1.2, 2.8, 0.9], [4.0, 0.1, 1, 2, 3], [2.0] * 70):
        x, counts = inputs(durations)
        np.testing.assert_array_equal(model(x.numpy(), counts.numpy()), Regulator()(x, counts).numpy())
