"""The usual call: the same shapes as last time, in plain arrays. A small layer takes less time than the full checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pineon.graph.planner import Segment
from pineon.native.base import Array, RunFault, TensorType


class Shortcut:
    """For a segment that is the whole model, and whose outputs' sizes are known."""

    def __init__(self, segment: Segment, inputs: Sequence[TensorType]) -> None:
        self.segment = segment
        self._run = segment.lowered.plan.run
        self._inputs = [(name, *type) for name, type in zip(segment.inputs, inputs, strict=True)]
        self._outputs = [(name, *type) for name, type in zip(segment.results, segment.lowered.outputs, strict=True)]

    def run(self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None) -> dict[str, Array] | None:
        """None if anything is unusual, and then nothing has been written."""
        if type(inputs) is not dict or len(inputs) != len(self._inputs):
            return None
        arrays = []
        for name, shape, dtype in self._inputs:
            array = inputs.get(name)
            if type(array) is not np.ndarray or array.shape != shape or array.dtype != dtype:
                return None
            arrays.append(array)
        results = {}
        if out is None:
            for name, shape, dtype in self._outputs:
                results[name] = array = np.empty(shape, dtype)
                arrays.append(array)
        elif type(out) is dict and len(out) == len(self._outputs):
            for name, shape, dtype in self._outputs:
                array = out.get(name)
                if type(array) is not np.ndarray or array.shape != shape or array.dtype != dtype:
                    return None
                for other in arrays:
                    owners = array.base is None and other.base is None
                    if array is other or (not owners and np.may_share_memory(array, other)):
                        return None
                results[name] = array
                arrays.append(array)
        else:
            return None
        try:
            self._run(*arrays)
        except ValueError:  # an array is strided, unaligned or read-only
            return None
        except RunFault as fault:
            raise self.segment.blamed(fault) from None
        return results
