"""The published float models in fp16 against float32. Run it with `-s` for the table in docs/fp16.md."""

import numpy as np
import pineon
import pytest
from support import corpus, references

pytestmark = pytest.mark.slow


def centred(centre, size):
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def sigmoid(x):
    return 0.5 + np.tanh(x / 2) / 2


def rows_of(outputs, width):
    return np.concatenate([y.reshape(-1, width) for y in outputs if y.shape[-1] == width])


# Each gives (scores, boxes). A box may be relative to its anchor, since that leaves the IoU as it is.
def blazeface(outputs):
    boxes = rows_of(outputs, 16)
    return sigmoid(rows_of(outputs, 1)[:, 0]), centred(boxes[:, :2], boxes[:, 2:4])


def rfb(outputs):
    return rows_of(outputs, 2)[:, 1], rows_of(outputs, 4)


def rfb_undecoded(outputs):
    scores, deltas = rfb(outputs)
    return scores, centred(deltas[:, :2] / 10, np.exp(deltas[:, 2:] / 5))


def yunet(outputs):
    boxes = rows_of(outputs, 4)
    return np.sqrt(rows_of(outputs, 1).reshape(2, -1).prod(axis=0)), centred(boxes[:, :2], np.exp(boxes[:, 2:]))


def fastestdet(outputs):
    cells = outputs[0][0].reshape(85, -1).T
    scores = cells[:, 0] ** 0.6 * cells[:, 5:].max(axis=1) ** 0.4
    return scores, centred(np.tanh(cells[:, 1:3]) / 22, sigmoid(cells[:, 3:5]))


def nanodet(outputs):
    weights = np.exp(rows_of(outputs, 32).reshape(-1, 4, 8))
    return rows_of(outputs, 80).max(axis=1), weights @ np.arange(8) / weights.sum(axis=-1) * [-1, -1, 1, 1]


def same_boxes(decode):
    def compare(half, exact):
        (_, a), (scores, b) = decode(half), decode(exact)
        a, b = a[scores > 0.4], b[scores > 0.4]
        overlap = (np.minimum(a, b)[:, 2:] - np.maximum(a, b)[:, :2]).clip(0).prod(axis=1)
        iou = overlap / ((a[:, 2:] - a[:, :2]).prod(axis=1) + (b[:, 2:] - b[:, :2]).prod(axis=1) - overlap)
        assert iou.min() >= 0.9
        return f"{len(iou)} boxes, IoU at least {iou.min():.3f}"

    return compare


def same_mask(half, exact):
    a, b = (y.argmax(axis=-1) if y.shape[-1] == 21 else y > 0.5 for y in (half[0], exact[0]))
    assert b.any() and (a == b).mean() >= 0.99
    return f"masks agree on {(a == b).mean():.2%}"


def same_class(half, exact):
    assert half[0].argmax() == exact[0].argmax()
    return "same top class"


def same_values(half, exact):
    assert references.error(half[0], exact[0]) < 0.03
    return f"mean difference {np.abs(half[0] - exact[0]).mean():.2g}"


COMPARISONS = {
    "selfie_segmentation.tflite": same_mask,
    "deeplabv3_257_mv_gpu.tflite": same_mask,
    "deeplab_v3_1_default_1.onnx": same_mask,
    "ch_PP-OCRv4_det_infer.onnx": same_mask,
    "face_detection_short_range.tflite": same_boxes(blazeface),
    "version-RFB-320.onnx": same_boxes(rfb),
    "version-RFB-320_without_postprocessing.tflite": same_boxes(rfb_undecoded),
    "yunet_n_320_320.onnx": same_boxes(yunet),
    "FastestDet.onnx": same_boxes(fastestdet),
    "nanodet_m_320.onnx": same_boxes(nanodet),
    "ch_ppocr_mobile_v2.0_cls_infer.onnx": same_class,
    "SqueezeNet_fp16.onnx": same_class,
    "face_landmark.tflite": same_values,
    "super_resolution.onnx": same_values,
    "tbefn_180x320.onnx": same_values,
}


@pytest.mark.parametrize("name", COMPARISONS)
def test_fp16_gives_the_same_answer(name):
    model = pineon.load(corpus.model(name), precision="fp16", threads=1)
    if model.precision != "fp16":
        pytest.skip("this CPU has no half-precision arithmetic")
    case = max((case for case in references.CASES if case.model == name), key=lambda case: (-case.shape[0], case.shape))
    x, exact = references.answers(case)
    half = list(model.run({model.inputs[0].name: x}).values())
    assert all(np.isfinite(y).all() for y in half)
    error = references.worst_error(half, exact)
    print(f"\n| `{name}` | `{case.photo}` | {error:.1e} | {COMPARISONS[name](half, exact)} |")
