"""Files that are not models, or not whole ones, are named for what they are."""

import gc
import gzip
import io
import pickle
import sys
import zipfile

import numpy as np
import pineon
import pytest
from pineon import formats
from support import corpus

pytestmark = pytest.mark.host


def archive(member):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        file.writestr(member, "x")
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS pointer"),
        (b"\n\n\n<!DOCTYPE html>\n<html lang='en'>", "HTML page"),
        (b"\xef\xbb\xbf<html><head>", "HTML page"),
        (b"404: Not Found", "text, starting '404: Not Found'"),
        (b"", "empty"),
        (b"\x1c\0\0\0TF", "cut off"),
        (pickle.dumps({"weights": 1}), "pickle"),
        (archive("model.tflite"), "zip archive"),
        (gzip.compress(b"model"), "gzip"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b'\x10\0\0\0\0\0\0\0{"a":', "safetensors"),
        (bytes(range(255, 0, -1)), "not an ONNX or TFLite model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files(data, message):
    with pytest.raises(pineon.ModelError, match=message):
        pineon.load(data)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_pytorch_checkpoint(zipped):
    torch, file = pytest.importorskip("torch"), io.BytesIO()
    torch.save({"weights": torch.ones(2)}, file, _use_new_zipfile_serialization=zipped)
    with pytest.raises(pineon.ModelError, match="it is a PyTorch checkpoint"):
        pineon.load(file.getvalue())


@pytest.mark.parametrize("name", ["kws_ref_model.tflite", "vww_96_int8.tflite", "micro_kws_m_static_qdq.onnx"])
def test_a_download_cut_off_anywhere(name):
    data = corpus.model(name).read_bytes()
    for length in (*range(40), *np.linspace(40, len(data) - 16, 40, dtype=int)):
        with pytest.raises(pineon.ModelError, match="cut off"):
            formats.read(data[:length])


def test_content_decides_and_not_the_name(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(corpus.model("kws_ref_model.tflite").read_bytes())
    for source in (path, str(path), bytearray(path.read_bytes()), memoryview(path.read_bytes())):
        assert formats.read(source).format == "tflite"


@pytest.mark.parametrize("name", ["kws_ref_model.tflite", "micro_kws_m_static_qdq.onnx"])
def test_reading_leaves_no_cycle_to_hold_the_file(name):
    data = corpus.model(name).read_bytes()
    gc.disable()
    try:
        before = sys.getrefcount(data)
        formats.read(data)
        assert sys.getrefcount(data) == before
    finally:
        gc.enable()


def test_sources_that_are_no_model(tmp_path):
    with pytest.raises(FileNotFoundError):
        formats.read(tmp_path / "absent.onnx")
    for source in (3, None, "a\0b"):
        with pytest.raises(pineon.ArgumentError):
            formats.read(source)
