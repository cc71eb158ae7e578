"""The model file that each runtime reads, generated or converted on first use."""

from __future__ import annotations

import contextlib
import os
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.workloads import WORKLOADS, Workload
from tools import corpus, host, provision
from tools.shell import BUILD, CACHE, CORPUS, TOP, Failure, Word, run, say

_FOLDER, _YOLO = CACHE / "workloads", BUILD / "references/yolo"
_MEDIAPIPE, _MODULES = "mediapipe==0.10.14", "mediapipe/modules"
_SUFFIXES = {"litert": "tflite", "onnxruntime": "onnx", "ncnn": "ncnn.param", "mnn": "mnn", "openvino": "onnx"}


def places(workload: Workload) -> dict[str, Path]:
    """Where an image workload's files are, or will be, by format."""
    if not workload.published:
        return {kind: _FOLDER / f"{workload.name}.{kind}" for kind in ("tflite", "onnx")}
    is_exported = workload.published.startswith(("yolo11", "yolo26"))
    folder = _FOLDER / _MODULES if workload.in_mediapipe else _YOLO if is_exported else CORPUS / "models"
    path = folder / workload.published
    return {path.suffix[1:]: path}


def originals(workload: Workload) -> dict[str, Path]:
    """By format; empty for a model that is absent and cannot be made here."""
    if workload.starts:
        return originals(WORKLOADS[workload.starts])
    if workload.group == "voice":
        path = _voice_file(workload)
        return {path.suffix[1:]: path} if path.exists() else {}
    files = places(workload)
    if all(map(Path.exists, files.values())):
        return files
    if not workload.published:
        python = provision.venv(CACHE / "bench-tools", "formats") / "python"
        say(f"writing the generated workloads into {_FOLDER}")
        run(python, TOP / "benchmarks/make_workloads.py", _FOLDER)
    elif workload.in_mediapipe:
        with zipfile.ZipFile(corpus.wheel(_MEDIAPIPE, [provision.build_tools() / "pip"])) as wheel:
            wheel.extract(f"{_MODULES}/{workload.published}", _FOLDER)
    elif _YOLO / workload.published in files.values():
        say(f"exporting {files['onnx']}")
        python = provision.venv(host.BIN.parent, "formats", "torch", "yolo", "yolo-no-deps") / "python"
        run(python, "-m", "benchmarks.make_yolo", CORPUS / "photos", files["onnx"])
    else:
        return {}
    return files


def _voice_file(workload: Workload) -> Path:
    """The tests fetch these, and the vision transformer is made beside them."""
    path = Path(
        os.environ.get("PINEON_VOICE", BUILD / "references/voice"), workload.published or f"{workload.name}.onnx"
    )
    if not path.exists():
        say(f"fetching or exporting {path}")
        host.install_tools(everything=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        script: list[Word] = (
            ["-m", "support.voice", "--all"] if workload.published else [TOP / "benchmarks/make_transformer.py", path]
        )
        run(host.BIN / "python", *script, env={"PYTHONPATH": "tests"})
    return path


def _run_converter(*arguments: Word) -> None:
    python = provision.venv(CACHE / "bench-tools", "formats", "converters-no-deps") / "python"
    run(python, "-m", "benchmarks.convert", *arguments)


def for_peers(
    workload: Workload, originals: dict[str, Path], converter: Callable[..., None] = _run_converter
) -> dict[str, Path]:
    files = dict(originals)
    if workload.is_float:
        for peer in ("ncnn", "mnn") if "onnx" in files else ("mnn",):
            if path := _convert(peer, workload, files.get("onnx") or files["tflite"], converter):
                files[_SUFFIXES[peer]] = path
    return {peer: files[suffix] for peer, suffix in _SUFFIXES.items() if suffix in files}


def converted(peer: str, source: Path) -> Path:
    return source.with_suffix(f".{_SUFFIXES[peer]}")


def _convert(peer: str, workload: Workload, source: Path, converter: Callable[..., None]) -> Path | None:
    copy = _FOLDER / "converted" / f"{workload.name}{source.suffix}"
    target = converted(peer, copy)
    if not target.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        with contextlib.suppress(Failure):  # the converters' exit statuses do not tell whether they wrote the file
            converter(peer, workload.name, copy)
    if not target.exists():
        say(f"{peer} could not convert {workload.name}")
        return None
    return target
