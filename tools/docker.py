"""The aarch64 tests inside docker/Dockerfile's image."""

from __future__ import annotations

import subprocess

from tools.shell import BUILD, CORPUS, TOP, run

_IMAGE = "pineon-aarch64"


def answers() -> bool:
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=15).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def build_image() -> str:
    return run("docker", "build", "--quiet", "--file", TOP / "docker/Dockerfile", "--tag", _IMAGE, TOP)


def test(pytest_arguments: list[str]) -> str:
    # The volume keeps the compiler's cache from one container to the next.
    options = ["--rm", "--env", "PINEON_WERROR", "--volume", "pineon-ccache:/root/.cache/ccache"]
    if CORPUS.is_dir():
        options += ["--volume", f"{CORPUS}:/corpus:ro", "--env", "PINEON_CORPUS=/corpus"]
    if (references := BUILD / "references").is_dir():
        options += ["--volume", f"{references}:/references:ro", "--env", "PINEON_REFERENCES=/references"]
    command = ["./dev", "test", "arm", "--no-docker", "--no-oracles", "--", *pytest_arguments]
    return run("docker", "run", *options, _IMAGE, *command)
