"""Frames come out as players show them. The right pictures are worked out here, from the standards."""

import io
import itertools
from fractions import Fraction

import numpy as np
import pineon
import pytest
from pineon.vision import StreamError
from pineon.vision.sources import frames_of
from support import corpus, videos

pytestmark = pytest.mark.host
av = pytest.importorskip("av")
Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")

COLOURS = np.uint8([[[200, 30, 40], [20, 180, 60], [40, 50, 220]], [[230, 220, 30], [20, 20, 20], [235] * 3]])
PATCHES = COLOURS.repeat(16, 0).repeat(16, 1)
SIGNS = list(itertools.product((1, -1), repeat=2))
DISPLAY_MATRICES = [(x, 0, 0, y) for x, y in SIGNS] + [(0, x, y, 0) for x, y in SIGNS]
# By their numbers in H.273: the shares of red and blue in luma.
SHARES = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 5: (0.299, 0.114), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


def shown(stored, a, b, c, d):
    """Each (x, y) goes to (a x + c y, b x + d y)."""
    y, x = np.indices(stored.shape[:2])
    across, down = a * x + c * y, b * x + d * y
    result = np.empty((np.ptp(down) + 1, np.ptp(across) + 1, 3), np.uint8)
    result[down - down.min(), across - across.min()] = stored
    return result


def assert_shows(frame, colours, shape, atol=6):
    assert frame.shape == frame.pixels.shape == (*shape, 3)
    rows, columns = (np.int64((np.arange(n) + 0.5) * side / n) for n, side in zip(colours.shape, shape, strict=False))
    np.testing.assert_allclose(frame.pixels[rows][:, columns], colours, atol=atol)


@pytest.mark.parametrize("matrix", DISPLAY_MATRICES, ids=str)
@pytest.mark.parametrize("aspect", [1, 2])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p"])
def test_display_matrices(tmp_path, matrix, aspect, pixel_format):
    coding = {"x264-params": f"sar={aspect}/1"}
    path = videos.write(tmp_path / "v.mp4", [PATCHES] * 2, pixel_format=pixel_format, coding=coding)
    videos.set_display_matrix(path, *matrix)
    first, second = frames_of(path)
    for frame in first, second:
        assert_shows(frame, shown(COLOURS, *matrix), shown(PATCHES.repeat(aspect, 1), *matrix).shape[:2])


@pytest.mark.parametrize(("codec", "pixel_format"), [("rawvideo", "yuyv422"), ("rawvideo", "rgb24"), ("png", "rgb24")])
def test_packed_pictures_are_mirrored_too(tmp_path, codec, pixel_format):
    path = videos.write(tmp_path / "v.mov", [PATCHES], codec=codec, pixel_format=pixel_format)
    videos.set_display_matrix(path, -1, 0, 0, 1)
    (frame,) = frames_of(path)
    assert_shows(frame, COLOURS[:, ::-1], (32, 48))


@pytest.mark.parametrize("tag", range(1, 9))
def test_a_jpegs_own_tag_counts(tmp_path, tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    Image.fromarray(PATCHES).save(tmp_path / "v.jpg", exif=exif, quality=95)
    (frame,) = frames_of(tmp_path / "v.jpg")
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "v.jpg")))
    assert_shows(frame, upright[8::16, 8::16], upright.shape[:2])


def test_a_png_with_a_colour_profile_does_not_crash_pyav(tmp_path):
    Image.fromarray(PATCHES).save(tmp_path / "v.png", icc_profile=bytes(200))
    for _ in range(3):
        (frame,) = frames_of(tmp_path / "v.png")
        np.testing.assert_array_equal(frame.pixels, PATCHES)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts", "v.avi", "v.h264"])
@pytest.mark.parametrize(("aspect", "width"), [("2/1", 96), ("1/2", 24), ("4/3", 64)])
def test_pixels_are_made_square(tmp_path, name, aspect, width):
    *_, frame = frames_of(videos.write(tmp_path / name, [PATCHES] * 12, coding={"x264-params": f"sar={aspect}"}))
    assert_shows(frame, COLOURS, (32, width))


def test_the_shape_of_pixels_may_change_within_a_stream(tmp_path):
    parts = [
        videos.write(tmp_path / "v.h264", [PATCHES] * 4, coding={"x264-params": f"sar={n}/1"}).read_bytes()
        for n in (2, 3)
    ]
    (tmp_path / "v.h264").write_bytes(b"".join(parts))
    assert [frame.shape[1] for frame in frames_of(tmp_path / "v.h264")] == [96] * 4 + [144] * 4


def test_an_absurd_shape_of_pixels_is_refused(tmp_path):
    path = videos.write(tmp_path / "v.mp4", videos.moving(1, 256), coding={"x264-params": "sar=200/1"})
    with pytest.raises(StreamError, match=r"200 times as wide.* 256 columns 51200"):
        next(frames_of(path))


def test_results_are_in_the_pixels_that_are_shown(tmp_path):
    photo = Image.open(corpus.photo("astronaut.png")).convert("RGB").crop((0, 0, 512, 400))
    stored = np.asarray(photo.resize((512, 200))).transpose(1, 0, 2)
    path = videos.write(tmp_path / "v.mp4", [stored], coding={"x264-params": "sar=2/1"})
    videos.set_display_matrix(path, 0, 1, 1, 0)
    ((_, result),) = pineon.vision.load(corpus.model("yunet_n_320_320.onnx")).stream(path)
    np.testing.assert_allclose(result.boxes, [[180, 60, 270, 177]], atol=8)


def write_tagged(path, pixel_format, matrix, is_full, pixels=PATCHES):
    """Losslessly, from planes that are made here."""
    red, blue = SHARES.get(matrix, SHARES[2])
    y = pixels @ [red, 1 - red - blue, blue]
    u, v = (pixels[..., 2] - y) / (2 - 2 * blue), (pixels[..., 0] - y) / (2 - 2 * red)
    planes = (y, u + 128, v + 128) if is_full else (16 + y * 219 / 255, 128 + u * 224 / 255, 128 + v * 224 / 255)
    picture, is_deep = av.VideoFrame(*y.shape[::-1], pixel_format), "10" in pixel_format
    for plane, values in zip(picture.planes, planes, strict=True):
        rows = np.frombuffer(plane, "<u2" if is_deep else "u1").reshape(plane.height, -1)
        down, across = round(y.shape[0] / plane.height), round(y.shape[1] / plane.width)
        rows[:, : plane.width] = np.rint(values[::down, ::across] * (4 if is_deep else 1))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        stream.width, stream.height, stream.pix_fmt = picture.width, picture.height, pixel_format
        for tagged in stream.codec_context, picture:
            tagged.colorspace, tagged.color_range = matrix, 1 + is_full
        container.mux([*stream.encode(picture), *stream.encode(None)])
    return path


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv444p10le"])
@pytest.mark.parametrize("matrix", SHARES)
@pytest.mark.parametrize("is_full", [False, True])
def test_colour_tags(tmp_path, pixel_format, matrix, is_full):
    (frame,) = frames_of(write_tagged(tmp_path / "v.mkv", pixel_format, matrix, is_full))
    assert_shows(frame, COLOURS, (32, 48), atol=3)


@pytest.mark.parametrize("is_full", [False, True])
def test_colour_tags_at_an_odd_size(tmp_path, is_full):
    (frame,) = frames_of(write_tagged(tmp_path / "v.mkv", "yuv420p", 1, is_full, PATCHES[:31, :47]))
    assert_shows(frame, COLOURS, (31, 47), atol=3)


def test_a_matrix_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(StreamError, match="colour matrix 8"):
        next(frames_of(write_tagged(tmp_path / "v.mkv", "yuv444p", 8, False)))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"v.{suffix}", "libx264") for suffix in ("avi", "h264", "flv", "mpg", "ts", "asf", "mp4", "mkv")),
        *((f"v.{suffix}", "mpeg2video") for suffix in ("avi", "m2v", "mpg")),
        ("v.avi", "mpeg4"),
        ("v.h265", "libx265"),
    ],
)
@pytest.mark.parametrize("rate", [10, Fraction(30000, 1001)], ids=str)
def test_reordered_frames_all_come_at_the_streams_rate(tmp_path, name, codec, rate):
    pictures = np.array(videos.moving(20))
    frames = list(frames_of(videos.write(tmp_path / name, pictures, codec=codec, rate=rate, coding={"bf": "3"})))
    nearest = [np.abs(pictures - frame.pixels.astype(int)).mean(axis=(1, 2, 3)).argmin() for frame in frames]
    assert nearest == [frame.number for frame in frames] == [*range(20)]
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(20) / float(rate), atol=2e-3)


@pytest.mark.parametrize(("name", "codec"), [("v.ts", "libx264"), ("v.mp4", "mpeg4")])
def test_an_avi_that_is_padded_with_empty_frames_is_whole(tmp_path, name, codec):
    source = videos.write(tmp_path / name, videos.moving(30), codec=codec, coding={"bf": "2"})
    with av.open(str(source)) as original, av.open(str(tmp_path / "v.avi"), "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0])
        stream.time_base = Fraction(1, 600)
        for packet in original.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    np.testing.assert_allclose([frame.time for frame in frames_of(tmp_path / "v.avi")], np.arange(30) / 25, atol=2e-3)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts", "v.flv"])
def test_uneven_times_are_kept_and_are_no_damage(tmp_path, name):
    ticks = [0, 1, 2, 9, 10, 30, 31, 32, 33, 34]
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("libx264", rate=25)
        stream.width = stream.height = 64
        for tick, pixels in zip(ticks, videos.moving(10), strict=True):
            picture = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            picture.pts, picture.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    np.testing.assert_allclose([frame.time * 25 for frame in frames_of(tmp_path / name)], ticks, atol=1e-3)


def box(kind, contents):
    return (8 + len(contents)).to_bytes(4) + kind + contents


def test_a_cover_that_comes_first_is_not_the_film(tmp_path):
    path, cover = videos.write(tmp_path / "v.mp4", [PATCHES] * 3), io.BytesIO()
    Image.new("RGB", (80, 80)).save(cover, "JPEG")
    item = box(b"covr", box(b"data", (13).to_bytes(4) + bytes(4) + cover.getvalue()))
    tags = box(b"udta", box(b"meta", bytes(4) + box(b"hdlr", bytes(8) + b"mdirappl" + bytes(9)) + box(b"ilst", item)))
    data = path.read_bytes()
    start = data.rindex(b"moov") - 4
    path.write_bytes(data[:start] + box(b"moov", tags + data[start + 8 :]))
    with av.open(str(path)) as container:
        assert [stream.codec_context.name for stream in container.streams.video] == ["mjpeg", "h264"]
    assert [frame.shape for frame in frames_of(path)] == [PATCHES.shape] * 3


@pytest.mark.parametrize("name", ["v.mp4", "v.mov", "v.mkv"])
def test_a_track_of_one_picture_is_not_the_film(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        still, film = container.add_stream("mjpeg", rate=25), container.add_stream("libx264", rate=25)
        still.width, still.height, still.pix_fmt, film.width, film.height = 80, 80, "yuvj420p", 48, 32
        for stream, count in (still, 1), (film, 5):
            for _ in range(count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(PATCHES, format="rgb24")))
            container.mux(stream.encode(None))
    assert [frame.shape for frame in frames_of(tmp_path / name)] == [PATCHES.shape] * 5
