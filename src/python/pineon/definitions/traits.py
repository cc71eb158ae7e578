"""What a definition declares of its operator. The compiler asks these, and keeps no lists of operators."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Literal

from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.definitions.absorbing import Activation, Affine, Constants
    from pineon.definitions.tensor import Tensor
    from pineon.graph.nodes import Node

ALL = range(1 << 31)  # of a node's inputs

# What one element of the output reads of the first input.
Reads = Literal[
    "element",  # that at its own position, and of each other input too, since all of them broadcast
    "quantized element",  # the same, with a scale and a zero point that may vary along `axis`
    "channel's element",  # the same, with parameters for each channel
    "row",  # the last axis, as a matrix product does
    "axis",  # all along the attribute `axis`
    "trailing axes",  # all from `axis` on
    "listed axes",  # those that the second input lists, which it takes away or leaves with one entry
    "window",  # of an image or a signal, with ONNX's strides, dilations and padding
    "anything",
]
# Which of the first input's values make up the output.
Keeps = Literal[
    "all",  # each once, wherever it goes
    "copies",  # each, and some more than once
    "some",  # chosen by their positions
    "extremes",  # chosen by comparing them
    "range",  # none, but the output stays between the least and the greatest
    "nothing",
]


class Traits(NamedTuple):
    """Every default claims nothing, so an operator that declares none is right, and only left out of the passes."""

    # What `load` can report before any size is known.
    choices: Mapping[str, Collection[object]] = {}  # the supported values of some attributes
    lacks: Callable[[Node, Constants], str] | None = None  # says what else is unsupported in a node, or gives ""
    may_skip_inputs: bool = False  # even among any number of them
    takes_doubles: bool = True
    changes_dtype: bool = False  # its first output need not have its first input's

    # Tracing.
    inline: bool = False  # it is made of `apply`, `reshape`, `slice` and `concat` alone, which take the node's place
    on_sizes: Callable[..., Tensor | None] | None = None  # its result for free sizes, from `size_arithmetic.py`

    # How it slides, and in which layouts. An operator with the attribute `layout` gets its channels last.
    reads: Reads = "anything"
    commutes: bool = False  # its first two inputs may change places
    either_layout: bool = False  # it is as quick in NCHW, so no Transpose is added for its sake
    filters: Literal["plain", "transposed", ""] = ""  # its second input is a convolution's, in the node's layout
    extends: Mapping[int, int] = {}  # for an output, the input that it lengthens along axis 2: a key-value cache
    overwrites: int | None = None  # the input whose place its output may take, if that is a cache with room to spare

    # What becomes of values, and whether float16 can hold them.
    keeps: Keeps = "nothing"
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of its output, whatever the input
    half: Collection[int] = ()  # the inputs that `precision="fp16"` may narrow. Weights stay float32
    # Inputs that are k times larger make the output `k ** growth` times larger. A norm or a logarithm resets that.
    growth: float | Literal["sum", "exponential", "reset"] = 1.0

    # What it can absorb. A layer takes an input, weights, a bias and a residual, and an `epilogue`. Its weights are
    # float32, or narrow with their scales as a fifth input; or else it only spells a layer, until it is traced.
    layer: Literal["float", "narrow", "spelled", ""] = ""
    arithmetic: bool = False  # it combines two inputs, and takes a `clamp`
    pads_with: Callable[[Node], int] | None = None  # the input value that its padding stands for

    # How a layer can absorb it.
    affine: Callable[[Node, Constants, tuple[int, ...]], Affine | None] | None = None  # given its output's shape too
    activation: Callable[[Node, Constants], Activation | None] | None = None
