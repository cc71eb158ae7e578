"""Matches a list of names to a model's classes."""

from __future__ import annotations

from collections.abc import Callable

Labels = dict[int, str]

_IMAGENET = 1000
IMAGENET_CLASSES = (_IMAGENET, _IMAGENET + 1)  # TensorFlow's models add a background
_PLACEHOLDERS = ("", "bg", "dummy", "n/a", "unlabeled", "unlabelled", "void")


def is_placeholder(name: str) -> bool:
    word = name.strip("_?-<> ").lower()
    return word in _PLACEHOLDERS or word.startswith("background")


def fits(labels: Labels, classes: int) -> bool:
    """Whether the list is as long as that, or has a background more."""
    has_background = 0 in labels and is_placeholder(labels[0])
    return bool(labels) and classes in (len(labels), max(labels) + 1, len(labels) - has_background)


def aligned(labels: Labels, classes: int | None, note: Callable[[str], None], post_processed: bool = False) -> Labels:
    """Shifts the list by one where there is evidence for that, and notes any shift, and any count that differs.

    `classes` is None where the model does not tell. TFLite's detection post-process never counts a background.
    """
    if not labels:
        return labels
    first, places = min(labels), max(labels) + 1
    has_background = first == 0 and is_placeholder(labels[0])
    counts = f"there are {len(labels)} labels" + f" for the model's {classes} classes" * (classes is not None)
    if (has_background or first == 1) and (post_processed or places - 1 == classes):
        why = f"the first, {labels[0]!r}, is a background" if has_background else "they are numbered from 1"
        note(f"{counts}; {why}, so label 1 names class 0, and so on")
        return {n - 1: name for n, name in labels.items() if n}
    if (first, places, classes) == (0, _IMAGENET, _IMAGENET + 1) and not has_background:
        note(f"{counts}; class 0 is taken as the background, so label 0 names class 1, and so on")
        return {0: "background"} | {n + 1: name for n, name in labels.items()}
    if classes is not None and (len(labels), places) != (classes, classes):
        note(f"{counts}; they are not shifted, so check that this is the model's list")
    return labels
