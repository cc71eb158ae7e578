"""The anchors, and the way to decode boxes from them, that MediaPipe's object detectors keep in their metadata."""

from __future__ import annotations

import binascii
from collections.abc import Sequence

import numpy as np

from pineon.errors import ModelError
from pineon.formats.tflite.flatbuffer import Flatbuffer, Table
from pineon.native.types import Array

_SCALES = (6, 7, 8, 9)  # the slots of x, y, width and height
_EXPONENTIAL, _SIGMOID = 10, 11


def detector_fields(raw: memoryview, output_names: Sequence[str]) -> dict[str, str]:
    """`mediapipe.anchors` is base64 of float32 rows: each centre's x and y, a width and a height, as fractions."""
    root = Flatbuffer(bytes(raw)).root()
    anchors, decoding = _float_tables(root.table(1).table(0), 4), root.table(2)
    return {
        "mediapipe.anchors": binascii.b2a_base64(anchors.tobytes(), newline=False).decode(),
        "mediapipe.box_scales": ",".join(str(decoding.scalar(slot, "f")) for slot in _SCALES),
        "mediapipe.log_sizes": str(bool(decoding.scalar(_EXPONENTIAL, "?"))),
        "mediapipe.logits": str(bool(decoding.scalar(_SIGMOID, "?"))),
        "mediapipe.outputs": ",".join(output_names[:2]),
    }


def _float_tables(owner: Table, fields: int) -> Array:
    """The tables in its first slot, a row each. There are tens of thousands, so they are read all at once."""
    data = np.frombuffer(owner.file.data, np.uint8)

    def at(positions: Array, dtype: str) -> Array:
        size = np.dtype(dtype).itemsize
        if positions.min(initial=0) < 0 or positions.max(initial=0) + size > len(data):
            raise ModelError("the anchors in the TFLite file's metadata are damaged")
        return np.asarray(np.ndarray(len(data) - size + 1, dtype, data, strides=(1,))[positions])

    pointers = owner.array(0, "<u4")
    if not len(pointers):
        return np.zeros((0, fields), "<f4")
    tables = pointers.ctypes.data - data.ctypes.data + 4 * np.arange(len(pointers), dtype=np.int64) + pointers
    layouts = (tables - at(tables, "<i4"))[:, None]
    slots = 4 + 2 * np.arange(fields)
    is_listed = slots < at(layouts, "<u2")
    offsets = at(layouts + slots * is_listed, "<u2") * is_listed
    return np.where(offsets > 0, at(tables[:, None] + offsets, "<f4"), 0).astype("<f4")  # a 0 is not stored
