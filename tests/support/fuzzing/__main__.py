"""Tries many mutated models or cache entries, in child processes under a memory cap.

It names those that crash, hang or raise. `--first NUMBER --cases 1` tries one of them again.
"""

import argparse
import collections
import functools
import mmap
import os
import random
import resource
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np

from support.fuzzing.entries import attempt_entry
from support.fuzzing.mutations import mutated, serialized
from support.fuzzing.seeds import all_seeds, decoders, with_large_weights
from support.fuzzing.trial import attempt

OUTCOMES = ("refused", "loaded", "ran", "raised", "slow", "died")
MEMORY_CAP = 2 << 30
SLOW_SECONDS, HANG_SECONDS = 1, 10
ENTRIES_OF_A_MODEL = 20


def mutated_model(seeds, folder, number):
    generator = random.Random(number)
    return attempt(mutated(generator.choice(seeds), generator))


def mutated_entry(seeds, folder, number):
    """Neighbours share a model, since making its entry takes longer than trying one."""
    model = serialized(random.Random(number // ENTRIES_OF_A_MODEL).choice(seeds))
    return attempt_entry(model, folder / "cache", random.Random(number))


def work(trial, first, outcomes):
    """Runs in a child, from the first case that has no outcome yet."""
    if "ASAN_OPTIONS" not in os.environ:  # whose shadow is far larger
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    for position in np.flatnonzero(outcomes < 0).tolist():
        number = first + position
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        began = time.process_time()
        try:
            outcome = trial(number)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            print(f"{number}: {Path(frame.filename).name}:{frame.lineno} {error!r:.200}", flush=True)
            outcome = "raised"
        if time.process_time() - began > SLOW_SECONDS:
            print(f"{number}: slow", flush=True)
            outcome = "slow"
        outcomes[position] = OUTCOMES.index(outcome)
        if (position + 1) % 5000 == 0:
            print(position + 1, np.bincount(outcomes[: position + 1]), flush=True)


def mutate(trial, first, count):
    outcomes = np.frombuffer(mmap.mmap(-1, count), np.int8)
    outcomes[:] = -1
    while (outcomes < 0).any():
        if not (child := os.fork()):
            work(trial, first, outcomes)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            position = int(np.argmax(outcomes < 0))
            outcomes[position] = OUTCOMES.index("died")
            print(f"{first + position}: died with status {status}", flush=True)
    totals = collections.Counter(OUTCOMES[outcome] for outcome in outcomes)
    print(dict(totals))
    return any(totals[outcome] for outcome in OUTCOMES[3:])


def main():
    parser = argparse.ArgumentParser(prog="python -m support.fuzzing", description=__doc__)
    parser.add_argument("folder", type=Path, help="for the cache, or the seeds")
    parser.add_argument("--entries", action="store_true", help="mutate sound models' cache entries")
    parser.add_argument("--cases", type=int, default=200_000)
    parser.add_argument("--first", type=int, default=0, help="the first case's number, which is its random seed")
    parser.add_argument(
        "--write-seeds", action="store_true", help="only save the sound models, as a corpus for atheris"
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    seeds = all_seeds()
    if arguments.write_seeds:
        for number, seed in enumerate(seeds):
            (arguments.folder / f"seed{number}").write_bytes(serialized(seed))
        return False
    trial = functools.partial(mutated_model, seeds, arguments.folder)
    if arguments.entries:
        trial = functools.partial(
            mutated_entry, [*seeds, *with_large_weights() * 40, *decoders() * 40], arguments.folder
        )
    return mutate(trial, arguments.first, arguments.cases)


if __name__ == "__main__":
    sys.exit(main())
