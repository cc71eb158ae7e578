"""Remembers which checks have passed on which sources, so that a long run that was stopped can go on."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

from tools.jobs import Job
from tools.shell import BUILD, TOP, run

_PASSED = BUILD / "passed"


def _sources() -> str:
    digest = hashlib.sha256()
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (TOP / name).is_file():
            digest.update(name.encode() + hashlib.sha256((TOP / name).read_bytes()).digest())
    return digest.hexdigest()


def resumable(checks: Mapping[str, Job], settings: object) -> dict[str, Job]:
    """A check that has passed on these sources with these settings only repeats what it printed."""
    sources = _sources()
    _PASSED.mkdir(parents=True, exist_ok=True)

    def remembered(name: str, check: Job) -> Job:
        record = _PASSED / hashlib.sha256(repr((sources, settings, name)).encode()).hexdigest()

        def job() -> str:
            if record.exists():
                return f"as it passed before, on the same sources:\n{record.read_text()}"
            printed = check()
            record.write_text(printed)
            return printed

        return job

    return {name: remembered(name, check) for name, check in checks.items()}
