"""Ultralytics' exports, made on first use, and that package as an oracle."""

import importlib.util
import pickle
import sys
from pathlib import Path

import pytest

from support import corpus, launcher, references

TOP = Path(__file__).resolve().parents[2]
SIDE = 320  # of the exports that are compared


def _require_ultralytics():
    if not importlib.util.find_spec("ultralytics"):
        pytest.skip("ultralytics is not installed; `./dev test` installs it beside PyTorch")


def exported(name):
    path = (references.FOLDER / "yolo" / name).resolve()
    if not path.exists():
        _require_ultralytics()
        photos = corpus.photo("astronaut.png").parent
        launcher.python("-Bm", "benchmarks.make_yolo", photos, path, cwd=TOP)
    return path


def write_torchvision(folder):
    from benchmarks import make_yolo

    make_yolo.write_torchvision(folder)


def predictions(model, photos, folder):
    """In another process, since importing it patches OpenCV, Pillow and PyTorch."""
    from benchmarks.make_yolo import OFFLINE

    _require_ultralytics()
    write_torchvision(folder)
    launcher.python("-m", "support.yolo", model, *photos, cwd=folder, YOLO_CONFIG_DIR=str(folder), **OFFLINE)
    return pickle.loads((folder / "predictions.pickle").read_bytes())


def _predict(model, photo):
    import numpy as np
    import torch
    from PIL import Image

    if model.task == "classify":  # from a tensor, since its own resizing needs torchvision
        photo = torch.tensor(np.asarray(Image.open(photo)) / 255).permute(2, 0, 1)[None].float()
    # For an input of free size it would pass over the size in the metadata.
    (result,) = model.predict(photo, imgsz=SIDE, conf=0.3, iou=0.45, retina_masks=True, device="cpu")
    found = result.obb or result.boxes
    parts = {
        "scores": result.probs.data if result.probs else found and found.conf,
        "classes": found and found.cls,
        "boxes": result.boxes and result.boxes.xyxy,
        "corners": result.obb and result.obb.xyxyxyxy,
        "keypoints": result.keypoints and result.keypoints.data,
        "masks": result.masks and result.masks.data,
        "map": getattr(result.semantic_mask or result.depth, "data", None),
    }
    return {name: part.numpy() for name, part in parts.items() if isinstance(part, torch.Tensor)}


if __name__ == "__main__":
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    loaded = YOLO(sys.argv[1])
    Path("predictions.pickle").write_bytes(pickle.dumps([_predict(loaded, photo) for photo in sys.argv[2:]]))
