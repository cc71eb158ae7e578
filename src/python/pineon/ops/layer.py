"""What the layer classes share: their own copy of the weights, and a plan for each recent input shape."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon import pickling
from pineon.errors import ArgumentError
from pineon.machine import thread_count
from pineon.native.base import Operator, Packings, with_packings
from pineon.native.checks import as_array, check_apart
from pineon.native.layers import Requantization, conv2d
from pineon.native.types import EIGHT_BIT, FLOAT32, Array, TensorType
from pineon.ops.activation import epilogue_of
from pineon.ops.recent import recent
from pineon.ops.routine import Routine
from pineon.shapes.convolutions import check_bias

if TYPE_CHECKING:
    from pineon.native.quantization import Quantization

    Quantizations = tuple[Quantization | None, Quantization | None, Quantization | None]

_PLANS_KEPT = 8
_QUANTIZATION_OPTIONS = ("input_quantization", "weight_quantization", "output_quantization")


class Layer(ABC):
    """An operator with its weights. It may be shared between threads, and pickled."""

    # With these in slots, `vars()` holds only what a program has added, which a pickle keeps too.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_bias",
        "_dtypes",
        "_epilogue",
        "_maker",
        "_output_axis",
        "_quantizations",
        "_routines",
        "_threads",
        "_weights",
    )  # fmt: skip
    _op: str
    _kind: str

    def __init__(self, activation: object, quantizations: Quantizations, threads: int | None) -> None:
        missing = [name for name, q in zip(_QUANTIZATION_OPTIONS, quantizations, strict=True) if q is None]
        if 0 < len(missing) < len(quantizations):
            raise ArgumentError(f"{self._op}: a quantised layer also needs {' and '.join(missing)}")
        self._quantizations = None if missing else quantizations
        self._epilogue = epilogue_of(self._op, activation)
        self._dtypes = EIGHT_BIT if self._quantizations else (FLOAT32,)
        self._threads = None if threads is None else thread_count(self._op, threads)
        self._routines: dict[object, Routine] = {}
        self._maker = with_packings(Packings())

    def _keep(self, weights: Array, given: Array, bias: object, output_axis: int) -> None:
        """Takes `(O, kh, kw, C/G)` weights. `output_axis` is where the weights as `given` have their outputs."""
        self._weights = weights.copy() if np.may_share_memory(weights, given) else np.ascontiguousarray(weights)
        self._output_axis = output_axis
        self._bias = None
        if bias is not None:
            dtype = np.dtype(np.int32) if self._quantizations else FLOAT32
            self._bias = as_array(self._op, "bias", bias, [dtype]).copy()
            check_bias(self._op, self._bias.shape, len(weights))
        if self._quantizations:  # a mistake shows now, and not at the first call
            zeros = [np.max(getattr(q, "zero_point", 0)) for q in self._quantizations[::2]]
            self._requantized(self._quantizations, np.dtype(np.uint8 if max(zeros) > 127 else np.int8))

    def _requantized(
        self, quantizations: Quantizations, dtype: np.dtype[Any]
    ) -> tuple[Array, Array | None, Array, Requantization]:
        from pineon.native.requantization import layer_requantization

        return layer_requantization(
            self._op,
            *quantizations,
            dtype=dtype,
            weights=self._weights,
            weight_axis=self._output_axis,
            low=self._epilogue.low,
            high=self._epilogue.high,
            bias=self._bias,
            sums=self._epilogue.function != "none",
        )

    def _convolve(self, x: TensorType, y: TensorType, **geometry: Any) -> list[Operator]:
        """The native operators from NHWC `x` to `y`; `geometry` is for `native.layers.conv2d`."""
        if self._quantizations is None:
            return [conv2d(x, y, self._weights, self._bias, finish=self._epilogue, maker=self._maker, **geometry)]
        weights, bias, scales, finish = self._requantized(self._quantizations, x.dtype)
        if self._epilogue.function == "none":
            return [conv2d(x, y, weights, bias, finish=finish, maker=self._maker, **geometry)]
        from pineon.native.requantization import activate_sums

        sums, (input_q, _, output_q) = TensorType(y.shape, np.dtype(np.int32)), self._quantizations
        activation = activate_sums(sums, y.dtype, self._epilogue.function, input_q, scales, output_q)
        return [conv2d(x, sums, weights, bias, finish=finish, maker=self._maker, **geometry), *activation]

    @abstractmethod
    def _plan(self, x: TensorType, threads: int) -> Routine: ...

    def __call__(self, x: Array, *, out: Array | None = None, threads: int | None = None) -> Array:
        if type(x) is not np.ndarray:
            x = as_array(self._op, "x", x, self._dtypes)
        key = x.shape, x.dtype, self._threads if threads is None else thread_count(self._op, threads)
        routine = self._routines.get(key)
        if routine is None:
            x = as_array(self._op, "x", x, self._dtypes)
            routine = self._plan(TensorType.of(x), thread_count(self._op, key[2]))
            # Replaced whole, so that threads need no lock, which a fork could leave held. The oldest plan goes only
            # now that the new one holds the packed weights.
            self._routines = dict([*self._routines.items(), (key, routine)][-_PLANS_KEPT:])
        return routine.run((x,), out)

    @abstractmethod
    def _arguments(self) -> tuple[dict[str, Any], int]:
        """The constructor's arguments that the subclass knows, with `w`, and the axis of the outputs in that."""

    def __reduce__(self) -> tuple[Any, ...]:
        from pineon.native.quantization import Quantization

        (arguments, axis), epilogue, outputs = self._arguments(), self._epilogue, len(self._weights)
        activation = (epilogue.low, epilogue.high) if epilogue.function == "none" else epilogue.function
        arguments |= {"bias": self._bias, "activation": activation, "threads": self._threads}
        if self._quantizations:
            x, w, y = self._quantizations
            assert w is not None
            w = Quantization(np.resize(w.scale, outputs), np.resize(w.zero_point, outputs), axis)
            arguments |= dict(zip(_QUANTIZATION_OPTIONS, (x, w, y), strict=True))
        return *pickling.reduced(self._kind, arguments, type(self)), vars(self) or None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if hasattr(self, "_weights"):
            vars(self).update(state)
        else:
            from pineon.pickling.format1.layers import revive_layer

            revive_layer(self, state)


def call_once(
    kind: Callable[..., Layer], x: Array, w: Array, bias: Array | None, out: Array | None, **options: Any
) -> Array:
    """An operator's function form, where the weights count as inputs that `out` must not overlap."""
    layer = recent(lambda: kind(w, bias, **options), kind.__name__, w, bias, [*options.values()])
    if isinstance(out, np.ndarray):
        check_apart(layer._op, out, [each for each in (w, bias) if isinstance(each, np.ndarray)])
    return layer(x, out=out, threads=thread_count(layer._op, options["threads"]))
