"""These also run under QEMU, whose Debian Bookworm has the oldest Pillow that we allow."""

import numpy as np
import pytest

Image = pytest.importorskip("PIL.Image")


def saved_and_read(image, path, **options):
    from pineon.cli.photos import read_photo

    image.save(path, **options)
    return read_photo(path).pixels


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


@pytest.mark.parametrize(("suffix", "options"), [("png", {}), ("tif", {}), ("tif", {"compression": "tiff_lzw"})])
@pytest.mark.parametrize(("orientation", "turns"), [(6, -1), (3, 2), (8, 1)])
def test_a_photo_is_turned_upright(tmp_path, suffix, options, orientation, turns):
    pixels, exif = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), Image.Exif()
    exif[0x0112] = orientation
    options = {**options, "tiffinfo": dict(exif)} if suffix == "tif" else {"exif": exif}
    photo = saved_and_read(Image.fromarray(pixels), tmp_path / f"p.{suffix}", **options)
    np.testing.assert_array_equal(photo, np.rot90(pixels, turns))


@pytest.mark.parametrize(
    ("levels", "dtype", "suffix"),
    [
        ([0, 512, 1023], np.uint16, "png"),
        ([0, 2048, 4095], np.uint16, "tif"),
        ([0, 128, 255], np.int32, "tif"),
        ([0, 128, 255], np.uint16, "png"),
        ([0, 2**19, 2**20], np.int32, "tif"),
        ([-1, 0, 1], np.float32, "tif"),
        ([np.nan, 0.5, 1.2], np.float32, "tif"),
    ],
)
def test_deep_photos_use_the_bits_that_they_fill(tmp_path, levels, dtype, suffix):
    photo = saved_and_read(Image.fromarray(np.array([levels], dtype)), tmp_path / f"p.{suffix}")
    np.testing.assert_allclose(photo[0, :, 0], [0, 128, 255], atol=1)


@pytest.mark.host
@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_deep_colour_too(tmp_path, suffix, white):
    from pineon.cli.photos import read_photo

    cv2, path = pytest.importorskip("cv2"), tmp_path / f"p.{suffix}"
    cv2.imwrite(str(path), np.uint16([[[white, white // 2 + 1, 0]]]))
    np.testing.assert_allclose(read_photo(path).pixels, [[[0, 128, 255]]], atol=1)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_decoded_small_and_knows_its_extent(tmp_path, orientation):
    from pineon.cli.photos import read_photo

    image, exif = Image.new("RGB", (803, 400), (200, 0, 0)), Image.Exif()
    exif[0x112] = orientation
    image.save(tmp_path / "p.jpg", exif=exif)
    pixels, extent = read_photo(tmp_path / "p.jpg", least_side=90)
    order = slice(None, None, 1 if orientation == 1 else -1)
    assert (pixels.shape[:2], extent) == ((100, 201)[order], (400, 803)[order])
