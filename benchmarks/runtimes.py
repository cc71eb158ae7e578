"""Each runtime made ready to run a model at its most favourable: its own layout, and the input already in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.feeds import Feed

FILL = 0.5


class Prepared(NamedTuple):
    run: Callable[[], object]
    outputs: Callable[[], list[NDArray[Any]]]
    multiply_adds: Callable[[], int | None] = lambda: None


def _constant(shape: Sequence[int], dtype: Any) -> NDArray[Any]:
    return np.full(shape, FILL if np.dtype(dtype).kind == "f" else 100, dtype)


def _constant_feed(model: Any, shape: Sequence[int]) -> dict[str, NDArray[Any]]:
    return {x.name: _constant(shape or [size or 1 for size in x.shape or ()], x.dtype) for x in model.inputs}


def started_pineon(path: str, threads: int, precision: str, feed: Feed | None, shape: Sequence[int]) -> object:
    """Loads and runs, as the peers' starts do, and asks the model nothing else."""
    import pineon

    model = pineon.load(path, threads=threads, precision=precision)
    model.run(feed or _constant_feed(model, shape if model.format == "onnx" else ()))
    return model


def pineon(path: str, threads: int, fp16: bool, shape: Sequence[int]) -> Prepared:
    import pineon

    model = pineon.load(path, threads=threads, precision="fp16" if fp16 else "exact")
    feed = _constant_feed(model, shape)
    shapes = {name: x.shape for name, x in feed.items()}
    out = {name: np.empty(*type) for name, type in model.output_types(shapes).items()}
    run = functools.partial(model.run, feed, out)
    return Prepared(run, lambda: [*run().values()], lambda: sum(layer.multiply_adds for layer in model.layers(shapes)))


def litert(path: str, threads: int, fp16: bool, shape: Sequence[int]) -> Prepared:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(path, num_threads=threads)
    model.allocate_tensors()
    for x in model.get_input_details():
        model.set_tensor(x["index"], _constant(x["shape"], x["dtype"]))
    return Prepared(model.invoke, lambda: [model.get_tensor(y["index"]) for y in model.get_output_details()])


def onnxruntime(path: str, threads: int, fp16: bool, shape: Sequence[int]) -> Prepared:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: _constant(shape, np.float32)}
    return Prepared(lambda: session.run(None, feed), lambda: session.run(None, feed))


def ncnn(path: str, threads: int, fp16: bool, shape: Sequence[int]) -> Prepared:
    import ncnn as nc

    nc.set_omp_num_threads(threads)
    net, pools = nc.Net(), (nc.UnlockedPoolAllocator(), nc.PoolAllocator())
    for pool in pools:
        pool.set_size_compare_ratio(0.0)
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    net.opt.num_threads, net.opt.use_vulkan_compute = threads, False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = fp16
    net.load_param(path)
    net.load_model(path.removesuffix(".param") + ".bin")
    x = nc.Mat(*shape[:0:-1])
    x.fill(FILL)

    def run(read: bool = False, keep: object = pools) -> list[NDArray[Any]]:
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], x)
            outputs = [extractor.extract(name, 0 if read else 1)[1] for name in net.output_names()]
            return [np.array(y) for y in outputs] if read else []

    return Prepared(run, lambda: run(read=True))


def mnn(path: str, threads: int, fp16: bool, shape: Sequence[int]) -> Prepared:
    import MNN

    model = MNN.Interpreter(path)
    session = model.createSession({"numThread": threads, "precision": "low" if fp16 else "high"})
    x = model.getSessionInput(session)
    if shape:
        model.resizeTensor(x, tuple(shape))
        model.resizeSession(session)
    dims = x.getShape()
    x.copyFrom(MNN.Tensor(dims, MNN.Halide_Type_Float, _constant(dims, np.float32), x.getDimensionType()))

    def outputs() -> list[NDArray[Any]]:
        results = []
        for y in model.getSessionOutputAll(session).values():
            host = MNN.Tensor(
                y.getShape(), MNN.Halide_Type_Float, np.zeros(y.getShape(), np.float32), y.getDimensionType()
            )
            y.copyToHostTensor(host)
            results.append(np.array(host.getData(), np.float32))
        return results

    return Prepared(lambda: model.runSession(session), outputs)


def openvino(path: str, threads: int, fp16: bool, shape: Sequence[int]) -> Prepared:
    import openvino as ov

    core = ov.Core()
    model = core.read_model(path)
    model.reshape(list(shape))
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f16" if fp16 else "f32"}
    request = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY", **settings}).create_infer_request()
    request.get_input_tensor().data[...] = FILL
    return Prepared(lambda: request.infer(share_outputs=True), lambda: [y.data for y in request.output_tensors])


RUNTIMES = {runtime.__name__: runtime for runtime in (pineon, litert, onnxruntime, ncnn, mnn, openvino)}
