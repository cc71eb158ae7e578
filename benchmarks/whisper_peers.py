"""Times Whisper tiny, with 8-bit weights, in the runtimes that are built for it. On a board, or under pisim:

python -m benchmarks.whisper_peers {whisper.cpp,ctranslate2} {encoder,token} FOLDER

`make_whisper_peers.py FOLDER` converts the weights. The runtimes are the wheels `pywhispercpp` and `ctranslate2`.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib.util
import json
import os
from pathlib import Path

from benchmarks import clock
from benchmarks.feeds import noise

THREADS = 4
PROMPT, END = [50258, 50259, 50359, 50363], 50257
FEW, MANY = 2, 8  # tokens


def _succeed(status: int) -> None:
    if status:
        raise RuntimeError(f"whisper.cpp failed with status {status}")


def whisper_cpp(part: str, folder: Path) -> float:
    """Through the C interface, since the binding cannot pass tokens."""
    binding = importlib.util.find_spec("_pywhispercpp")
    assert binding and binding.origin, "pywhispercpp is not installed"
    library = ctypes.CDLL(binding.origin)
    library.whisper_init_from_file.restype = ctypes.c_void_p
    model = ctypes.c_void_p(library.whisper_init_from_file(os.fsencode(folder / "ggml.bin")))
    mel = noise(80, 3000) / 2
    _succeed(library.whisper_set_mel(model, ctypes.c_void_p(mel.ctypes.data), 3000, 80))
    if part == "encoder":
        return clock.once(lambda: _succeed(library.whisper_encode(model, 0, THREADS))).ms
    past = iter(range(MANY))

    def token() -> None:
        _succeed(library.whisper_decode(model, (ctypes.c_int * 1)(400), 1, next(past), THREADS))

    for _ in range(MANY - 2):
        token()
    return clock.once(token, warm=1).ms


def ctranslate2(part: str, folder: Path) -> float:
    """It has no call for one token, so that is the slope between two lengths of text."""
    import ctranslate2

    model = ctranslate2.models.Whisper(str(folder / "ctranslate2"), compute_type="int8", intra_threads=THREADS)
    features = noise(1, 80, 3000) / 2 if part == "encoder" else noise(1, 1500, 384)
    view = ctranslate2.StorageView.from_array(features)
    if part == "encoder":
        return clock.once(lambda: model.encode(view)).ms
    lengths: list[int] = []

    def write(tokens: int) -> float:
        options = {"beam_size": 1, "max_length": 2 * tokens, "suppress_tokens": [END]}  # it writes half the length
        return clock.once(lambda: lengths.append(len(model.generate(view, [PROMPT], **options)[0].sequences_ids[0]))).ms

    _, few, many = write(FEW), write(FEW), write(MANY)
    return (many - few) / (lengths[2] - lengths[1])


def main() -> None:
    runtimes = {"whisper.cpp": whisper_cpp, "ctranslate2": ctranslate2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=runtimes)
    parser.add_argument("part", choices=("encoder", "token"))
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    print(json.dumps({"ms": round(runtimes[options.runtime](options.part, options.folder), 2)}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
