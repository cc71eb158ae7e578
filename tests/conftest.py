"""Fixtures and options that every test shares."""

import os
import re
import sys

import pytest
from support import corpus


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")
    parser.addoption(
        "--widest-isa",
        action="store_true",
        help="leave out the narrower instruction sets, which the native run and those on older CPUs cover",
    )


def pytest_configure():
    os.environ.pop("PINEON_CACHE", None)


def pytest_ignore_collect(collection_path, config):
    """A module that is wholly for the host is not even imported elsewhere, where its imports may be missing."""
    if config.getoption("markexpr") == "not host" and collection_path.match("test_*.py"):
        return bool(re.search(rb"(?m)^pytestmark = .*mark\.host", collection_path.read_bytes())) or None
    return None


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        from support import kernel_sets

        metafunc.parametrize("isa", kernel_sets.chosen(metafunc.config), ids=str, indirect=True)


@pytest.fixture
def isa(request):
    """Runs the test once for each kernel set that this CPU can run. Its value has `.isa` and `.core`."""
    from support import kernel_sets

    with kernel_sets.assume(request.param) as kernel_set:
        yield kernel_set


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["models_used"] = sorted(corpus.models_used)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    corpus.models_used.update(getattr(node, "workeroutput", {}).get("models_used", ()))


def pytest_terminal_summary(terminalreporter):
    total = len(list((corpus.FOLDER / "models").glob("*")))
    terminalreporter.write_line(
        f"corpus: {len(corpus.models_used)} of {total} models ran"
        if total
        else f"corpus: no model ran, for there is none in {corpus.FOLDER}; ./dev corpus fetches them"
    )
    if native := sys.modules.get("pineon._native"):
        terminalreporter.write_line("cpu: {}, tuned for {}".format(*native.detected_cpu()))
