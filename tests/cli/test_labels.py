import numpy as np
import pytest
from pineon import ArgumentError
from pineon.cli.console import note
from pineon.vision.label_files import embedded_labels, read_labels
from pineon.vision.labels import aligned
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")
PETS = {0: "cat", 1: "dog"}


@pytest.fixture
def read(tmp_path):
    def labels(text, name="labels.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_labels(tmp_path / name, note)

    return labels


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        ("txt", "cat\r\ndog\r\n\r\n", PETS),
        ("txt", "cat\n\ndog", {0: "cat", 2: "dog"}),
        ("txt", "0  cat\n12: stop sign\n", {0: "cat", 12: "stop sign"}),
        ("txt", "1 cat\n2 dog", {1: "cat", 2: "dog"}),
        ("txt", "0 Class 1\n1 Class 2", {0: "Class 1", 1: "Class 2"}),
        ("txt", "n01440764 tench, Tinca tinca", {0: "tench, Tinca tinca"}),
        ("txt", "# classes\n\ncat\n# more\ndog", PETS),
        ("txt", "#classes\ncat\ndog", PETS),
        ("json", '["cat", "dog"]', PETS),
        ("json", '{"1": "dog", "0": "cat"}', PETS),
        ("json", '{"dog": 1, "cat": 0}', PETS),
        ("json", '{"0": ["n01", "cat"], "1": ["n02", "dog"]}', PETS),
        ("json", '{"layers": 4, "id2label": {"0": "cat", "1": "dog"}}', PETS),
        ("json", '{"categories": [{"id": 3, "name": "car"}]}', {3: "car"}),
        ("txt", "{0: 'cat',\n 1: 'dog'}", PETS),
        ("yaml", "path: ../pets\nnames:\n  0: cat # small\n  1: dog\n", PETS),
        ("yaml", "nc: 2\nnames: [no, 007]", {0: "no", 1: "007"}),
        ("csv", 'index,mid,display_name\n0,/m/09x0r,Speech\n1,/m/0ytgt,"Child, kid"', {0: "Speech", 1: "Child, kid"}),
        ("csv", "Nr;Tier\r\n1;dog\r\n0;cat\r\n", PETS),
        ("csv", "name\ncat\ndog", PETS),
        ("csv", "cat,0\ndog,1", PETS),
        ("csv", "cat,dog", PETS),
        ("csv", "/m/01yrx,cat\n/m/0bt9lr,dog", PETS),
        ("tsv", "id\tlabel\tphotos\n0\tcat\t31\n1\tdog\t9", PETS),
        (
            "pbtxt",
            'item {\n name: "/m/01"\n id: 1\n display_name: "caf\\303\\251 {"\n keypoints { id: 7 }\n}',
            {1: "café {"},
        ),
        ("pbtxt", "# map\nitem { id: 2 name: 'dog' }\nitem { id: 1 name: 'cat' }", {1: "cat", 2: "dog"}),
    ],
)
def test_formats(read, suffix, text, expected):
    assert read(text, f"labels.{suffix}") == expected


@pytest.mark.parametrize(
    "names",
    [
        ["1 cent", "2 cents", "5 cents"],
        ["0 fingers", "1 finger", "2 fingers"],
        ["10 euros", "20 euros"],
        ["1.5 litres", "2.5 kilos"],
        ["0", "1"],
        ["#", "$", "[", "\u3000"],
        ["#cats", "#dogs"],
        ["[PAD]", "[UNK]"],
        ["label, printed", "tag"],
    ],
)
def test_names_that_look_like_syntax(read, names):
    assert read("\n".join(names)) == dict(enumerate(names))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["café", "Größe\nÖl", "å\nä\nö", "€5\nmen\u2019s", "±\n°C\n½\n!\n@\n§"])
def test_encodings(read, encoding, text):
    assert [*read(text, encoding=encoding).values()] == text.split("\n")


def test_another_code_page_is_not_taken_silently(read, capsys):
    read("кошка\nсобака", encoding="cp1251")  # noqa: RUF001
    assert "save it as UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("a.txt", "", "no names"),
        ("a.txt", "c\0a\0t\0", "not text"),
        ("a.json", '["cat", "dog"', "line 1"),
        ("a.json", '{"size": "big"}', "no list of names"),
        ("a.yaml", "names: [cat", "line 1"),
        ("a.csv", "id,english,french\n0,cat,chat", "english or french"),
    ],
)
def test_what_cannot_be_read_is_explained(read, name, text, says):
    with pytest.raises(ArgumentError, match=f"{name}.*{says}"):
        read(text, name)


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ({0: "background", 1: "cat", 2: "dog"}, 2, PETS),
        ({1: "cat", 2: "dog"}, 2, PETS),
        (dict.fromkeys(range(1000), "x"), 1001, {0: "background"} | dict.fromkeys(range(1, 1001), "x")),
        (PETS, 3, PETS),
        (PETS, 1, PETS),
        (dict.fromkeys(range(999), "x"), 1000, dict.fromkeys(range(999), "x")),
    ],
)
def test_a_list_is_shifted_only_on_evidence_and_both_counts_are_said(labels, classes, expected):
    notes = []
    assert aligned(labels, classes, notes.append) == expected
    assert f"{len(labels)} labels for the model's {classes} classes" in notes[0]
    assert aligned(PETS, 2, notes.append) == PETS
    assert len(notes) == 1


@pytest.mark.parametrize("text", ["???\nperson\nbicycle\ncar", "person\nbicycle\ncar", "1 person\n2 bicycle\n3 car"])
def test_the_post_process_counts_no_background(command, tmp_path, text):
    model = canned_model(tmp_path / "m.onnx", [[[0, 0, 0.4, 0.4], [0.5, 0.5, 1, 1]]], [[0, 2]], [[0.9, 0.8]], [2])
    Image.new("RGB", (8, 8)).save(tmp_path / "p.png")
    (tmp_path / "labels").write_text(text)
    report = command("run", model, tmp_path / "p.png", "--labels", tmp_path / "labels", "--json", "--std", 1)
    assert [found["label"] for found in report["results"][0]["found"]] == ["person", "car"]
    assert ("label 1 names class 0" in " ".join(report["notes"])) == (not text.startswith("person"))


def test_names_are_printed_as_they_are_written(command, tmp_path):
    names = ["men's 7\" boot", "a\u00a0b", "c\u3000d", "e\u200cf", "g\x1b[2J\u202e"]
    assert embedded_labels([], {"names": str(dict(enumerate(names)))}) == dict(enumerate(names))
    model = canned_model(tmp_path / "m.onnx", np.full((1, 5), 0.2), names=dict(enumerate(names)))
    Image.new("RGB", (8, 8)).save(tmp_path / "p.png")
    out, _ = command("run", model, tmp_path / "p.png", "--normalize", "unit")
    printed = [line.partition("%  ")[2] for line in out.split("\n")[1:-1]]
    assert printed == [*names[:4], "g\\x1b[2J\\u202e"]
