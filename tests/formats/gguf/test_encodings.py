"""The reader, and the values that other tests expect of it, against the `gguf` package."""

import gguf
import numpy as np
import pytest
from pineon.formats.gguf.encodings import NAMES
from pineon.formats.gguf.header import read_header
from pineon.graph.limits import bounds_of
from pineon.native import language
from pineon.native.types import TensorType
from support import decoders, gguf_files, guard

pytestmark = pytest.mark.host


def rows_of(encoding, stored, shape):
    """As the extension reads them."""
    picks, weights = np.arange(shape[0]), np.frombuffer(stored, np.uint8).reshape(shape[0], -1)
    return guard.run(language.block_matrix(language.Blocks(encoding, shape[1], weights), TensorType.of(picks)), picks)[
        0
    ]


@pytest.mark.parametrize("rows", [3, 600])
@pytest.mark.parametrize("encoding", gguf_files.ENCODINGS)
def test_values_are_the_gguf_packages(encoding, rows):
    *_, stored = tensor = gguf_files.noise(np.random.default_rng(rows), encoding, (rows, 512))
    ours = decoders.weights_of(bytes(gguf_files.File({}, {"x": tensor})))["x"]
    theirs = gguf.dequantize(np.frombuffer(stored, np.uint8).reshape(rows, -1), gguf.GGMLQuantizationType[encoding])
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)
    if encoding in gguf_files.BLOCKS:
        np.testing.assert_allclose(rows_of(encoding, stored, theirs.shape), theirs, rtol=0, atol=1e-6)


@pytest.mark.parametrize("encoding", ["Q4_1", "Q5_1"])
def test_a_block_of_one_value_is_its_minimum(encoding):
    values = np.float32([[0.375] * 32 + [0] * 32 + [-60_000] * 32])
    stored = gguf.quantize(values, gguf.GGMLQuantizationType[encoding]).tobytes()
    np.testing.assert_array_equal(rows_of(encoding, stored, values.shape), values)


def test_the_types_have_the_gguf_packages_names():
    assert {kind.value: kind.name for kind in gguf.GGMLQuantizationType}.items() <= NAMES.items()


def test_every_kind_of_key_that_the_gguf_package_writes_is_read(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "keys.gguf", "llama")
    numbers = {"uint8": 200, "int8": -3, "uint16": 60_000, "int16": -9, "uint32": 2**31, "int32": -5, "uint64": 2**63}
    numbers |= {"int64": -(2**40), "float32": 0.5, "float64": 0.1, "bool": True, "string": "naïve"}
    for kind, value in numbers.items():
        getattr(writer, f"add_{kind}")(kind, value)
    writer.add_array("texts", ["a", "", "▁é"])
    writer.add_array("reals", [1.5, -2.0])
    writer.add_custom_alignment(256)
    writer.add_tensor("first", np.float32([1, 2, 3]))
    writer.add_tensor("second", np.float16([[4, 5], [6, 7], [8, 9]]))
    for part in ("header", "kv_data", "tensors"):
        getattr(writer, f"write_{part}_to_file")()
    writer.close()
    data = (tmp_path / "keys.gguf").read_bytes()
    keys = read_header(data, bounds_of()).keys
    assert {kind: keys.values[kind] for kind in numbers} == numbers
    assert (keys.texts("texts"), keys.numbers("reals").tolist()) == (["a", "", "▁é"], [1.5, -2])
    weights = {name: x.tolist() for name, x in decoders.weights_of(data).items()}
    assert weights == {"first": [1, 2, 3], "second": [[4, 5], [6, 7], [8, 9]]}
