"""YOLOs whose one table no metadata explains: YOLOv5, v6 and v7, and any that a converter has stripped."""

from __future__ import annotations

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Decoder, in_doubt
from pineon.vision.families import ultralytics, yolox
from pineon.vision.families.arithmetic import add_up_to_one, are_fractions, are_pixels, are_whole
from pineon.vision.families.grids import Strides, cell_count
from pineon.vision.families.yolo_tables import KEPT_WIDTH, YOLO_FEEDING, Prototypes, Table, table_number
from pineon.vision.labels import fits
from pineon.vision.names import OBJECT_TASKS
from pineon.vision.outline import Outline

_FAMILY = "a YOLO"
_STRIDES: tuple[Strides, ...] = ((8, 16, 32), (8, 16, 32, 64), (16, 32), (4, 8, 16, 32), (8, 16, 32, 64, 128))
_PICKING = ("TopK", "NonMaxSuppression")
_MOST_ANCHORS = 4  # in a cell
_FEWEST_CANDIDATES = 100  # in a table that no grid explains
_FAINT = 0.1  # most candidates hold nothing, so the median of a class's scores is below this


def match(outline: Outline) -> Decoder | None:
    number = table_number(outline)
    if number is None or outline.task not in ("auto", *OBJECT_TASKS) or ultralytics.is_stated(outline):
        return None
    output, (_, height, width) = outline.outputs[number], outline.shapes[number]
    if output.ending.parts == ("Softmax",) or (height, width) == outline.size or yolox.strides_of_offsets(outline):
        return None
    if output.follows(*_PICKING):
        return _read_as(outline, number, by_column=False)
    # The candidates lie along the axis that a grid explains, or else along the longer.
    ways = [by_column for by_column in (False, True) if _grids(outline.size, width if by_column else height)]
    ways = ways or [height < width]
    return next(filter(None, (_read_as(outline, number, by_column) for by_column in ways)), None)


def _read_as(outline: Outline, number: int, by_column: bool) -> Decoder | None:
    output = outline.outputs[number]
    count, width = output.shape[:0:-1] if by_column else output.shape[1:]
    grid, has_picked = _grids(outline.size, count), output.follows(*_PICKING)
    if not (grid or has_picked or count >= _FEWEST_CANDIDATES) or width < 5:
        return None
    prototypes = Prototypes.of(outline)
    task = "instances" if prototypes and outline.task in ("auto", "boxes") else outline.task
    table = Table(task, number, by_column, "classes", 0, prototypes=prototypes)
    rows = table.rows(outline.probe())
    if not (has_picked or _are_boxes(rows, is_grid=bool(grid))):
        return None
    has_pixels = are_pixels(rows[:, :4]) or (not rows[:, :4].any() and outline.format == "onnx")
    table = table._replace(has_fractions=not has_pixels)
    if not by_column and (has_picked or not grid) and _are_picked(rows, has_picked, task):
        return _picked(outline, table, rows)
    if not (by_column or grid or has_pixels):
        return _detr(outline, table, rows)
    strides, anchors = grid or ((32,), 0)
    table = table._replace(scores="objectness") if _has_objectness(outline, table, rows, anchors) else table
    decoder = _candidates(outline, table, rows)
    # Of those with one anchor in a cell, only a YOLOX that places its own boxes has sizes that are exponentials.
    if decoder and anchors == 1 and not by_column and output.follows("Exp"):
        return decoder._replace(family="YOLOX", feeding=yolox.feeding(outline, strides))
    return decoder and decoder._replace(feeding=YOLO_FEEDING._replace(step=strides[-1]))


def _grids(size: Pair, count: int) -> tuple[Strides, int] | None:
    """The strides, and the anchors in each cell, that make so many candidates."""
    ways = ((strides, anchors) for strides in _STRIDES for anchors in range(1, _MOST_ANCHORS + 1))
    return next((way for way in ways if way[1] * cell_count(size, way[0]) == count), None)


def _are_boxes(rows: Array, is_grid: bool) -> bool:
    """Sizes are seldom negative. Without a grid, boxes must also reach into the picture and be mostly empty."""
    is_a_softmax = add_up_to_one(rows) or add_up_to_one(rows, axis=0)
    if is_a_softmax or (rows[:, 2:4] < 0).mean() > 0.1 or not are_fractions(rows[:, 4]):
        return False
    return is_grid or bool(rows[:, :4].max() >= 0.25 and np.median(rows[:, 4]) < 3 * _FAINT)


def _are_picked(rows: Array, has_picked: bool, task: str) -> bool:
    """Whether the rows are objects that the model has chosen, as a box, a score and a class."""
    if rows.shape[1] < KEPT_WIDTH or not are_whole(rows[:, 5]):
        return False
    is_sorted = bool((np.diff(rows[:, 4]) <= 0).all())
    return has_picked or rows.shape[1] == KEPT_WIDTH or bool(rows[:, 5].max() > 1) or (is_sorted and task != "auto")


def _picked(outline: Outline, table: Table, rows: Array) -> Decoder | None:
    table = table._replace(scores="best", extra=rows.shape[1] - KEPT_WIDTH, has_corners=True)
    if table.task == "auto" and table.extra:
        return _doubt(table.extra)
    boxes = rows[rows[:, :4].any(axis=1), :4]
    if not table.extra and table.has_fractions and (boxes[:, 2:] < boxes[:, :2]).any():  # an RT-DETR's centres
        table = table._replace(task="boxes", has_corners=False)
        return table.decoder("RT-DETR", outline, YOLO_FEEDING._replace(fit="stretch"))
    return _for_task(table, rows).decoder(_FAMILY, outline, YOLO_FEEDING)


def _detr(outline: Outline, table: Table, rows: Array) -> Decoder | None:
    """Rows of fractions, with no grid."""
    feeding = YOLO_FEEDING._replace(fit="stretch")
    if not are_fractions(rows) or table.task not in ("auto", "boxes"):
        return None
    if table.task == "auto":
        doubt = in_doubt("RT-DETR", "its rows could be an RT-DETR's boxes and scores, but nothing says so", ["boxes"])
        return doubt._replace(feeding=feeding)
    decoder = table.decoder("RT-DETR", outline, feeding)
    return decoder and decoder._replace(merging="none")


def _has_objectness(outline: Outline, table: Table, rows: Array, anchors: int) -> bool:
    """Rows have one, always 1 in YOLOv6, unless they are a later YOLO's columns that a converter has turned."""
    if table.by_column or anchors != 1:
        return not table.by_column
    if (rows[:, 4] > 1 - _FAINT).all() or fits(outline.labels, rows.shape[1] - 5):
        return True
    output = outline.outputs[table.number]
    measures_from_cell = output.follows("Sub") and not output.follows("Exp")
    return not (measures_from_cell or fits(outline.labels, rows.shape[1] - 4))


def _candidates(outline: Outline, table: Table, rows: Array) -> Decoder | None:
    values = rows[:, 5 if table.scores == "objectness" else 4 :]
    width, labelled = values.shape[1], len(outline.labels)
    if table.task == "keypoints":
        extra = width - (labelled if 0 < labelled <= width else 1)
    elif table.task == "rotated_boxes":
        extra = 1
    elif table.task == "instances":
        extra = table.prototypes.channels if table.prototypes else 0
    else:
        extra = _values_after_scores(outline, table, values)
    if not are_fractions(values[:, : max(width - extra, 0)]) or extra == width > 0:
        return None
    if table.task == "auto" and extra:
        return _doubt(extra)
    return _for_task(table._replace(extra=extra), rows).decoder(_FAMILY, outline, YOLO_FEEDING)


def _values_after_scores(outline: Outline, table: Table, values: Array) -> int:
    """Keypoints, an angle or whatever else follows them."""
    parts = outline.outputs[table.number].ending.parts
    # What the graph joins on after the scores' sigmoid, if it shows one.
    later_parts = parts[parts.index("Sigmoid") + 1 :] if table.by_column and "Sigmoid" in parts else None
    if later_parts == ():
        return 0
    are_scores = (values.min(axis=0) > -_FAINT) & (values.max(axis=0) < 1 + _FAINT)
    # With no objectness to damp them, scores are faint, unless the labels or the user say that they are scores.
    if table.scores == "classes" and table.task == "auto" and len(outline.labels) != len(are_scores):
        are_scores[1:] &= np.median(values[:, 1:], axis=0) < _FAINT
    if later_parts and len(are_scores) > 1:  # an angle may be faint too
        are_scores[-1] = False
    return 0 if are_scores.all() else len(are_scores) - int(are_scores.argmin())


def _for_task(table: Table, rows: Array) -> Table:
    if table.task != "keypoints" or table.extra <= 0 or table.extra % table.point_values:
        return table._replace(task="boxes") if table.task == "auto" else table
    return table._replace(has_point_fractions=table.has_fractions and not are_pixels(table.points(rows)[..., :2]))


def _doubt(extra: int) -> Decoder:
    doubt = (
        f"each candidate in this YOLO table ends in {extra} value{'s' * (extra > 1)} that could be class scores, "
        "keypoints or an angle, and the model does not say"
    )
    return in_doubt(_FAMILY, doubt, ("boxes", "keypoints", "rotated_boxes"))._replace(feeding=YOLO_FEEDING)
