"""The linters. All of them run, so that one pass shows every complaint."""

from __future__ import annotations

from tools.host import BIN
from tools.shell import TOP, Failure, Word, run


def main() -> str:
    folders = ("include", "src/cpp", "tests", "examples")
    cpp = sorted(path.relative_to(TOP) for folder in folders for path in (TOP / folder).rglob("*.[ch]pp"))
    commands: list[list[Word]] = [
        [BIN / "ruff", "check", "--output-format=concise"],
        [BIN / "ruff", "format", "--check"],
        [BIN / "clang-format", "--dry-run", "--Werror", *cpp],
        [BIN / "mypy"],
    ]
    printed, passed = [], True
    for command in commands:
        try:
            printed.append(run(*command))
        except Failure as failure:
            printed.append(str(failure))
            passed = False
    report = "\n".join(filter(None, printed))
    if not passed:
        raise Failure(report)
    return report
