"""The model file that each runtime reads, generated or converted on first use."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from benchmarks.workloads import STARTUP_MODEL, WORKLOADS, Workload
from tools import host, provision
from tools.shell import BUILD, CACHE, CORPUS, TOP, Failure, Word, run, say

_FOLDER = CACHE / "workloads"
_SUFFIXES = {"litert": "tflite", "onnxruntime": "onnx", "ncnn": "ncnn.param", "mnn": "mnn"}


def originals(workload: Workload) -> dict[str, Path]:
    """By format; empty for a published model that is not in the corpus."""
    if workload.group == "startup":
        return originals(WORKLOADS[STARTUP_MODEL])
    if workload.group == "voice":
        path = _voice_file(workload)
        return {path.suffix[1:]: path}
    if workload.published:
        path = CORPUS / "models" / workload.published
        return {path.suffix[1:]: path} if path.exists() else {}
    files = {kind: _FOLDER / f"{workload.name}.{kind}" for kind in ("tflite", "onnx")}
    if not all(map(Path.exists, files.values())):
        python = provision.venv(CACHE / "bench-tools", "formats") / "python"
        say(f"writing the generated workloads into {_FOLDER}")
        run(python, TOP / "benchmarks/make_workloads.py", _FOLDER)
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


def for_peers(workload: Workload) -> dict[str, Path]:
    files = originals(workload)
    if workload.group in ("layers", "float"):
        for peer in ("ncnn", "mnn") if "onnx" in files else ("mnn",):
            if converted := _convert(peer, workload, files.get("onnx") or files["tflite"]):
                files[_SUFFIXES[peer]] = converted
    return {peer: files[suffix] for peer, suffix in _SUFFIXES.items() if suffix in files}


def _convert(peer: str, workload: Workload, source: Path) -> Path | None:
    copy = _FOLDER / "converted" / f"{workload.name}{source.suffix}"
    target = copy.with_suffix(f".{_SUFFIXES[peer]}")
    if not target.exists():
        python = provision.venv(CACHE / "bench-tools", "formats", "converters-no-deps") / "python"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        with contextlib.suppress(Failure):  # the converters' exit statuses do not tell whether they wrote the file
            run(python, "-m", "benchmarks.convert", peer, workload.name, copy)
    if not target.exists():
        say(f"{peer} could not convert {workload.name}")
        return None
    return target
