"""What each release pickled gives its old answer, and pickles again."""

import numpy as np
import pytest
from support import corpus
from support.stored import check

pytestmark = pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
RELEASED = corpus.FOLDER.parent / "released"
NAMES = ["conv2d", "linear_int8", "onnx_free_sizes", "onnx_if", "preparer", "tflite_float", "tflite_int8"]
SAMPLES = [*(f"1baa1b9/{name}" for name in NAMES), *(f"b135177/{name}" for name in [*NAMES, "onnx_outputs_seed"])]


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_published_samples(sample):
    if not RELEASED.is_dir():
        pytest.skip(f"there is no {RELEASED}")
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        pytest.skip("these samples hold NumPy 2's arrays")
    check(RELEASED / f"{sample}.pickle")
