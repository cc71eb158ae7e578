"""Loads and runs one file. The only outcomes allowed are a result and a `pineon.Error`."""

import contextlib
import math
import pickle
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
        least = 0 if model.format == "gguf" else -3  # or no call would get past its first token
        inputs[spec.name] = np.resize(random.integers(least, 7, 97).astype(spec.dtype), shape)
    try:
        model.run(inputs)
    except pineon.Error:
        return False
    return True


def _use_the_rest(model, random):
    """What makes a model from a cache read its graph and its weights again."""
    _run(model, 9, random)
    for use in (repr, pickle.dumps, pineon.Model.memory, pineon.Model.layers, pineon.Model.output_types):
        with contextlib.suppress(pineon.Error):
            use(model)


def attempt(data, threads=1, cache=False, uses_all=False):
    """Says how far it got: "refused", "loaded" or "ran". A model is called again, at other sizes if it has any."""
    random = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model = pineon.load(data, threads=threads, limits=LIMITS, cache=cache)
        except pineon.Error:
            return "refused"
        sizes = FREE_SIZES[:2] if is_fixed(model.inputs) else FREE_SIZES
        outcome = "ran" if sum(_run(model, size, random) for size in sizes) else "loaded"
        if uses_all:
            _use_the_rest(model, random)
        return outcome if model.cached or not uses_all else "refused"
