"""An entry that cannot be trusted costs only time."""

import errno
import os
import random

import pineon
import pytest
from pineon import _native
from support import large_weights
from support.large_weights import bits, picture

pytestmark = pytest.mark.host


def misses_and_is_mended(path, cache, **options):
    expected = bits(pineon.load(path, **options).run(picture()))
    models = [pineon.load(path, cache=cache, **options) for _ in range(2)]
    return [(model.cached, bits(model.run(picture()))) for model in models] == [(False, expected), (True, expected)]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_overwritten_at_the_same_size_and_time(path, cache, request, is_old):
    if is_old:
        request.getfixturevalue("settled")
    other, before = large_weights.images(1), path.stat()
    pineon.load(path, cache=cache)
    with path.open("r+b") as file:
        file.write(other)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and misses_and_is_mended(path, cache)
    assert len([*cache.iterdir()]) == 1 and len([*cache.glob("*/*.weights")]) == 1


@pytest.mark.parametrize("is_old", [False, True])
def test_other_external_weights(tmp_path, cache, request, is_old):
    import onnx

    if is_old:
        request.getfixturevalue("settled")
    for seed, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        model = onnx.load_from_string(large_weights.images(seed))
        onnx.save(model, tmp_path / name / "m.onnx", save_as_external_data=True, location="w.bin")
    path = tmp_path / "a/m.onnx"
    assert misses_and_is_mended(path, cache)
    (tmp_path / "a/w.bin").write_bytes((tmp_path / "b/w.bin").read_bytes())
    assert misses_and_is_mended(path, cache)
    (tmp_path / "a/w.bin").unlink()
    with pytest.raises(pineon.ModelError, match=r"w\.bin"):
        pineon.load(path, cache=cache)


def test_a_file_that_was_only_touched_is_a_hit(path, cache, settled):
    pineon.load(path, cache=cache)
    path.write_bytes(path.read_bytes())
    assert pineon.load(path, cache=cache).cached


def test_a_file_that_is_gone_is_an_error(path, cache, settled):
    pineon.load(path, cache=cache)
    path.unlink()
    with pytest.raises(FileNotFoundError):
        pineon.load(path, cache=cache)


def test_other_options(path, cache):
    pineon.load(path, cache=cache)
    assert misses_and_is_mended(path, cache, precision="int8")
    assert misses_and_is_mended(path, cache, outputs=["t0_0"])
    with pytest.raises(pineon.LimitError):
        pineon.load(path, cache=cache, limits=pineon.Limits(multiply_adds=1000))
    assert pineon.load(path, cache=cache).cached


def test_another_cpu(path, cache):
    from support import kernel_sets

    pineon.load(path, cache=cache)
    isa, core = _native.cpu()
    with kernel_sets.assume(kernel_sets.KernelSet(isa, "cortex-a72" if core == "cortex-a53" else "cortex-a53")):
        assert misses_and_is_mended(path, cache)


def test_another_builds_entry_is_replaced(path, cache, monkeypatch):
    pineon.load(path, cache=cache)
    [old] = cache.iterdir()
    monkeypatch.setattr("pineon.cache.entry.__version__", "99")
    assert misses_and_is_mended(path, cache)
    assert not old.exists()


def test_another_models_entry_under_this_ones_name(path, cache, tmp_path):
    pineon.load(path, cache=cache)
    [own] = cache.iterdir()
    own.rename(tmp_path / "aside")
    pineon.load(large_weights.images(1), cache=cache)
    next(cache.iterdir()).rename(own)
    assert misses_and_is_mended(path, cache)


def cut(file, generator):
    os.truncate(file, generator.choice([0, generator.randrange(file.stat().st_size), file.stat().st_size - 1]))


def garbled(file, generator):
    data = bytearray(file.read_bytes())
    for at in range(start := generator.randrange(len(data) - 128), start + 128):  # more than a gap between entries
        data[at] ^= 1 << generator.randrange(8)
    file.write_bytes(data)


def made_a_pipe(file, _):
    file.unlink()
    os.mkfifo(file)


def linked(file, _):
    file.symlink_to(file.rename(file.parents[2] / "elsewhere"))


@pytest.mark.parametrize("name", ["index", "*.weights"])
@pytest.mark.parametrize(
    "damage", [cut, garbled, made_a_pipe, linked, lambda file, _: file.unlink(), lambda file, _: file.chmod(0o666)]
)
def test_a_damaged_entry(path, cache, name, damage):
    pineon.load(path, cache=cache)
    for seed in range(4 if damage in (cut, garbled) else 1):
        damage(next(cache.glob(f"*/{name}")), random.Random(seed))
        assert misses_and_is_mended(path, cache)


def test_an_entry_that_others_may_write_to(path, cache):
    pineon.load(path, cache=cache)
    next(cache.iterdir()).chmod(0o777)
    assert misses_and_is_mended(path, cache)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_entry(path, cache):
    expected = bits(pineon.load(path, cache=cache).run(picture()))
    os.chown(next(cache.iterdir()), 12345, 12345)
    model = pineon.load(path, cache=cache)
    assert not model.cached and bits(model.run(picture())) == expected


def test_a_folder_that_cannot_be_made(path):
    model = pineon.load(path, cache=path / "inside a file")
    assert not model.cached and bits(model.run(picture())) == bits(pineon.load(path).run(picture()))


@pytest.mark.parametrize("syncs", [0, 1])
def test_a_disk_that_fills_up_leaves_nothing_behind(path, cache, monkeypatch, syncs):
    countdown = iter(range(syncs, -9, -1))

    def fsync(descriptor):
        if next(countdown) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        model = pineon.load(path, cache=cache)
    assert bits(model.run(picture())) == bits(pineon.load(path).run(picture()))
    assert not [*cache.glob("*/*")] and misses_and_is_mended(path, cache)
