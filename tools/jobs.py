"""Runs checks side by side, prints each one's output whole as it ends, and sums them up."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from tools.shell import CORES, Failure, say, show

Job = Callable[[], str]


def _attempt(name: str, job: Job) -> tuple[bool, str]:
    start = time.monotonic()
    try:
        passed, printed = True, job()
    except Failure as failure:
        passed, printed = False, str(failure)
    verdict = f"{name}: {'passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s"
    show(f"\n==> {verdict}\n{printed}".rstrip())
    return passed, verdict


def run_all(jobs: Mapping[str, Job]) -> None:
    """Jobs start in their order, so the longest belong first. One that fails does not stop the rest."""
    with ThreadPoolExecutor(CORES) as pool:
        outcomes = list(pool.map(_attempt, jobs, jobs.values()))
    show("")
    for _, verdict in outcomes:
        say(verdict)
    if failed := [name for name, (passed, _) in zip(jobs, outcomes, strict=True) if not passed]:
        raise Failure(f"failed: {', '.join(failed)}")
