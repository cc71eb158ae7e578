import os

import numpy as np
import pytest
from pineon.cli.console import CommandError
from pineon.cli.label_files import embedded_labels, read_labels
from pineon.cli.labels import aligned
from pineon.cli.writing import write_whole

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")


def saved_and_read(image, path, **options):
    from pineon.cli.photos import read_photo

    image.save(path, **options)
    return read_photo(path)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("1", 1, "png", [255] * 3),
        ("L", 90, "png", [90] * 3),
        ("LA", (0, 0), "png", [255] * 3),
        ("P", (10, 20, 30), "gif", [10, 20, 30]),
        ("RGBA", (0, 100, 255, 51), "png", [204, 224, 255]),
        ("CMYK", (255, 0, 0, 0), "jpg", [0, 255, 255]),
        ("I;16", 100 * 257, "png", [100] * 3),
        ("I;16", 100 * 257, "tif", [100] * 3),
        ("F", 0.2, "tif", [51] * 3),
    ],
)
def test_photos_of_every_kind_become_rgb(tmp_path, mode, colour, suffix, expected):
    photo = saved_and_read(Image.new(mode, (3, 2), colour), tmp_path / f"p.{suffix}")
    assert (photo.shape, photo.dtype) == ((2, 3, 3), np.uint8)
    np.testing.assert_allclose(photo[0, 0], expected, atol=1)


def test_a_photo_is_turned_upright(tmp_path):
    pixels, exif = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    photo = saved_and_read(Image.fromarray(pixels), tmp_path / "p.png", exif=exif)
    np.testing.assert_array_equal(photo, np.rot90(pixels, -1))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\xef\xbb\xbfcat\r\ndog\r\n\r\n", {0: "cat", 1: "dog"}),
        ("café\n".encode("utf-16"), {0: "café"}),
        (b"caf\xe9", {0: "café"}),
        (b"cat\n\ndog", {0: "cat", 2: "dog"}),
        (b"0  cat\n12: stop sign\n", {0: "cat", 12: "stop sign"}),
        (b"n01440764 tench", {0: "tench"}),
        (b"10 euros\n20 euros", {0: "10 euros", 1: "20 euros"}),
        (b"0\n1\n", {0: "0", 1: "1"}),
    ],
)
def test_label_files(tmp_path, data, expected):
    (tmp_path / "labels").write_bytes(data)
    assert read_labels(tmp_path / "labels") == expected


def test_labels_from_metadata_and_slips_by_one():
    assert embedded_labels([], {"names": "{0: 'cat', 1: \"o'clock\"}"}) == {0: "cat", 1: "o'clock"}
    assert aligned({0: "background", 1: "cat"}, 1) == {0: "cat"}
    assert aligned({0: "cat"}, 2) == {0: "background", 1: "cat"}


def test_a_failed_write_leaves_what_was_there(tmp_path):
    def fail(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(CommandError, match="No space"):
        write_whole(tmp_path / "out", fail)
    assert (os.listdir(tmp_path), (tmp_path / "out").read_bytes()) == (["out"], b"old")
