"""What the makers' runtimes answer for the corpus's float models, on real photos.

Those runtimes are only on the host, so their answers are kept in a folder where runs under QEMU find them. Running
this file fills it: `PYTHONPATH=tests python -m support.references [--all]`.
"""

import os
import shutil
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from support import corpus

FOLDER = Path(os.environ.get("PINEON_REFERENCES", Path(__file__).resolve().parents[2] / "build" / "references"))


def make_once(path, write):
    """A run that is stopped leaves nothing that looks finished."""
    if not path.exists():
        shutil.rmtree(partial := path.with_name(f"{path.name}.partial"), ignore_errors=True)
        write(partial)
        partial.rename(path)


class Case(NamedTuple):
    model: str
    shape: tuple
    photo: str
    mean: float = 127.5
    std: float = 127.5
    dtype: str = "float32"
    small: bool = False  # quick enough for every run under QEMU

    def __str__(self):
        return f"{self.model}-{'x'.join(map(str, self.shape))}"


CASES = [
    Case("selfie_segmentation.tflite", (1, 256, 256, 3), "astronaut.png", 0, 255, small=True),
    Case("deeplabv3_257_mv_gpu.tflite", (1, 257, 257, 3), "astronaut.png", small=True),
    Case("version-RFB-320_without_postprocessing.tflite", (1, 240, 320, 3), "astronaut.png", small=True),
    Case("face_detection_short_range.tflite", (1, 128, 128, 3), "astronaut.png", small=True),
    Case("face_landmark.tflite", (1, 192, 192, 3), "astronaut.png", 0, 255, small=True),
    Case("ch_PP-OCRv4_det_infer.onnx", (1, 3, 64, 128), "page.png", small=True),
    Case("ch_PP-OCRv4_det_infer.onnx", (1, 3, 192, 384), "page.png"),
    Case("ch_PP-OCRv4_det_infer.onnx", (2, 3, 160, 288), "page.png"),
    Case("ch_ppocr_mobile_v2.0_cls_infer.onnx", (1, 3, 48, 192), "page.png", small=True),
    Case("ch_ppocr_mobile_v2.0_cls_infer.onnx", (3, 3, 48, 97), "page.png"),
    Case("ch_ppocr_mobile_v2.0_cls_infer.onnx", (2, 3, 61, 130), "page.png"),
    Case("deeplab_v3_1_default_1.onnx", (1, 257, 257, 3), "astronaut.png"),
    Case("FastestDet.onnx", (1, 3, 352, 352), "traffic_0001.bmp", 0, 255),
    Case("nanodet_m_320.onnx", (1, 3, 320, 320), "traffic_0001.bmp", 114, 58),
    Case("SqueezeNet_fp16.onnx", (1, 3, 224, 224), "chelsea.png", 114, 1, "float16"),
    Case("super_resolution.onnx", (1, 1, 224, 224), "chelsea.png", 0, 255),
    Case("tbefn_180x320.onnx", (1, 3, 180, 320), "coffee.png", 0, 255),
    Case("version-RFB-320.onnx", (1, 3, 240, 320), "astronaut.png"),
    Case("yunet_n_320_320.onnx", (1, 3, 320, 320), "astronaut.png", 0, 1),
]


def _input(case):
    from PIL import Image

    channels_last = case.shape[3] == 3
    batch, height, width, channels = case.shape if channels_last else (case.shape[n] for n in (0, 2, 3, 1))
    with Image.open(corpus.photo(case.photo)) as photo:
        picture = photo.convert("RGB" if channels == 3 else "L").resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(picture, np.float32).reshape(height, width, channels)
    x = (np.stack([np.roll(pixels, 11 * n, axis=1) for n in range(batch)]) - case.mean) / case.std
    return np.ascontiguousarray(x if channels_last else x.transpose(0, 3, 1, 2), case.dtype)


def litert(model, inputs, reference=False):
    """Outputs in the file's order. `reference` picks LiteRT's plain kernels over XNNPACK's."""
    module = pytest.importorskip("ai_edge_litert.interpreter")
    kernels = module.OpResolverType.BUILTIN_REF if reference else module.OpResolverType.AUTO
    interpreter = module.Interpreter(model_content=model, num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for details, x in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def onnxruntime(model, inputs):
    """Outputs in the file's order, with none of the runtime's rewrites."""
    module = pytest.importorskip("onnxruntime")
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = module.InferenceSession(model, options)
    return session.run(None, {spec.name: x for spec, x in zip(session.get_inputs(), inputs, strict=True)})


def ours(model, inputs):
    """pineon, called as the two above are."""
    import pineon

    loaded = pineon.load(model, threads=2)
    results = loaded.run({spec.name: x for spec, x in zip(loaded.inputs, inputs, strict=True)})
    return [results[spec.name] for spec in loaded.outputs]


def _super_resolution(model, inputs):
    """ONNX Runtime refuses a file this old, so its four layers are written out in PyTorch."""
    onnx, torch = pytest.importorskip("onnx"), pytest.importorskip("torch")
    stored = [torch.tensor(onnx.numpy_helper.to_array(t)) for t in onnx.load_from_string(model).graph.initializer]
    x = torch.tensor(inputs[0])
    for layer, (weights, bias) in enumerate(zip(stored[::2], stored[1::2], strict=True)):
        x = torch.nn.functional.conv2d(x.relu() if layer else x, weights, bias, padding="same")
    return [torch.pixel_shuffle(x, 3).numpy()]


def answers(case):
    """The input, and the list of outputs."""
    model = corpus.model(case.model).read_bytes()
    path = FOLDER / f"{case}-{zlib.crc32(repr(case).encode() + model):08x}.npz"
    if not path.exists():
        oracle = litert if case.model.endswith(".tflite") else onnxruntime
        x = _input(case)
        outputs = (_super_resolution if case.model == "super_resolution.onnx" else oracle)(model, [x])
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, x, *outputs)
        partial.replace(path)
    with np.load(path) as arrays:
        x, *outputs = (arrays[f"arr_{n}"] for n in range(len(arrays.files)))
    return x, outputs


def error(actual, expected):
    """The largest difference, as a share of the expected output's range."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    if not expected.size:
        return 0.0
    return np.abs(actual - expected).max() / (np.ptp(expected) or np.abs(expected).max() or 1)


def worst_error(actual, expected):
    return np.max([error(*pair) for pair in zip(actual, expected, strict=True)])


if __name__ == "__main__":
    for each in CASES:
        if (each.small or "--all" in sys.argv) and (corpus.FOLDER / "models" / each.model).exists():
            answers(each)
