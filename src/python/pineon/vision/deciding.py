"""The one question that is asked of a model, at load: which family is it of?"""

from __future__ import annotations

import importlib
from pkgutil import iter_modules

import numpy as np

from pineon.errors import ArgumentError
from pineon.vision import families
from pineon.vision.decoder import Decoder, Feeding
from pineon.vision.errors import AmbiguousTaskError, UnknownTaskError
from pineon.vision.families import classifiers, embeddings
from pineon.vision.names import OBJECT_TASKS
from pineon.vision.outline import Outline

_MODULES = [importlib.import_module(f"{families.__name__}.{each.name}") for each in iter_modules(families.__path__)]
FAMILIES = [module.match for module in _MODULES if hasattr(module, "match")]  # the others hold what they share
_RAW = Decoder("raw outputs", "raw", None)


def decoder_for(outline: Outline) -> Decoder:
    decoder = _RAW if outline.task == "raw" else _only(_matches(outline), outline)
    if outline.output_range and decoder.task in (*OBJECT_TASKS, "depth", "embedding"):
        raise ArgumentError(f"output_range is for pictures, mattes and classes, and the model gives {decoder.task}")
    if outline.task != "auto" and decoder.feeding == Feeding():
        # To read a model in another way does not change how it is fed.
        own = _matches(outline._replace(task="auto"))
        if len(own) == 1:
            return decoder._replace(family=own[0].family, feeding=own[0].feeding, is_stated=own[0].is_stated)
    return decoder


def decoder_for_arrays(outline: Outline) -> Decoder:
    """Where the input is no picture, the outputs can only be classes or an embedding."""
    decoder = classifiers.match(outline) if outline.task in ("auto", "classes") else None
    decoder = decoder or embeddings.match(outline)
    if decoder and not decoder.doubt:
        return decoder
    if outline.task in ("auto", "raw"):
        return _RAW
    raise UnknownTaskError(f"{outline.described()} for an array, which cannot be read with task={outline.task!r}")


def _matches(outline: Outline) -> list[Decoder]:
    """Every family is asked, so their order means nothing. What metadata states comes first, and a doubt last."""
    with np.errstate(all="ignore"):  # a model may give NaN
        found = [decoder for match in FAMILIES if (decoder := match(outline))]
    if outline.task == "boxes":  # which every kind of object has
        found = [each._replace(task="boxes") if each.task in OBJECT_TASKS else each for each in found]
    found = [each for each in found if outline.task in ("auto", each.task)]
    sure = [each for each in found if not each.doubt]
    return [each for each in sure if each.is_stated] or sure or found


def _only(found: list[Decoder], outline: Outline) -> Decoder:
    seen = outline.described()
    if not found and outline.task != "auto":
        raise UnknownTaskError(f"{seen}, which cannot be read with task={outline.task!r}")
    if not found:
        raise UnknownTaskError(f"{seen}, like no family of models that pineon knows; give a task, or task='raw'")
    if found[0].doubt:
        raise AmbiguousTaskError(f"{seen}: {'; or '.join(each.doubt for each in found)}")
    if len(found) > 1:
        families = " and ".join(f"{each.family} ({each.task})" for each in found)
        raise AmbiguousTaskError(f"{seen}, which fits {families}; give one of those tasks, or task='raw'")
    return found[0]
