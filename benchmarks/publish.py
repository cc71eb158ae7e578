"""Brings the documents up to date with the saved figures.

A page asks for a table with `<!-- bench:NAME -->` and `<!-- /bench -->`, each on a line of its own.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path

from benchmarks import chart, results, tables
from benchmarks.compare import Comparison, compare
from benchmarks.results import Setting

_ROOT = Path(__file__).resolve().parent.parent
_TABLES: dict[str, Callable[[dict[Setting, list[Comparison]]], str]] = {
    "summary": tables.summary,
    "startup": tables.startup,
    "voice": tables.voice,
    "further": tables.further,
    **{name: functools.partial(tables.board, name=name) for name in ("pi3", "pi4", "pi5")},
}
_MARKED = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def documents() -> dict[Path, str]:
    """What each file that shows figures should hold."""
    by_setting = compare(results.read(results.RESULTS_FILE), results.read(results.PEERS_FILE))
    if not by_setting:
        return {}
    four_threads = {setting: rows for setting, rows in by_setting.items() if setting.threads == 4}
    texts = {_ROOT / "docs/performance.svg": chart.draw(four_threads)}
    for page in filter(Path.exists, (_ROOT / "README.md", _ROOT / "docs/performance.md")):
        texts[page] = _MARKED.sub(lambda m: f"{m[1]}{_TABLES[m[2]](by_setting)}\n{m[3]}", page.read_text())
    return texts


def publish() -> None:
    for path, text in documents().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
