"""For each family of vision models, a model and a picture. Where the corpus has no trained one, outputs are seeded."""

import numpy as np
from PIL import Image

from support import corpus

SIDE = 64  # of a seeded model's input, and of its picture


def photo(name, height, width):
    """At a model's own size, so that nobody's resampling counts."""
    return np.asarray(Image.open(corpus.photo(name)).convert("RGB").resize((width, height), Image.BOX))


TRAINED = {
    "fastestdet": ("FastestDet.onnx", "traffic_0001.bmp", 352, 352),
    "nanodet": ("nanodet_m_320.onnx", "chelsea.png", 320, 320),
    "ssd": ("version-RFB-320.onnx", "astronaut.png", 240, 320),
    "ssd, offsets": ("version-RFB-320_without_postprocessing.tflite", "astronaut.png", 240, 320),
    "yolox": ("yolox_nano.onnx", "traffic_0001.bmp", 300, 416),
    "kept_lists": ("traffic_model.tflite", "traffic_0001.bmp", 256, 256),
    "movenet": ("movenet_single_pose_lightning_ptq.tflite", "astronaut.png", 192, 192),
}


def _scores(rng, count, classes):
    """Faint, but for a few in cells that are far apart."""
    scores = rng.uniform(0, 0.05, (count, classes))
    rows = np.linspace(0, count - 1, 4).astype(int)[:3] + 9
    scores[rows, rng.integers(0, classes, 3)] = rng.uniform(0.7, 0.95, 3)
    return scores


def _corners(rng, count):
    starts = rng.uniform(0, SIDE - 16, (count, 2))
    return np.hstack([starts, starts + rng.uniform(6, 16, (count, 2))])


def _scrfd(rng):
    ends, count = [128, 160], 168
    tables = _scores(rng, count, 1), rng.uniform(0.3, 1, (count, 4)), rng.normal(0, 0.5, (count, 10))
    tables[0][[130, 167]] = [[0.6], [0.65]]
    return [part for table in tables for part in np.split(table, ends)]


def _retinaface(rng):
    faces = _scores(rng, 168, 1)
    faces[[130, 166]] = [[0.62], [0.65]]
    offsets = rng.normal(0, 1, (168, 4)) - (0, 0, 7, 7)
    return [each[None] for each in (offsets, np.hstack([1 - faces, faces]), rng.normal(0, 1, (168, 10)))]


def _yolov5(rng):
    corners, scores = _corners(rng, 252), _scores(rng, 252, 80)
    centred = np.hstack([corners[:, :2] + corners[:, 2:], 2 * (corners[:, 2:] - corners[:, :2])]) / 2
    return [np.hstack([centred, scores.max(axis=1, keepdims=True) ** 0.5, scores])[None]]


def _kept(rng):
    return _corners(rng, 5), np.sort(rng.uniform(0.4, 0.9, 5))[::-1], rng.integers(0, 80, 5)


_SEEDED = {
    "scrfd": _scrfd,
    "retinaface": _retinaface,
    "yolo": _yolov5,
    "nanodet, plus": lambda rng: [
        np.hstack([_scores(rng, 85, 80), rng.normal(0, 1, (85, 32)) - np.tile(range(8), 4)])[None]
    ],
    "yolo_nas": lambda rng: [_corners(rng, 84)[None], _scores(rng, 84, 80)[None]],
    "kept_rows": lambda rng: [np.column_stack([np.zeros(5), *_kept(rng)])],
    "kept_lists, yolo": lambda rng: [np.array([[3]]), *(each[None] for each in _kept(rng))],
}
SEEDED = {name: [y.astype(np.float32) for y in make(np.random.default_rng(1))] for name, make in _SEEDED.items()}
