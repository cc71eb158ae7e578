"""`.venv`: the linters, the oracles and this machine's build of pineon."""

from __future__ import annotations

import os
from pathlib import Path

from tools import provision, wheels
from tools.shell import CACHE, TOP, Failure, Word, run

BIN = TOP / ".venv/bin"
MEDIAPIPE = CACHE / "mediapipe"  # an oracle that needs an older NumPy


def install_tools(everything: bool) -> str:
    more = "language", "whisper", "whisper-no-deps", "more-packages", "more-packages-no-deps"
    provision.venv(BIN.parent, "pytest", "test", "test-no-deps", "formats", "packages", *more * everything)
    if everything:
        provision.venv(MEDIAPIPE, "mediapipe", "mediapipe-no-deps")
    try:
        provision.venv(BIN.parent, "torch", "yolo", "yolo-no-deps")
    except Failure:
        return "pip finds no CPU build of PyTorch, so its tests are skipped; add its CPU index to PIP_EXTRA_INDEX_URL"
    return ""


def install_pineon() -> str:
    wheel = wheels.native()
    run(provision.venv(BIN.parent) / "pip", "install", "--quiet", "--no-index", "--no-deps", "--force-reinstall", wheel)
    return wheel.name


def environment() -> dict[str, Word]:
    return {"PATH": f"{BIN}:{provision.build_tools()}:{os.environ['PATH']}"}


def pytest(python: Path) -> list[Word]:
    # Several runs share the checkout, and none of them needs pytest's cache.
    return [python, "-m", "pytest", "-q", "-ra", "--durations=8", "-p", "no:cacheprovider"]
