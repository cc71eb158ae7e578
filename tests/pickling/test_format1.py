"""What release 0.1.0 pickled gives its old answer, and pickles again."""

import copyreg
import pickle
from pathlib import Path

import numpy as np
import pineon
import pytest
from support.stored import check

pytestmark = pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
OURS = Path(__file__).with_name("format1")


def opened(name):
    return pickle.loads((OURS / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("path", sorted(OURS.glob("*.pickle")), ids=lambda path: path.stem)
def test_our_samples(path):
    check(path)


def test_a_model_keeps_all_that_it_said_of_itself():
    for again in (lambda model: model, lambda model: pickle.loads(pickle.dumps(model))):
        free, signed, quantised = (again(opened(name)) for name in ("free_size", "signatures", "quantised"))
        assert (free.threads, free.format, free.metadata["names"]) == (3, "onnx", "{0: 'cat'}")
        assert free.inputs == [
            pineon.TensorSpec("x", (1, 2, 4, None), np.dtype("f4"), None, (None, None, None, "width"))
        ]
        assert free(np.ones((1, 2, 4, 9), np.float32)).shape == (1, 3, 4, 9)
        signature = signed.signatures["serving_default"]
        assert (signature.inputs, signature.outputs) == ({"vector": "t0"}, {"unit": "t1"})
        assert quantised.outputs[0].quantization == pineon.Quantization(0.05, -4)


class Named(pineon.Linear):
    def __init__(self, name):
        super().__init__(np.eye(2, dtype=np.float32))
        self.name = name


def test_a_programs_subclass_keeps_its_class_and_attributes():
    class AsReleased:
        def __reduce__(self):
            from pineon.native.convolution import Epilogue

            epilogue = Epilogue("none", 0.0, np.inf, "none", None, 1.0, 0.0)
            state = {"_weights": np.float32([[[[1, 2]]]]), "_epilogue": epilogue, "_output_axis": 0, "name": "old"}
            state |= dict.fromkeys(("_bias", "_threads", "_quantizations"))
            return copyreg._reconstructor, (Named, object, None), state

    def reopened(value):
        rebuild, arguments, state = value.__reduce__()
        layer = rebuild(*arguments)
        layer.__setstate__(state)
        return layer

    for value, name, answer in [(AsReleased(), "old", [11]), (Named("new"), "new", [3, 4])]:
        layer = reopened(reopened(value))
        assert (type(layer), vars(layer), layer(np.float32([3, 4])).tolist()) == (Named, {"name": name}, answer)
