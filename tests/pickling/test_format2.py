import io
import os
import pickle

import numpy as np
import pineon
import pytest

onnx = pytest.importorskip("onnx")
from support import onnx_files  # noqa: E402

pytestmark = pytest.mark.host
X = np.float32([1, 2, 3, 4])


class OnlyRestore(pickle.Unpickler):
    def find_class(self, module, name):
        assert (module, name) == ("pineon.pickling", "restore")
        return super().find_class(module, name)


def again(value):
    return OnlyRestore(io.BytesIO(pickle.dumps(value))).load()


def saved(folder, free=False, external=False):
    model = onnx_files.model_of([onnx_files.node("Mul", ["x", "w"], ["y"])], {"x": X}, {"w": X})
    if free:
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    onnx.save(model, folder / "m.onnx", save_as_external_data=external, location="w.bin", size_threshold=0)
    return folder / "m.onnx"


def test_layers_and_preparers_are_plain_data():
    q, rng = pineon.Quantization, np.random.default_rng(0)
    steps = {"input_quantization": q(0.1), "weight_quantization": q([0.1, 0.2], 0, 0), "output_quantization": q(9.0)}
    image = rng.integers(-99, 99, (1, 2, 4, 4), np.int8)
    layer = pineon.DepthwiseConv2d(image.reshape(2, 1, 4, 4), padding=(1, 2), layout="NCHW", **steps)
    np.testing.assert_array_equal(again(layer)(image), layer(image))
    like = pineon.TensorSpec("x", (1, 3, 3, 1), np.dtype("i1"), q(0.3, 7))
    preparer = pineon.image.Preparer(like=like, format="UYVY", matrix="bt709", roi=pineon.Region(0, 0, 2, 3))
    frame = rng.integers(0, 256, (4, 4, 2), np.uint8)
    np.testing.assert_array_equal(again(preparer)(frame)[0], preparer(frame)[0])


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("external", [False, True])
def test_a_pickle_does_not_need_the_files(tmp_path, free, external):
    model = again(pineon.load(saved(tmp_path, free, external), threads=2, limits=pineon.Limits(nodes=9)))
    for file in tmp_path.iterdir():
        file.unlink()
    assert (again(model).threads, again(model)(X).tolist()) == (2, [1, 4, 9, 16])


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("name", ["m.onnx", "w.bin"])
@pytest.mark.parametrize("change", ["edit", "remove"])
def test_a_pickle_never_holds_other_weights_than_were_loaded(tmp_path, free, name, change):
    model, file = pineon.load(saved(tmp_path, free, external=name == "w.bin")), tmp_path / name
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(X.tobytes(), (-X).tobytes()))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    if change == "remove":
        file.unlink()
    assert again(model)(X).tolist() == [1, 4, 9, 16]


def test_a_model_from_bytes_or_a_pipe_pickles(tmp_path):
    data = bytearray(saved(tmp_path).read_bytes())
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    models = pineon.load(data), pineon.load(f"/dev/fd/{reader}")
    os.close(reader)
    data.clear()
    assert [again(model)(X).tolist() for model in models] == [[1, 4, 9, 16]] * 2


def test_a_later_format_is_refused_by_name():
    restore, (_, kind, data), _ = pineon.Linear(np.eye(2, dtype=np.float32)).__reduce__()
    with pytest.raises(pineon.ModelError, match="format 3"):
        restore(3, kind, data)
