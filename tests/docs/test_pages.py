"""Every Python example in the manual runs, and every link leads somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pineon
import pytest
from support import corpus, language_files, videos, voice_files

pytestmark = pytest.mark.host

TOP = Path(__file__).resolve().parents[2]
PAGES = sorted([*TOP.glob("*.md"), *TOP.glob("docs/*.md")])
EXAMPLE = re.compile(r"(?ms)^```python\n(.*?)^```")
CAMERA = "import numpy, support.cameras as c; Picamera2 = lambda: c.Picamera2([numpy.zeros((720, 1280, 3))])"


def as_script(text):
    """The page with all but its examples blanked, so that a traceback gives the page's own line numbers."""
    script = ""
    for example in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, example.start(1)) - script.count("\n")) + example[1]
    return script


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = as_script(page.read_text())
    if re.search(r"\.(onnx|tflite|png|jpg|bmp)\b['\"]", script):
        corpus.photo("astronaut.png")  # skips where there is no corpus
    voices = map(voice_files.path, re.findall(r"silero\w*\.onnx|wake_\w+\.tflite", script))
    minds = map(language_files.path, re.findall(r"smollm2\.\w+\.gguf", script))
    for file in {
        *corpus.FOLDER.glob("models/*"),
        *corpus.FOLDER.glob("photos/*"),
        *voices,
        *minds,
    }:
        (tmp_path / file.name).symlink_to(file)
    if "clip.mp4" in script:
        videos.write(tmp_path / "clip.mp4", videos.noise(3))
    (tmp_path / page.name).write_text(script)
    (tmp_path / "picamera2.py").write_text(CAMERA)
    environment = {**os.environ, "PYTHONPATH": f"{Path(pineon.__file__).resolve().parents[1]}:{TOP / 'tests'}"}
    done = subprocess.run([sys.executable, page.name], cwd=tmp_path, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_contributors_excerpts_are_in_the_source():
    files = [*TOP.glob("src/**/*.py"), *TOP.glob("src/**/*.[ch]pp"), *TOP.glob("tests/compiler/**/*.py")]
    source = " ".join(word for file in files for word in file.read_text().split())
    excerpts = re.findall(r"(?s)```(?:py|cpp)\n(.*?)```", (TOP / "CONTRIBUTING.md").read_text())
    assert len(excerpts) >= 3
    assert [excerpt for excerpt in excerpts if " ".join(excerpt.split()) not in source] == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_source_files_that_a_page_names_exist(page):
    files = [str(file) for folder in ("src", "include", "tests", "tools") for file in (TOP / folder).rglob("*.*")]
    named = re.findall(r"`([\w/]+\.(?:py|cpp|hpp))`", (TOP / page).read_text())
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
