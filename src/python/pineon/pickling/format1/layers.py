"""A layer or a `Preparer` of release 0.1.0, whose pickle holds its private attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.native.quantization import Quantization
from pineon.pickling.format1 import Settings


def _public_class(value: object) -> Any:
    """Which a program's own class may be derived from."""
    return next(each for each in type(value).__mro__ if each.__module__.startswith("pineon."))


def revive_layer(layer: Any, state: dict[str, Any]) -> None:
    """`state` was the layer's `vars()`, with weights as (O, kh, kw, C/G). What is left of it is the program's own."""
    public = _public_class(layer)
    weights, epilogue, output_axis = state.pop("_weights"), state.pop("_epilogue"), 0
    same = ("bias", "threads", "stride", "padding", "dilation", "layout", "output_padding", "output_size")
    arguments = {name: state.pop(f"_{name}") for name in same if f"_{name}" in state}
    arguments["activation"] = (epilogue.low, epilogue.high) if epilogue.function == "none" else epilogue.function
    if "_sizes" in state:
        arguments["groups"] = state.pop("_sizes").groups
    if public.__name__ == "Linear":
        weights = weights[:, 0, 0]
    else:
        arguments["weight_layout"], output_axis = "NHWC", 3 if public.__name__ == "DepthwiseConv2d" else 0
    if quantizations := state.pop("_quantizations"):
        x, w, y = quantizations
        w = Quantization(np.resize(w.scale, len(weights)), np.resize(w.zero_point, len(weights)), output_axis)
        arguments |= {"input_quantization": x, "weight_quantization": w, "output_quantization": y}
    public.__init__(layer, weights.swapaxes(0, output_axis), **arguments)
    for name in ("_dtypes", "_output_axis", "_weight_layout", "_given_shape"):
        state.pop(name, None)
    vars(layer).update(state)


# By the level of black, and the weight of V in red.
_MATRICES = {
    (16, 102): ("bt601", False),
    (0, 90): ("bt601", True),
    (16, 115): ("bt709", False),
    (0, 101): ("bt709", True),
}


def revive_preparer(preparer: Any, slots: dict[str, Any]) -> None:
    settings: Settings = slots["_settings"]
    encoding, axis = settings.encoding, settings.layout.index("C")
    _, *size = (side for n, side in enumerate(settings.tensor[0]) if n != axis)
    swapped = (settings.channels == (2, 1, 0)) != settings.format.startswith("BGR")
    matrix, full_range = _MATRICES[settings.matrix[0], settings.matrix[2]] if settings.matrix else ("bt601", False)
    steps = Quantization(encoding.scale, [*map(int, encoding.zero_point)], axis)
    _public_class(preparer).__init__(
        preparer, size, format=settings.format, to="GRAY" if len(encoding.mean) == 1 else "BGR" if swapped else "RGB",
        width=settings.width, matrix=matrix, full_range=full_range, roi=slots["_roi"], rotate=settings.rotate,
        mirror=settings.mirror, fit=settings.fit, fill=encoding.fill or None, mean=encoding.mean, std=encoding.std,
        dtype=encoding.dtype, quantization=None if encoding.dtype.kind == "f" else steps, layout=settings.layout,
        threads=slots["_threads"],
    )  # fmt: skip
