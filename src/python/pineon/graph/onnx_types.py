"""ONNX's numbers for the dtypes that a graph may have."""

import numpy as np

DTYPES = {
    code: np.dtype(name)
    for code, name in {
        1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8", 12: "u4", 13: "u8",
    }.items()
}  # fmt: skip
