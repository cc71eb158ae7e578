"""What sherpa-onnx needs beside the voice models: `python -m support.sherpa_files --all` gets it."""

import base64
import json
import platform
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import voice_files
from support.references import make_once
from support.voice_files import FOLDER
from tools.shell import TOP
from tools.targets import BOOKWORM_64

_ARM_PACKAGES, _HEADERS = FOLDER / "sherpa-aarch64", FOLDER / "onnxruntime-headers"


def packages():
    """Folders to import from. Under QEMU nothing is installed."""
    return [_ARM_PACKAGES] * (platform.machine() == "aarch64" and sysconfig.get_python_version() == BOOKWORM_64.python)


def official_headers():
    if not _HEADERS.exists():
        pytest.skip(f"{_HEADERS} is absent; `python -m support.sherpa_files --all` gets it, with micromamba")
    return _HEADERS


def _arm_packages(folder):
    (pin,) = (line for line in (TOP / "tools/requirements/packages.txt").read_text().split() if "sherpa" in line)
    system = "--platform=manylinux2014_aarch64", f"--python-version={BOOKWORM_64.python}"
    options = *system, "--only-binary=:all:", "--no-compile"
    subprocess.run([sys.executable, "-m", "pip", "install", "-qq", *options, "--target", folder, pin], check=True)


def _headers(folder):
    """Of the newest ONNX Runtime that conda-forge has without CUDA."""
    command = "micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "onnxruntime-cpp=1.24.2=*cpu"
    subprocess.run([*command, "-p", scratch := folder.with_suffix(".conda")], check=True)
    shutil.copytree(next(scratch.rglob("onnxruntime_c_api.h")).parent, folder)
    shutil.rmtree(scratch)


def _write_tokens(path, numbered):
    path.write_text("".join(f"{token} {number}\n" for token, number in numbered), "utf-8")


def _moonshine_tokens(path):
    described = json.loads((FOLDER / "moonshine_tokenizer.json").read_bytes())
    tokens = described["model"]["vocab"] | {each["content"]: each["id"] for each in described["added_tokens"]}
    _write_tokens(path, ((base64.b64encode(token.encode()).decode(), number) for token, number in tokens.items()))


def _piper_tokens(path):
    numbers = json.loads((FOLDER / "piper.onnx.json").read_bytes())["phoneme_id_map"]
    _write_tokens(path, ((phoneme, number) for phoneme, (number,) in numbers.items()))


def _piper_with_metadata(path):
    import onnx

    model = onnx.load(FOLDER / "piper.onnx")
    metadata = "model_type=vits comment=piper language=English voice=en has_espeak=1 n_speakers=1 sample_rate=22050"
    onnx.helper.set_model_props(model, dict(entry.split("=") for entry in metadata.split()))
    path.write_bytes(model.SerializeToString())


if __name__ == "__main__" and "--all" in sys.argv:
    voice_files.fetch(everything=True)
    make_once(_ARM_PACKAGES, _arm_packages)
    make_once(FOLDER / "moonshine_tokens.txt", _moonshine_tokens)
    make_once(FOLDER / "piper_tokens.txt", _piper_tokens)
    make_once(FOLDER / "piper_for_sherpa.onnx", _piper_with_metadata)
    if shutil.which("micromamba"):
        make_once(_HEADERS, _headers)
