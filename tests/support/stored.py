"""Checks a stored pickle against the answer that is stored beside it."""

import pickle

import numpy as np
import pineon


def check(path):
    value = pickle.loads(path.read_bytes())
    with np.load(path.with_suffix(".npz")) as stored:
        wanted, arguments = stored["answer"], [stored[f"arr_{n}"] for n in range(len(stored) - 1)]
    # The answers are the scalar build's. NEON may round a step or a grey level the other way.
    tolerance = 1 if wanted.dtype.kind != "f" else 1e-4 * np.abs(wanted).max()
    if isinstance(value, pineon.image.Preparer) or getattr(value, "precision", "") == "fp16":
        tolerance = max(tolerance, np.abs(wanted).max() / 128)
    if pineon.cpu_info().isa == "scalar":
        tolerance = 0 if wanted.dtype.kind != "f" else 1e-6 * np.abs(wanted).max()
    for _ in range(3):
        assert type(value) in [*(getattr(pineon, name) for name in pineon.__all__), pineon.image.Preparer]
        answer = value(*arguments)
        answer = answer[0] if isinstance(answer, tuple) else answer
        assert (answer.shape, answer.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(answer.astype(float), wanted, rtol=0, atol=tolerance)
        value = pickle.loads(pickle.dumps(value))
