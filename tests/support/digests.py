"""Prints a digest of what each model compiles to, for each core and precision. A refactoring changes none of them.

A digest covers the programs, their schedules and the packed weights, and so the bits and the speed of every result.
"""

import argparse
import hashlib
import itertools

import numpy as np
import pineon
import pytest
from pineon import _native, compiled
from pineon.options import PRECISIONS

from support import corpus, kernel_sets, references, voice, voice_files, yolo

ISAS = {"cortex-a53": "neon", "cortex-a72": "neon", "cortex-a76": "neon-v8.2"}
YOLOS = (
    "yolo26n", "yolo26n-e2e", "yolo26n-int8", "yolo26n-cls", "yolo26n-sem", "yolo26n-depth", "yolo11n-pose",
    "yolo11n-seg", "yolo11n-obb", "yolov5n", "yolov8n-free",
)  # fmt: skip
FREE_SHAPES = {case.model: case.shape for case in references.CASES if case.small} | {
    "micro_kws_m_static_qdq.onnx": (1, 1960),
    "yolov8n-free.onnx": (1, 3, yolo.SIDE, yolo.SIDE),
}


def _fit(model, name):
    model.layers({model.inputs[0].name: FREE_SHAPES[name]} if name in FREE_SHAPES else None)


def _call(model, name):
    """A part that follows a branch, or a size that depends on values, is compiled only when a run gets there."""
    (case,) = (case for case in voice.CASES if case.model == name)
    if all(None not in spec.shape for spec in model.inputs):
        return
    session = model.session(feedback=case.feedback)
    for feed in itertools.islice(case.feeds(), 2):
        session.run(feed)


def _slide(model, _name):
    (spec,), session = model.inputs, model.session(overlap=True)
    signal = np.random.default_rng(0).standard_normal((1, 2 * spec.shape[1], *spec.shape[2:]), np.float32)
    for start in range(0, 32, 8):
        session(signal[:, start : start + spec.shape[1]])


def _models():
    """The name of each, how to find its file, and how to have it compiled."""
    for path in sorted(corpus.FOLDER.glob("models/*")):
        yield path.name, corpus.model, _fit
    for case in voice.CASES:
        yield case.model, voice_files.path, _slide if case.model == "wake_embedding.tflite" else _call
    for name in YOLOS:
        yield f"{name}.onnx", yolo.exported, _fit


def digest(model):
    data = model._compiled._native.data()
    hashed = hashlib.sha256(data.bytes)
    for entry in data.entries:
        hashed.update(entry.bytes)
    return hashed.hexdigest()[:16]


def _print_digests(name, path, have_compiled, cores):
    for core in cores:
        with kernel_sets.assume(kernel_sets.KernelSet(ISAS[core], core)):
            for precision in PRECISIONS:
                if precision == "fp16" and not compiled.computes_in_halves(precision):
                    continue
                model = pineon.load(path, threads=4, precision=precision, cache=False)
                have_compiled(model, name)
                print(digest(model), name, *_native.cpu(), precision, flush=True)


def main():
    parser = argparse.ArgumentParser(prog="./dev digests --", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="only the models with one of these in their names")
    parser.add_argument("--cores", nargs="+", choices=ISAS, default=[*ISAS])
    parser.add_argument("--prepare", action="store_true", help="only export the YOLOs, which needs the host")
    options = parser.parse_args()
    for name, find, have_compiled in _models():
        if options.words and not any(word in name for word in options.words):
            continue
        try:
            path = find(name)
        except pytest.skip.Exception as absent:
            print("skipped:", absent)
            continue
        if not options.prepare:
            _print_digests(name, path, have_compiled, options.cores)


if __name__ == "__main__":
    main()
