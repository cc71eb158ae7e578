"""Traits are words, which no type checker sees, and claims, which the passes trust."""

import typing

import numpy as np
import pytest
from pineon.definitions import registry, traits
from support.graphs import run_node

WORDS = {
    "reads": typing.get_args(traits.Reads),
    "keeps": typing.get_args(traits.Keeps),
    "filters": ("plain", "transposed", ""),
    "layer": ("float", "narrow", "spelled", ""),
}
BOUNDED = [op for op in registry.names() if np.isfinite(registry.traits_of(op).bounds).any()]


def test_every_trait_is_spelled_rightly():
    for op in registry.names():
        own = registry.traits_of(op)
        assert all(getattr(own, name) in words for name, words in WORDS.items()), op
        assert isinstance(own.growth, float) or own.growth in ("sum", "exponential", "reset"), op


def test_what_absorbs_has_the_attribute_for_it():
    for op in registry.names():
        definition = registry.require(op)
        assert ("epilogue" in definition.attributes) == (definition.traits.layer in ("float", "narrow")), op
        assert ("clamp" in definition.attributes) == definition.traits.arithmetic, op


@pytest.mark.parametrize("op", BOUNDED)
def test_results_stay_within_the_declared_bounds(op):
    definition, x = registry.require(op), np.float32([-1e30, -30, -1, 0, 0.5, 2, 30, 1e30])
    y = run_node(op, *[x] * definition.required_inputs)
    low, high = np.float32(definition.traits.bounds)
    assert low <= y.min()
    assert y.max() <= high
