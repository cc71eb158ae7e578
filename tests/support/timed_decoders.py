"""Makes the seeded language models that are timed, beside SmolLM2. They write nonsense.

usage: PYTHONPATH=tests python -m support.timed_decoders        after `python -m support.language_files --all`
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np

from support import gguf_files, language_files


class Sizes(NamedTuple):
    architecture: str
    layers: int
    width: int
    inner: int
    heads: tuple[int, int]
    head: int


_QWENS = {
    ("qwen2_0.5b", "q4_0"): Sizes("qwen2", 24, 896, 4864, (14, 2), 64),
    ("qwen3_0.6b", "q4_k_m"): Sizes("qwen3", 28, 1024, 3072, (16, 8), 128),
}
_TWO_OF_SMOLLM2S_LAYERS = Sizes("llama", 2, 576, 1536, (9, 3), 64)


def _write(sizes: Sizes, encoding: str, text: dict[str, object] | None, path: Path) -> None:
    gguf_files.decoder(encoding=encoding, text=text, keys={"context_length": 32768}, **sizes._asdict()).save(path)


def _qwens_vocabulary() -> dict[str, object]:
    fields = gguf.GGUFReader(language_files.sample("ggml-vocab-qwen2.gguf")).fields
    text = {key: field.contents() for key, field in fields.items() if key.startswith("tokenizer.")}
    return text | {"tokenizer.ggml.token_type": np.array(text["tokenizer.ggml.token_type"], np.int32)}


def main() -> None:
    language_files.make("two_layers.q4_0.gguf", functools.partial(_write, _TWO_OF_SMOLLM2S_LAYERS, "Q4_0", None))
    for (name, kind), sizes in _QWENS.items():
        if not (language_files.FOLDER / f"{name}.{kind}.gguf").exists():
            _write(sizes, "F16", _qwens_vocabulary(), whole := language_files.FOLDER / f"{name}.f16.gguf")
            language_files.make(f"{name}.{kind}.gguf", functools.partial(language_files.quantize, whole.name, kind))
            whole.unlink()


if __name__ == "__main__":
    main()
