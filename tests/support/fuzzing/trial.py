"""Loads and runs one file. The only outcomes allowed are a result and a `pineon.Error`."""

import math
import warnings

import numpy as np
import pineon
from pineon.graph.specs import is_fixed

LIMITS = pineon.Limits(nodes=1000, memory=1 << 24, multiply_adds=10**7, turns=100)
FREE_SIZES = (4, 7, 1, 0, 4)


def _run(model, free_size, random):
    inputs = {}
    for spec in model.inputs:
        shape = [free_size if size is None else size for size in spec.shape or ()]
        if math.prod(filter(None, shape)) > LIMITS.memory:
            return False
        inputs[spec.name] = np.resize(random.integers(-3, 7, 97).astype(spec.dtype), shape)
    try:
        model.run(inputs)
    except pineon.Error:
        return False
    return True


def attempt(data, threads=1):
    """Says how far it got: "refused", "loaded" or "ran". A model is called again, at other sizes if it has any."""
    random = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model = pineon.load(data, threads=threads, limits=LIMITS)
        except pineon.Error:
            return "refused"
        sizes = FREE_SIZES[:2] if is_fixed(model.inputs) else FREE_SIZES
        return "ran" if sum(_run(model, size, random) for size in sizes) else "loaded"
