"""Quantises a YOLO26 export with ONNX Runtime's quantiser, as its users do.

The nodes after the last convolutions stay float: boxes in pixels and scores below 1 cannot share one scale.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from onnxruntime import quantization


class Photos(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, image: onnx.ValueInfoProto, paths: list[Path]) -> None:
        side = image.type.tensor_type.shape.dim[-1].dim_value
        self.feeds = (
            {image.name: cv2.dnn.blobFromImage(np.asarray(cv2.imread(str(path))), 1 / 255, (side, side), swapRB=True)}
            for path in paths
        )

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def decoding_nodes(graph: onnx.GraphProto) -> list[str]:
    """Those that feed no convolution."""
    needed, names = set[str](), []
    for node in reversed(graph.node):
        if needed.intersection(node.output) or node.op_type == "Conv":
            needed.update(node.input)
        else:
            names.append(node.name)
    return names


def quantize(source: Path, target: Path, photos: list[Path]) -> None:
    graph, draft = onnx.load(source).graph, target.with_suffix(".new")
    quantization.quantize_static(
        source, draft, Photos(graph.input[0], photos), per_channel=True, nodes_to_exclude=decoding_nodes(graph)
    )
    draft.replace(target)
