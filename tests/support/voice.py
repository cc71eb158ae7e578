"""A stream of calls for each voice and text model, and what its own runtime answers.

`PYTHONPATH=tests python -m support.voice [--all]` fetches the models, and keeps the answers for runs under QEMU.
"""

import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from support import references, voice_files

PHONEMES = [
    41, 59, 3, 32, 120, 14, 74, 25, 59, 88, 3, 74, 38, 3, 31, 120, 61, 32, 3, 19, 54, 122, 3, 19, 120, 14, 74, 34, 3,
    25, 120, 74, 26, 74, 32, 31, 10,
]  # fmt: skip
TOKENS = [101, 1996, 25309, 2003, 2275, 2005, 2274, 2781, 1012, 102]
CACHES = [f"{layer}.decoder.{part}" for layer in range(4) for part in ("key", "value")]


def _noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _zeros(*shape):
    return np.zeros(shape, np.float32)


def silero():
    first = {"state": _zeros(2, 1, 128)}
    for frame in voice_files.speech()[: 20 * 576].reshape(20, 1, 576):
        yield first | {"input": frame, "sr": np.array(16000, np.int64)}
        first = {}
    yield {"input": frame[:, :288], "sr": np.array(8000, np.int64)}


def silero_sequence():
    first = {"h": _zeros(1, 1, 128), "c": _zeros(1, 1, 128)}
    for frames in (9, 1, 30, *range(2, 19)):
        yield first | {"input": voice_files.speech()[: frames * 576].reshape(-1, 576)}
        first = {}


def micro_wake():
    for features in np.random.default_rng(0).integers(-128, 60, (40, 1, 3, 40), np.int8):
        yield {"serving_default_input_audio:0": features}


def wake_embedding():
    yield {"serving_default_input_1:0": _noise(1, 76, 32, 1) + 6}


def wake_head():
    yield {"serving_default_x.1:0": _noise(1, 16, 96)}


def birdnet():
    yield {"INPUT": voice_files.speech()[:48000].repeat(3)[None]}


def piper(counts=(12, 5, 21)):
    for count in counts:
        sentence = np.int64([[1, 0, *(n for phoneme in PHONEMES[:count] for n in (phoneme, 0)), 2]])
        yield {"input": sentence, "input_lengths": np.int64([sentence.size]), "scales": np.float32([0, 1, 0])}


def minilm(shapes=((1, 8), (1, 10), (3, 40), (1, 1))):
    for shape in shapes:
        tokens = np.resize(np.int64(TOKENS), shape)
        yield {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def whisper_encoder():
    yield {"input_features": _noise(1, 80, 3000) / 2}


def whisper_decoder(tokens=20):
    heard = {f"past_key_values.{name.replace('decoder', 'encoder')}": _noise(1, 6, 1500, 64) for name in CACHES}
    heard |= {"encoder_hidden_states": _noise(1, 1500, 384), "use_cache_branch": np.array([True])}
    first = {f"past_key_values.{name}": _noise(1, 6, 4, 64) for name in CACHES}
    for token in range(tokens):
        yield first | heard | {"input_ids": np.int64([[400 + token]])}
        first = {}


class Case(NamedTuple):
    model: str
    feeds: Callable
    feedback: dict = {}  # noqa: RUF012
    tolerance: float = 1e-4  # the norm of the error over that of the output
    small: bool = False

    def __str__(self):
        return self.model


_CACHE_FEEDBACK = {f"present.{name}": f"past_key_values.{name}" for name in CACHES}
# Where activations are rounded to 8 bits at run time, one that falls the other way moves all that follows:
# scaling the input of the 8-bit Whisper encoder by 1.000001 moves ONNX Runtime's own answer by 0.07, and that
# runtime's 8-bit MiniLM is 0.14 from its float one, by a way that depends on the CPU.
CASES = [
    Case("silero.onnx", silero, {"stateN": "state"}, small=True),
    Case("silero_sequence.onnx", silero_sequence, {"hn": "h", "cn": "c"}, small=True),
    Case("micro_wake.tflite", micro_wake, tolerance=0, small=True),
    Case("wake_embedding.tflite", wake_embedding, small=True),
    Case("wake_head.tflite", wake_head, small=True),
    Case("birdnet.tflite", birdnet, tolerance=1e-3),
    Case("piper.onnx", piper, tolerance=1e-3),
    Case("minilm.onnx", minilm),
    Case("minilm_int8.onnx", minilm, tolerance=0.15),
    Case("whisper_encoder.onnx", whisper_encoder, tolerance=1e-3),
    Case("whisper_encoder_int8.onnx", whisper_encoder, tolerance=0.15),
    Case("whisper_decoder.onnx", whisper_decoder, _CACHE_FEEDBACK),
    Case("whisper_decoder_int8.onnx", whisper_decoder, _CACHE_FEEDBACK, tolerance=0.1),
]


def own_runtime(path):
    """A function from inputs to outputs, by name."""
    if path.suffix == ".onnx":
        module = pytest.importorskip("onnxruntime")
        options = module.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = module.InferenceSession(path, options)
        return lambda feed: dict(zip((y.name for y in session.get_outputs()), session.run(None, feed), strict=True))
    interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(path))
    interpreter.allocate_tensors()

    def run(feed):
        for x in interpreter.get_input_details():
            interpreter.set_tensor(x["index"], feed[x["name"]])
        interpreter.invoke()
        return {y["name"]: interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()}

    return run


def answers(case):
    """Outputs by "call/name", but for those that are fed back."""
    model = voice_files.path(case.model)
    path = (
        references.FOLDER / f"{case}-{zlib.crc32(model.read_bytes(), zlib.crc32(Path(__file__).read_bytes())):08x}.npz"
    )
    if not path.exists():
        run, state, kept = own_runtime(model), {}, {}
        for call, feed in enumerate(case.feeds()):
            outputs = run(state | feed)
            state = {name: outputs.pop(output) for output, name in case.feedback.items()}
            kept |= {f"{call}/{name}": y for name, y in outputs.items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(partial := path.with_suffix(f".{os.getpid()}.npz"), **kept)
        partial.replace(path)
    with np.load(path) as arrays:
        return dict(arrays)


if __name__ == "__main__":
    voice_files.fetch("--all" in sys.argv)
    for each in CASES:
        if each.small or "--all" in sys.argv:
            answers(each)
