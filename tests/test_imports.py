"""Imports point one way, and the shape calculators stand alone."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pineon
import pytest
from support import launcher

pytestmark = pytest.mark.host
PACKAGE = Path(pineon.__file__).parent
# A part may import itself and those on later lines. `pickling` stands aside: it is reached from all that it rebuilds.
ORDER = [
    {"__init__", "__main__"},
    {"cli", "compat"},
    {"vision"},
    {"model"},
    {"session"},
    {"compiled"},
    {"source", "runtime"},
    {"formats"},
    {"cache"},
    {"compiler"},
    {"definitions"},
    {"graph", "store"},
    {"image"},
    {"ops"},
    {"native"},
    {"machine", "weights"},
    {"_native"},
    {"shapes"},
    {"errors", "lazy", "options", "records", "__version__"},
]
LEVELS = {part: level for level, parts in enumerate(ORDER) for part in parts}


def imported_parts(path):
    """Those inside functions count too, but not those that only annotations need."""
    tree = ast.parse(path.read_text())
    tree.body = [
        node for node in tree.body if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            for top, *rest in (prefix + alias.name.split(".") for alias in node.names):
                if top == "pineon":
                    yield rest[0] if rest else "__init__"


def test_imports_point_one_way():
    edges = {
        (str(path.relative_to(PACKAGE)), path.relative_to(PACKAGE).parts[0].removesuffix(".py"), part)
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
    }
    assert ("ops/pooling.py", "ops", "shapes") in edges
    edges = {edge for edge in edges if "pickling" not in edge[1:]}
    assert [(path, part) for path, own, part in edges if part != own and LEVELS.get(part, 0) <= LEVELS[own]] == []


def test_shapes_need_neither_numpy_nor_the_extension():
    script = (
        "import sys, pineon.shapes; "
        "print(pineon.shapes.max_pool2d((1, 4, 4, 1), 2), 'numpy' in sys.modules, 'pineon._native' in sys.modules)"
    )
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"(1, 2, 2, 1) False False\n"


def test_every_public_name_resolves():
    assert [name for name in pineon.__all__ if not hasattr(pineon, name)] == []
    assert not hasattr(pineon, "conv3d")


def test_the_launcher_imports_numpy_only_with_a_look_alike(tmp_path):
    (tmp_path / "app.py").write_text(
        "import subprocess, sys\n"
        "def loaded(): print('numpy' in sys.modules, 'pineon._native' in sys.modules, flush=True)\n"
        "loaded()\n"
        "if len(sys.argv) < 2: subprocess.run([sys.executable, __file__, 'child'])\n"
        "else: import onnxruntime; loaded()"
    )
    printed = launcher.python("-m", "pineon.compat", "--threads", "2", tmp_path / "app.py").stdout
    assert printed == "False False\nFalse False\nTrue True\n"
