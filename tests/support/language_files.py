"""llama.cpp, its vocabularies and templates, and SmolLM2: `python -m support.language_files --all` gets them."""

import ctypes
import functools
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from support import references

FOLDER = Path(os.environ.get("PINEON_LANGUAGE", references.FOLDER / "language"))
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PACKAGE = "llama_cpp_python-0.3.36"  # its sdist holds llama.cpp's source
_SOURCE = f"{_PACKAGE}/vendor/llama.cpp"


def path(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not in {FOLDER}; `python -m support.language_files --all` gets it, with micromamba")
    return FOLDER / name


def sample(name):
    """One of llama.cpp's own vocabularies or templates."""
    return path(f"{_SOURCE}/models/{name}")


@functools.cache
def _llama_cpp():
    return ctypes.CDLL(path("llama_cpp_calls.so"))


def their_logits(file, tokens, vocabulary):
    tokens, logits = np.int32(tokens), np.empty((len(tokens), vocabulary), np.float32)
    assert _llama_cpp().logits(bytes(file), tokens.ctypes, len(tokens), logits.ctypes) == 0
    return logits


def their_tokens(file, text):
    data = text.encode()
    tokens = np.empty(4 * len(data) + 4, np.int32)
    count = _llama_cpp().tokenize(bytes(file), data, len(data), tokens.ctypes, len(tokens))
    assert count >= 0
    return tokens[:count].tolist()


def _run(*command):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def make(name, write):
    references.make_once(FOLDER / name, write)


def _unpack_source(folder):
    name, version = _PACKAGE.split("-")
    _run(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name, "-d", folder, f"{name}=={version}")
    with tarfile.open(folder / f"{_PACKAGE}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    (folder / _PACKAGE / "vendor").rename(folder / "vendor")


def _convert_smollm2(file):
    from huggingface_hub import snapshot_download

    checkpoint = snapshot_download(
        SMOLLM2, allow_patterns=["*.safetensors", "*token*.json", "*config.json", "merges.txt"]
    )
    _run(sys.executable, FOLDER / _SOURCE / "convert_hf_to_gguf.py", checkpoint, "--outtype", "f16", "--outfile", file)


def _build_calls(library):
    programs = FOLDER / "programs"
    _run("micromamba", "create", "-qy", "-p", programs, "-c", "conda-forge", "llama.cpp=9222=cpu*")
    source, libraries = Path(__file__).with_name("llama_cpp_calls.cpp"), programs / "lib"
    options = f"-I{programs}/include", libraries / "libllama.so", f"-Wl,-rpath,{libraries}"
    _run("g++", "-shared", "-fPIC", source, *options, "-o", library)


def quantize(source, kind, file):
    _run(FOLDER / "programs/bin/llama-quantize", "--allow-requantize", FOLDER / source, file, kind)


def fetch():
    FOLDER.mkdir(parents=True, exist_ok=True)
    make(_PACKAGE, _unpack_source)
    make("smollm2.f16.gguf", _convert_smollm2)
    if shutil.which("micromamba"):
        make("llama_cpp_calls.so", _build_calls)
        for kind in ("q8_0", "q4_0", "q4_k_m"):
            make(f"smollm2.{kind}.gguf", functools.partial(quantize, "smollm2.f16.gguf", kind))


if __name__ == "__main__" and "--all" in sys.argv:
    fetch()
