"""Loads and runs one file. The only outcomes allowed are a result and a `pineon.Error`."""

import math
import warnings

import numpy as np
import pineon

LIMITS = pineon.Limits(nodes=1000, memory=1 << 24, multiply_adds=10**7)
FREE_SIZE = 4


def attempt(data, threads=1):
    """Says how far it got: "refused", "loaded" or "ran"."""
    random = np.random.default_rng(0)
    outcome = "refused"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model = pineon.load(data, threads=threads, limits=LIMITS)
            outcome = "loaded"
            inputs = {}
            for spec in model.inputs:
                shape = [FREE_SIZE if size is None else size for size in spec.shape or ()]
                if math.prod(filter(None, shape)) > LIMITS.memory:
                    return outcome
                inputs[spec.name] = np.resize(random.integers(-3, 7, 97).astype(spec.dtype), shape)
            model.run(inputs)
    except pineon.Error:
        return outcome
    return "ran"
