"""A GGUF file to a graph from `tokens` (1, n) to the last one's `logits`. The keys and values so far are variables."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pineon.errors import ModelError
from pineon.formats.gguf import encodings
from pineon.formats.gguf.architectures import ARCHITECTURES, Decoder, decoder_of, ignored_keys
from pineon.formats.gguf.header import Header, Tensor, read_header
from pineon.formats.gguf.keys import Texts, spelled
from pineon.formats.gguf.matrices import TABLE
from pineon.formats.gguf.network import ROTATION_FACTORS, Network
from pineon.formats.writer import Writer, importing, no_such_tensor
from pineon.graph.limits import Bounds
from pineon.graph.nodes import Graph
from pineon.graph.problems import first_names, quoted
from pineon.graph.specs import TensorSpec
from pineon.native.types import FLOAT32, INT64
from pineon.store.region import Region

_TABLE = f"{TABLE}.weight"
_TOKENS = TensorSpec("tokens", (1, None), INT64, dim_names=(None, "tokens"))
_ROWS = {"logits": 1, "all_logits": None}  # of each output that may be asked for
_TENSORS_NAMED = 3

Shapes = Mapping[str, tuple[int, ...]]


def read(file: Region, limits: Bounds, outputs: Sequence[str] | None = None) -> Graph:
    header, w = read_header(file.data, limits), Writer(limits, "gguf")
    keys, tensors = header
    w.graph.metadata = {key: spelled(x) for key, x in keys.values.items() if not isinstance(x, Texts | np.ndarray)}
    w.graph.unsupported = [*_wrong_kind(header)]
    if w.graph.unsupported:
        return w.finish([_TOKENS], [])
    name = keys.text("general.architecture")
    decoder = decoder_of(keys, name, most_layers=len(tensors))
    vocabulary = _vocabulary_size(tensors)
    needed, optional = _shapes(decoder, vocabulary)
    w.graph.unsupported = [*ignored_keys(keys, name, decoder), *_unsupported_tensors(tensors, {*needed, *optional})]
    if w.graph.unsupported:
        return w.finish([_TOKENS], [])
    _check_shapes(tensors, needed, optional)
    w.allocate(header.tensor_bytes())
    with importing():
        specs = _write_outputs(w, Network(w, decoder, file, tensors), outputs or ["logits"], vocabulary)
    return w.finish([_TOKENS], specs)


def _write_outputs(w: Writer, network: Network, names: Sequence[str], vocabulary: int) -> list[TensorSpec]:
    only_last = "all_logits" not in names
    states, specs = network.states(_TOKENS.name, only_last=only_last), []
    for name in dict.fromkeys(names):
        if name not in _ROWS:
            raise no_such_tensor(str(name), _ROWS)
        rows = network.last_row(states) if _ROWS[name] and not only_last else states
        w.name_result(network.logits(rows), name)
        specs.append(TensorSpec(name, (_ROWS[name], vocabulary), FLOAT32))
    return specs


def _wrong_kind(header: Header) -> Iterator[str]:
    if (parts := header.keys.integer("split.count", 1)) > 1:
        yield f"a model in {parts} files; join them with llama-gguf-split --merge"
    elif (kind := header.keys.text("general.type", "model")) != "model":
        yield f"a GGUF file of the type {quoted(kind)}, which is no whole model"
    elif (name := header.keys.text("general.architecture")) not in ARCHITECTURES:
        yield f"the architecture {quoted(name)} (pineon has {', '.join(ARCHITECTURES)})"
        yield from _unsupported_tensors(header.tensors, {*header.tensors})
    elif not header.tensors:
        raise ModelError("this GGUF file has no tensors: it is only a vocabulary")


def _vocabulary_size(tensors: Mapping[str, Tensor]) -> int:
    if _TABLE not in tensors or len(tensors[_TABLE].shape) != 2 or not tensors[_TABLE].size:
        raise ModelError(f"the GGUF file lacks the matrix {quoted(_TABLE)}")
    return tensors[_TABLE].shape[0]


def _shapes(decoder: Decoder, vocabulary: int) -> tuple[Shapes, Shapes]:
    """Of the tensors that a file must have, and of those that it may."""
    matrices = decoder.matrices(vocabulary)
    needed: dict[str, tuple[int, ...]] = {f"{name}.weight": shape for name, shape in matrices.items()}
    needed |= {f"{name}.weight": (size,) for name, size in decoder.norms().items()}
    needed[_TABLE] = vocabulary, decoder.width
    optional: dict[str, tuple[int, ...]] = {f"{name}.bias": shape[:1] for name, shape in matrices.items()}
    optional |= {"output.weight": needed.pop("output.weight"), ROTATION_FACTORS: (decoder.head // 2,)}
    return needed, optional


def _unsupported_tensors(tensors: Mapping[str, Tensor], known: set[str]) -> Iterator[str]:
    names = collections.defaultdict(list)
    for name, tensor in tensors.items():
        if not encodings.is_supported(tensor.encoding):
            names[f"tensors of the type {tensor.encoding}"].append(name)
        elif tensor.encoding in encodings.BLOCKS and len(tensor.shape) == 1:
            names[f"vectors of the type {tensor.encoding}"].append(name)
        if name not in known:
            names["tensors that are no part of its architecture"].append(name)
    for problem, own in names.items():
        yield f"{problem} ({first_names(own, _TENSORS_NAMED)})"


def _check_shapes(tensors: Mapping[str, Tensor], needed: Shapes, optional: Shapes) -> None:
    if missing := next((name for name in needed if name not in tensors), None):
        raise ModelError(f"the GGUF file lacks the tensor {quoted(missing)}")
    for name, tensor in tensors.items():
        if tensor.shape != (shape := needed.get(name) or optional[name]):
            raise ModelError(f"tensor {quoted(name)} has the shape {tensor.shape}, and the file's keys give {shape}")
