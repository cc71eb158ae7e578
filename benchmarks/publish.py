"""Brings the documents up to date with the saved figures.

A page asks for a table with `<!-- bench:NAME -->` and `<!-- /bench -->`, each on a line of its own.
"""

from __future__ import annotations

import re
from pathlib import Path

from benchmarks import chart, results, tables
from benchmarks.compare import compare

_ROOT = Path(__file__).resolve().parent.parent
_TABLES = {"summary": tables.summary, "details": tables.details, "startup": tables.startup, "voice": tables.voice}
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
