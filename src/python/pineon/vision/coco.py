"""The classes of COCO, a dataset of the COCO Consortium's (cocodataset.org, CC BY 4.0)."""

from __future__ import annotations

from collections.abc import Sequence

_NAMES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
COCO = tuple(_NAMES.split(","))

# The dataset's own numbers start at 1, and skip ten classes that were planned.
_NUMBERS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def names_for(class_count: int | None) -> dict[int, str] | None:
    """As a model with so many classes numbers them, if any does."""
    numbers: dict[int | None, Sequence[int]] = {
        80: range(80),
        81: range(1, 81),
        90: [n - 1 for n in _NUMBERS],
        91: _NUMBERS,
    }
    return dict(zip(numbers[class_count], COCO, strict=True)) if class_count in numbers else None
