"""Converts a model for ncnn or MNN with its makers' own converter.

usage: python -m benchmarks.convert {ncnn,mnn} WORKLOAD FILE
"""

from __future__ import annotations

import importlib.util
import subprocess
import sys
from pathlib import Path

from benchmarks.workloads import WORKLOADS


def convert(peer: str, name: str, source: Path) -> None:
    if peer == "ncnn":
        package = importlib.util.find_spec("pnnx")  # importing it would need PyTorch
        assert package and package.origin
        shape = ",".join(map(str, WORKLOADS[name].onnx_shape))
        subprocess.run([Path(package.origin).with_name("pnnx"), source, "fp16=0", f"inputshape=[{shape}]"], check=False)
    else:
        import _tools

        kind, target = source.suffix[1:].upper(), source.with_suffix(".mnn")
        _tools.mnnconvert(["", "-f", kind, "--modelFile", str(source), "--MNNModel", str(target), "--bizCode", name])


if __name__ == "__main__":
    convert(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
