"""Runs another Python that finds this pineon, and the tests' helpers."""

import os
import subprocess
import sys
from pathlib import Path

import pineon


def python(*arguments, cwd=None, input=None, status=0, paths=(), **variables):
    paths = [*paths, Path(pineon.__file__).parents[1], Path(__file__).parents[1], os.environ.get("PYTHONPATH")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))), **variables}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=input, env=environment, text=True, capture_output=True)
    assert done.returncode == status, done.stderr
    return done
