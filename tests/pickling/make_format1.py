"""Writes format1/. Run it with release 0.1.0 (1baa1b9) and NumPy 1.24, whose pickles every later NumPy opens too."""

import pickle
from pathlib import Path

import numpy as np
import pineon
from pineon import Quantization
from support import onnx_files
from support.onnx_files import node
from support.tflite_files import Op, const, fed, model_of, out, pack, table

FOLDER = Path(__file__).with_name("format1")
rng = np.random.default_rng(1)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def whole(dtype, *shape):
    return rng.integers(0, 256, shape, np.uint8).view(dtype)


def steps(count, axis):
    weights = Quantization(rng.uniform(0.002, 0.01, count), 0, axis)
    ends = {"input_quantization": Quantization(0.02, 3), "output_quantization": Quantization(0.05, 5)}
    return {"weight_quantization": weights, **ends}


def layers():
    window = {"stride": (2, 1), "padding": ((0, 1), (2, 1)), "dilation": (1, 2)}
    yield (
        "conv2d",
        pineon.Conv2d(normal(4, 2, 3, 2), normal(4), groups=2, activation="silu", **window),
        normal(1, 5, 6, 4),
    )
    layer = pineon.Conv2d(
        whole("i1", 3, 2, 2, 2), np.int32([9, -900, 90]), layout="NCHW", padding="same", **steps(3, 0)
    )
    yield "conv2d_int8", layer, whole("i1", 1, 2, 4, 5)
    yield "depthwise", pineon.DepthwiseConv2d(normal(1, 2, 3, 6), activation=(-1, 0.5), **window), normal(1, 5, 6, 3)
    layer = pineon.DepthwiseConv2d(whole("i1", 4, 1, 2, 3), layout="NCHW", activation="relu6", **steps(4, 0))
    yield "depthwise_uint8", layer, whole("u1", 1, 2, 4, 5)
    layer = pineon.ConvTranspose2d(normal(3, 2, 3, 2), normal(3), stride=2, padding=1, output_padding=(1, 0), threads=2)
    yield "transposed", layer, normal(1, 3, 4, 2)
    layer = pineon.ConvTranspose2d(
        whole("i1", 4, 3, 2, 2), stride=2, groups=2, output_size=(7, 8), layout="NCHW", **steps(3, 1)
    )
    yield "transposed_int8", layer, whole("i1", 1, 4, 3, 4)
    yield "linear", pineon.Linear(normal(3, 5), normal(3), activation="relu"), normal(2, 5)
    yield "linear_int8", pineon.Linear(whole("i1", 3, 5), activation="hard_swish", **steps(3, 0)), whole("i1", 2, 5)


def preparers():
    make, geometry = pineon.image.Preparer, {"fit": "letterbox", "fill": (1, 2, 3), "rotate": 90, "mirror": True}
    yield (
        "preparer_yuv420",
        make((4, 6), format="YUV420", to="BGR", std=255, layout="NCHW", **geometry),
        whole("u1", 9, 8),
    )
    for matrix, full_range in [("bt601", True), ("bt709", False), ("bt709", True)]:
        preparer = make(3, format="NV21", width=5, matrix=matrix, full_range=full_range, roi=(1, 0, 4, 5))
        yield f"preparer_{matrix}_{'full' if full_range else 'limited'}", preparer, whole("u1", 9, 8)
    preparer = make(3, format="RGB888", mean=(1, 2, 3), std=99, dtype="int8", quantization=Quantization(0.02, -9))
    yield "preparer_int8", preparer, whole("u1", 5, 4, 3)
    yield "preparer_grey", make(3, format="BGRX", to="GRAY", dtype="uint8", fit="crop"), whole("u1", 5, 4, 4)


def _choice(name, condition, first, second):
    branches = {"then_branch": onnx_files.graph_of(first), "else_branch": onnx_files.graph_of(second)}
    return node("If", [condition], [name], **branches)


def models():
    inner = _choice("inner", "q", [node("Mul", ["x", "w"], ["a"])], [node("Neg", ["x"], ["b"])])
    inputs = {"x": normal(2, 3), "p": np.array(True), "q": np.array(True)}
    file = onnx_files.model_of([_choice("y", "p", [inner], [node("Exp", ["x"], ["c"])])], inputs, {"w": normal(3)})
    model = pineon.load(file.SerializeToString())
    for p, q in [(True, True), (True, False), (False, True)]:
        yield f"nested_if_{p:d}{q:d}", model, inputs["x"], np.array(p), np.array(q)

    nodes, x = [node("Conv", ["x", "w"], ["c"], pads=[1] * 4), node("Relu", ["c"], ["y"])], normal(1, 2, 4, 5)
    file = onnx_files.model_of(nodes, {"x": x}, {"w": normal(3, 2, 3, 3)})
    file.graph.input[0].type.tensor_type.shape.dim[3].dim_param = "width"
    file.metadata_props.add(key="names", value="{0: 'cat'}")
    yield "free_size", pineon.load(file.SerializeToString(), threads=3, limits=pineon.Limits(nodes=50)), x

    x, w = fed(whole("i1", 1, 4, 4, 2), None, 0.02, 3), const(whole("i1", 3, 2, 2, 2), None, [0.01, 0.02, 0.005])
    bias, options = const([5, -70, 900], None, [2e-4, 4e-4, 1e-4]), table("Conv2DOptions", strideH=1, strideW=2)
    file, inputs = model_of(Op("CONV_2D", [x, w, bias], [out("i1", 0.05, -4)], options))
    yield "quantised", pineon.load(pack(file)), *inputs

    file, inputs = model_of(Op("L2_NORMALIZATION", [fed(normal(2, 5) * 300)], [out()]))
    ends = [[table("TensorMap", name=name, tensorIndex=n)] for n, name in enumerate(("vector", "unit"))]
    file.signatureDefs = [table("SignatureDef", signatureKey="serving_default", inputs=ends[0], outputs=ends[1])]
    yield "signatures", pineon.load(pack(file), precision="fp16"), *inputs


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for number, (name, value, *arguments) in enumerate([*layers(), *preparers(), *models()]):
        answer = value(*arguments)
        protocol = (4, 5, 2)[number % 3]
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol))
        np.savez(FOLDER / f"{name}.npz", *arguments, answer=answer[0] if isinstance(answer, tuple) else answer)
