"""Small sound models to start from, as ONNX protos and TFLite objects."""

import copy
import itertools
import warnings

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite

from support import control_onnx, corpus, gguf_files, large_weights, stateful_tflite
from support.random_networks import random_network

LARGEST = 40_000  # bytes


def networks(count):
    for seed in range(count):
        net, outputs = random_network(seed, steps=8)
        free = [(None, *x.shape[1:-1], None) for x in net.inputs.values()] if seed % 2 else None
        yield onnx.load_from_string(net.to_onnx(*outputs, shapes=free))


def with_control():
    return [*control_onnx.MODELS.values(), control_onnx.endless_loop(), *stateful_tflite.MODELS.values()]


def with_large_weights():
    tied, _ = large_weights.tied_table(100, 64)
    files = large_weights.images(shape=(1, 32, None, None)), large_weights.signal(), tied
    return [*map(onnx.load_from_string, files)]


def decoders():
    kinds = ("llama", "BF16"), ("qwen2", "Q4_1"), ("qwen3", "Q8_0"), ("gemma3", "Q5_0")
    return [bytes(gguf_files.decoder(*kind, layers=1)) for kind in kinds]


def conformance_cases():
    """ONNX's own case for every operator and attribute, with all inputs but the first made constants."""
    from onnx.backend.test.case.node import collect_testcases
    from pineon.definitions.registry import names

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    known = {*names(), "If", "Loop", "Scan"}
    for case in cases:
        model, inputs = case.model, case.data_sets[0][0]
        if len(model.graph.node) == 1 and model.graph.node[0].op_type in known:
            for spec, array in list(zip(model.graph.input, inputs, strict=False))[1:]:
                if isinstance(array, (np.ndarray, np.generic)):
                    model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), spec.name))
            if model.ByteSize() < LARGEST:
                yield model


def tflite_pieces(path, length=3):
    """Runs of a published model's operators, each as a model of its own; one for each sequence of kinds."""
    whole = tflite.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph, seen = whole.subgraphs[0], set()
    for start in range(len(graph.operators)):
        operators = graph.operators[start : start + length]
        kinds = tuple(operator.opcodeIndex for operator in operators)
        used = sorted({int(n) for operator in operators for n in (*operator.inputs, *operator.outputs) if n >= 0})
        buffers = [whole.buffers[graph.tensors[n].buffer] for n in used]
        weights = [0 if buffer.data is None else len(buffer.data) for buffer in buffers]
        if kinds in seen or sum(weights) > LARGEST or any(np.prod(graph.tensors[n].shape) > 200_000 for n in used):
            continue
        seen.add(kinds)
        piece = tflite.SubGraphT()
        piece.operators, piece.tensors = copy.deepcopy(operators), [copy.deepcopy(graph.tensors[n]) for n in used]
        for number, tensor in enumerate(piece.tensors):
            tensor.buffer = number + 1
        for operator in piece.operators:
            operator.inputs = [used.index(n) if n >= 0 else -1 for n in operator.inputs]
            operator.outputs = [used.index(n) for n in operator.outputs]
        piece.outputs = [n for operator in piece.operators for n in operator.outputs]
        piece.inputs = [n for n in range(len(used)) if n not in piece.outputs and not weights[n]]
        read = {n for operator in piece.operators for n in operator.inputs}
        piece.outputs = [n for n in piece.outputs if n not in read]
        model = tflite.ModelT()
        model.version, model.subgraphs, model.operatorCodes = 3, [piece], whole.operatorCodes
        model.buffers = [tflite.BufferT(), *buffers]
        yield model


def quick_seeds():
    models = sorted((corpus.FOLDER / "models").glob("*.tflite"), key=lambda path: path.stat().st_size)
    return [*networks(10), *with_control(), *itertools.chain.from_iterable(map(tflite_pieces, models[:2]))]


def all_seeds():
    folder = corpus.FOLDER / "models"
    pieces = [piece for path in sorted(folder.glob("*.tflite")) for piece in tflite_pieces(path)]
    quantized = [onnx.load(path) for path in sorted(folder.glob("micro_kws*.onnx"))]
    return [*networks(200), *with_control() * 30, *conformance_cases(), *pieces, *pieces, *quantized * 20]
