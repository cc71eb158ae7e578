"""What importing pineon brings with it."""

import os
import subprocess
import sys
from pathlib import Path

import pineon
import pytest
from support import launcher

pytestmark = pytest.mark.host
PACKAGE = Path(pineon.__file__).parent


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
