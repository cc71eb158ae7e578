"""Ultralytics' exports, whose metadata names the task, the classes and the size. Their layout changed with releases."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Decoder, Feeding
from pineon.vision.families import classifiers, maps
from pineon.vision.families.arithmetic import are_corners, are_pixels, are_whole
from pineon.vision.families.grids import strides_for
from pineon.vision.families.yolo_tables import KEPT_WIDTH, YOLO_FEEDING, Prototypes, Table, table_number
from pineon.vision.label_files import embedded_labels, literal
from pineon.vision.names import OBJECT_TASKS
from pineon.vision.outline import Outline

_FAMILY = "Ultralytics' exports"
_TASKS = {"detect": "boxes", "segment": "instances", "pose": "keypoints", "obb": "rotated_boxes"}
_TASKS |= {"classify": "classes", "semantic": "mask", "depth": "depth"}
_LONGEST_SIDE = 1 << 14


def is_stated(outline: Outline) -> bool:
    return outline.metadata.get("task") in _TASKS


def trained_size(metadata: Mapping[str, str]) -> Pair | None:
    size = literal(metadata.get("imgsz", ""))
    sides = size if isinstance(size, list | tuple) else [size]
    is_size = len(sides) in (1, 2) and all(type(n) is int and 0 < n <= _LONGEST_SIDE for n in sides)
    return (sides[0], sides[-1]) if is_size else None


def match(outline: Outline) -> Decoder | None:
    if not is_stated(outline):
        return None
    task, stride = _TASKS[outline.metadata["task"]], outline.metadata.get("stride", "")
    feeding = YOLO_FEEDING._replace(size=trained_size(outline.metadata) or (640, 640))
    feeding = feeding._replace(step=int(stride)) if stride in ("64", "128") else feeding
    decoder = _objects(outline, task, feeding) if task in OBJECT_TASKS else _dense(outline, task, feeding)
    return decoder and decoder._replace(family=_FAMILY, is_stated=True)


def _dense(outline: Outline, task: str, feeding: Feeding) -> Decoder | None:
    if task == "classes":
        is_vector = classifiers.vector_length(outline) > 0
        return classifiers.decoder(outline, True)._replace(feeding=feeding._replace(fit="crop")) if is_vector else None
    if (image := maps.image_of(outline)) is None:
        return None
    if task == "mask":
        return maps.mask(outline, image, "starts" if image.axes == "NHW" else "centres")._replace(feeding=feeding)
    decoder = maps.depth(image, "outermost")
    return decoder and decoder._replace(feeding=feeding._replace(fit="stretch"))


def _objects(outline: Outline, task: str, feeding: Feeding) -> Decoder | None:
    if (number := table_number(outline)) is None:
        return None
    class_count = len(embedded_labels([], outline.metadata))
    table = _table(outline, task, number, class_count)
    if table.decoder(_FAMILY, outline, feeding) is None:
        return None
    is_detr = task == "boxes" and not table.by_column and _is_detr(outline, table)
    if is_detr:
        table = _detr_table(outline, table, class_count)
    decoder = (table if is_detr else _with_units(outline, table)).decoder(_FAMILY, outline, feeding)
    if decoder and is_detr:
        decoder = decoder._replace(feeding=feeding._replace(fit="stretch"), merging="none")
    return decoder and decoder._replace(class_count=decoder.class_count or class_count or None)


def _table(outline: Outline, task: str, number: int, class_count: int) -> Table:
    """Candidates are columns, but where the model has picked among them, however many it keeps."""
    (_, height, width), prototypes = outline.shapes[number], Prototypes.of(outline)
    points = literal(outline.metadata.get("kpt_shape", ""))
    has_points = isinstance(points, list | tuple) and [*map(type, points)] == [int, int] and points[1] in (2, 3)
    if task == "keypoints":
        extra = math.prod(points) if has_points else None
    else:
        extra = {"boxes": 0, "rotated_boxes": 1, "instances": prototypes.channels if prototypes else 0}[task]
    fits_columns = extra is not None and class_count > 0 and height == 4 + class_count + extra
    fits_rows = extra is not None and width == KEPT_WIDTH + extra
    fits_rows |= task == "boxes" and width == 4 + class_count and not fits_columns  # an RT-DETR's scores
    by_column = fits_columns if fits_columns != fits_rows else height < width and not _picks_its_own(outline)
    if extra is None:
        extra = height - 4 - (class_count or 1) if by_column else width - KEPT_WIDTH
    scores = "classes" if by_column or width != KEPT_WIDTH + extra else "best"
    table = Table(task, number, by_column, scores, extra, scores == "best", prototypes=prototypes)
    return table._replace(point_values=points[1]) if has_points else table


def _picks_its_own(outline: Outline) -> bool:
    """As an end-to-end YOLO does, and one that was exported with its suppression. An RT-DETR says neither."""
    return outline.metadata.get("end2end") == "True" or "'nms': True" in outline.metadata.get("args", "")


def _is_detr(outline: Outline, table: Table) -> bool:
    """Of a table of rows. Only the latest releases name the head."""
    if "head" in outline.metadata:
        return outline.metadata["head"] == "RTDETRDecoder"
    if _picks_its_own(outline):
        return False
    boxes = table.rows(outline.probe())[:, :4]
    if are_pixels(boxes):
        return False
    if table.scores == "classes":  # unless they are a YOLO's cells, which a converter has turned
        return strides_for(outline.size, len(boxes)) is None
    if outline.metadata.get("end2end") == "False":
        return True
    # YOLOv10's first exports said nothing of their end. They give corners, which only TFLite has as fractions.
    boxes = boxes[boxes.any(axis=1)]
    return len(boxes) > 0 and (outline.format == "onnx" or not are_corners(boxes))


def _detr_table(outline: Outline, table: Table, class_count: int) -> Table:
    """Until 8.4 it gave a score for each class, and with two classes that is as wide as its best score and class."""
    if table.scores == "best" and class_count == 2:
        is_older = bool(re.match(r"8\.[0-3]\.", outline.metadata.get("version", "")))
        if is_older or not are_whole(table.rows(outline.probe())[:, 5]):
            table = table._replace(scores="classes")
    return table._replace(has_corners=False, has_fractions=True)


def _with_units(outline: Outline, table: Table) -> Table:
    """Most TFLite exports give boxes as fractions, and those since some release of 8.3 keypoints too."""
    if outline.metadata.get("onnx.producer_name") == "pytorch":
        return table
    rows = table.rows(outline.probe())
    # A model with its own suppression keeps nothing of a blank picture.
    usually = outline.format == "tflite" and (table.by_column or outline.layout == "NHWC")
    table = table._replace(has_fractions=not are_pixels(rows[:, :4]) if rows[:, :4].any() else usually)
    if table.task != "keypoints":
        return table
    points = table.points(rows)[..., :2]
    return table._replace(has_point_fractions=table.has_fractions and not are_pixels(points))
