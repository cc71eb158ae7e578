"""`python -m pineon.compat`: Python, with the look-alikes installed there and in its child processes."""

from __future__ import annotations

import argparse
import itertools
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from pineon.options import MAX_THREADS, PRECISIONS

_STARTUP = str(Path(__file__).with_name("_startup"))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m pineon.compat",
        usage="%(prog)s [--threads N] [--precision P] [--no-overlap] [--cache FOLDER] "
        "SCRIPT|COMMAND|-m MODULE|-c CODE [ARGUMENT...]",
        description="Runs a program with pineon in the place of ONNX Runtime and LiteRT, in its child processes too.",
        allow_abbrev=False,
    )
    parser.add_argument("--threads", type=int, metavar="N", help="for every model, whatever the program asks for")
    parser.add_argument("--precision", choices=PRECISIONS, default="exact")
    parser.add_argument("--no-overlap", action="store_true", help="compute a sliding window in full at every call")
    parser.add_argument("--cache", metavar="FOLDER", help="keep compiled models there; default: $PINEON_CACHE")
    return parser


def _own_count(words: list[str]) -> int:
    """The launcher's options end at the first word that is not one."""
    count = 0
    while count < len(words) and (words[count].startswith("--") or words[count] == "-h"):
        count += 1 + (words[count] in ("--threads", "--precision", "--cache"))
    return count


def _command(words: list[str]) -> list[str]:
    first = words[0]
    if not first.startswith("-") and not (os.path.isfile(first) or os.path.isfile(Path(first, "__main__.py"))):
        folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        if found := shutil.which(first, path=folders):
            return [found, *words[1:]]
    return [sys.executable, *_python_options(), *words]


def _python_options() -> list[str]:
    """Those before the -m that started the launcher, to which they may be joined."""
    before = "\0".join(sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1])
    return [word for word in re.sub(r"m\0?pineon[\w.]*$", "", before).split("\0") if word != "-"]


def main() -> None:
    parser, count = _parser(), _own_count(sys.argv[1:])
    options, words = parser.parse_args(sys.argv[1 : 1 + count]), sys.argv[1 + count :]
    if not words:
        parser.error("name a script, a command, or a module after -m")
    flags = itertools.takewhile(re.compile(r"-(?![cm])\w").match, words)
    if sys.flags.ignore_environment or sys.flags.no_site or any(re.match(r"-[^cmWX]*[EIS]", flag) for flag in flags):
        parser.error("Python's -E, -I and -S would keep the look-alikes out")
    if options.threads is not None and not 1 <= options.threads <= MAX_THREADS:
        parser.error(f"threads must be None or an integer from 1 to {MAX_THREADS}, not {options.threads}")
    if options.cache:
        os.environ["PINEON_CACHE"] = os.path.abspath(options.cache)
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path and path != _STARTUP]
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *paths])
    os.environ["PINEON_COMPAT"] = f"{options.threads or 0} {options.precision} {not options.no_overlap:d}"
    command = _command(words)
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
