import io
import json
import zipfile

import numpy as np
import pytest
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")


@pytest.fixture
def run(command, tmp_path):
    Image.new("RGB", (128, 128)).save(tmp_path / "p.png")

    def report(*outputs, words=(), **metadata):
        model = canned_model(tmp_path / "m.onnx", *outputs, **metadata)
        report = command("run", model, tmp_path / "p.png", "--json", *words)
        return report["results"][0], " ".join(report["notes"])

    return report


def table(*extra, classes=1):
    """168 candidates, of which one holds the last class."""
    columns = np.tile(np.float32([0.5, 0.5, 0.5, 0.25, *[0] * classes, *extra]), (168, 1))
    columns[7, 3 + classes] = 0.6
    return columns.T[None]


def test_a_pose_table(run, tmp_path):
    pose = table(*[0.25, 0.75, 0.9] * 17)
    for options in ({"task": "pose", "names": {0: "person"}, "kpt_shape": [17, 3]}, {"words": ["--task", "keypoints"]}):
        result, _ = run(pose, **options | {"words": [*options.get("words", ()), "-o", tmp_path / "out.png"]})
        (found,) = result["found"]
        assert (result["task"], found["class"], found["box"]) == ("keypoints", 0, [32, 48, 96, 80])
        np.testing.assert_allclose(found["keypoints"], [[32, 96, 0.9]] * 17)
        assert np.asarray(Image.open(tmp_path / "out.png"))[96, 32].any()


def test_a_rotated_box_table(run):
    for options in ({"task": "obb", "names": {0: "plane", 1: "ship"}}, {"words": ["--task", "rotated_boxes"]}):
        (found,) = run(table(np.pi / 4, classes=2), **options)[0]["found"]
        assert (found["class"], found["score"]) == (1, pytest.approx(0.6))
        np.testing.assert_allclose(
            found["corners"], [[52.7, 30.1], [97.9, 75.3], [75.3, 97.9], [30.1, 52.7]], atol=0.11
        )


def test_slanted_neighbours_both_stay(run):
    ships = np.zeros((1, 6, 168))
    ships[0, :, :3] = np.transpose(
        [[x, y, 50, 3, score, 0.78] for x, y, score in [(30, 34, 0.9), (34, 30, 0.8), (31, 35, 0.7)]]
    )
    assert [round(found["score"], 1) for found in run(ships, task="obb")[0]["found"]] == [0.9, 0.8]


def test_mask_coefficients_are_no_classes(run):
    result, _ = run(table(*[0.9] * 32, classes=2), np.ones((1, 32, 16, 16)), task="segment", names={0: "a", 1: "b"})
    assert [found["label"] for found in result["found"]] == ["b"]


@pytest.mark.parametrize("extra", [[0.78], [0.25, 0.75, 0.9] * 17, [40, 50, 0.9] * 17])
def test_a_table_that_could_be_several_things_is_not_guessed(run, extra):
    result, notes = run(table(*extra, classes=2))
    assert (result["task"], result["found"]) == ("raw", [])
    assert "keypoints or an angle" in notes
    assert "--task" in notes


def test_ultralytics_classifier_takes_fractions(run):
    assert "--mean 0 --std 255 --fit crop" in run(np.full((1, 1000), 0.001), task="classify")[1]


def test_ultralytics_zipped_metadata(command, tmp_path):
    pytest.importorskip("ai_edge_litert")
    from support.tflite_files import Op, const, fed, model_of, out, pack

    pose, photo = table(0.25, 0.75, 0.9), fed(np.zeros((1, 64, 64, 3)), "f4")
    model, _ = model_of(Op("ABS", [const(pose)], [out()]), Op("NEG", [photo], [out()]))
    file = io.BytesIO(pack(model))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "metadata.json", json.dumps({"task": "pose", "names": {0: "men's 7\" boot"}, "kpt_shape": [1, 3]})
        )
    (tmp_path / "m.tflite").write_bytes(file.getvalue())
    Image.new("RGB", (64, 64)).save(tmp_path / "p.png")
    (result,) = command("run", tmp_path / "m.tflite", tmp_path / "p.png", "--json")["results"]
    assert (result["task"], [found["label"] for found in result["found"]]) == ("keypoints", ["men's 7\" boot"])


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(0, 1, []), (0, 255, ["--output-range", "0,255"]), (-1, 1, ["--output-range", "-1,1"])],
)
def test_a_pictures_range_is_its_inputs_unless_it_is_given(run, tmp_path, low, high, words):
    ramp = np.tile(np.linspace(low, high, 64), (1, 1, 64, 1))
    run(ramp, words=["--task", "picture", "--normalize", "unit", *words, "-o", tmp_path / "out.png"])
    np.testing.assert_allclose(np.asarray(Image.open(tmp_path / "out.png"))[0], np.linspace(0, 255, 64), atol=0.6)


def test_only_as_many_objects_as_are_asked_for(run):
    boxes = np.zeros((1, 5, 168))
    boxes[0, :, :3] = np.transpose([[x, 30, 8, 8, score] for x, score in [(10, 0.5), (30, 0.9), (50, 0.7)]])
    result, _ = run(boxes, words=["--max-objects", 2])
    assert [round(found["score"], 1) for found in result["found"]] == [0.9, 0.7]


def test_unknown_levels_stop_it_before_any_photo_but_not_before_an_array(command, tmp_path):
    model = canned_model(tmp_path / "m.onnx", np.arange(1000)[None], last="Softmax")
    Image.new("RGB", (8, 8)).save(tmp_path / "p.png")
    out, err = command("run", model, tmp_path / "p.png", status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert "--normalize imagenet" in err
    assert "class 999" in command("run", model, tmp_path / "p.png", "--normalize", "imagenet")[0]
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 64, 64), np.float32))
    assert "class 999" in command("run", model, tmp_path / "x.npy")[0]


def test_an_unknown_family_is_left_raw_with_a_note(run):
    result, notes = run(np.ones((1, 7, 3)), words=["--normalize", "unit"])
    assert result["task"] == "raw"
    assert "1x7x3" in notes


def test_a_folder_is_read_as_far_as_pillow_can_and_the_rest_is_named(command, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("a.jp2", "b.tga"):
        Image.new("RGB", (8, 8)).save(folder / name)
    (folder / "c.heic").write_bytes(b"ftypheic")
    model = canned_model(tmp_path / "m.onnx", [[0.2, 0.8]], last="Softmax")
    report = command("run", model, folder, "--json", "--normalize", "unit")
    assert [result["task"] for result in report["results"]] == ["classes"] * 2
    assert "c.heic" in report["notes"][0]
