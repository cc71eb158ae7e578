"""Comparisons as Markdown tables that also read well in a terminal."""

from __future__ import annotations

from benchmarks.compare import Comparison, mean_ratio
from benchmarks.results import Setting
from benchmarks.workloads import GROUPS, STARTUP_MODEL

_NAMES = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime", "mnn": "MNN", "opencv": "OpenCV"}
_TIMED_GROUPS = {group: title for group, title in GROUPS.items() if group not in ("startup", "voice")}


def _table(rows: list[list[str]], text_columns: tuple[int, ...] = (0,)) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width if n in text_columns else "-" * (width - 1) + ":" for n, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (cell.ljust(widths[n]) if n in text_columns else cell.rjust(widths[n]) for n, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [rows[0], rule, *rows[1:]]))


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _ms(ms: float) -> str:
    return f"{ms:.3f}" if ms < 1 else f"{ms:.2f}" if ms < 10 else f"{ms:.1f}"


def _row(each: Comparison) -> list[str]:
    ours, peer = each.ours, each.peers[0] if each.peers else None
    return [
        ours.workload + " (OUTPUT DIFFERS)" * each.disagrees,
        _ms(ours.ms),
        _NAMES.get(peer.runtime, peer.runtime) if peer else "not measured",
        _ms(peer.ms) if peer else "",
        _figure(each.ratio, ".2f"),
        _figure(ours.dram_mb, ".1f"),
        _figure(peer.dram_mb if peer else None, ".1f"),
        _figure(each.share_of_peak, ".0%"),
    ]


def detail(comparisons: list[Comparison]) -> str:
    rows = [["workload", "pineon ms", "fastest peer", "its ms", "ratio", "DRAM MB", "its DRAM MB", "of peak"]]
    for group, title in _TIMED_GROUPS.items():
        members = [each for each in comparisons if each.group == group]
        rows += map(_row, members)
        if len(members) > 1 and (mean := mean_ratio(comparisons, group)):
            rows.append([f"**{title}**", "", "", "", f"**{mean}**", "", "", ""])
    return _table(rows, text_columns=(0, 2)) if len(rows) > 1 else ""


def summary(by_setting: dict[Setting, list[Comparison]]) -> str:
    rows = [["geometric mean of the ratios", *_TIMED_GROUPS.values()]]
    for setting, comparisons in by_setting.items():
        if any(means := [mean_ratio(comparisons, group) for group in _TIMED_GROUPS]):
            rows.append([str(setting), *means])
    return _table(rows) if len(rows) > 1 else ""


def details(by_setting: dict[Setting, list[Comparison]]) -> str:
    tables = {setting: detail(comparisons) for setting, comparisons in by_setting.items()}
    return "\n\n".join(f"### {setting}\n\n{table}" for setting, table in tables.items() if table)


def voice(by_setting: dict[Setting, list[Comparison]]) -> str:
    rows = [["workload", "board", "pineon ms", "its runtime", "its ms", "ratio", "DRAM MB", "its DRAM MB"]]
    found = [each for comparisons in by_setting.values() for each in comparisons if each.group == "voice"]
    for each in sorted(found, key=lambda each: (each.ours.key[1], each.ours.setting)):
        name, *figures, _ = _row(each)
        rows.append([name, str(each.ours.setting), *figures])
    return _table(rows, text_columns=(0, 1, 3)) if len(rows) > 1 else ""


def startup(by_setting: dict[Setting, list[Comparison]]) -> str:
    rows = [[f"{STARTUP_MODEL} on", "runtime", "import to first result, ms", "peak memory, MB"]]
    rows += [
        [str(setting), _NAMES.get(row.runtime, row.runtime), f"{row.ms:.0f}", _figure(row.peak_mb, ".1f")]
        for setting, comparisons in by_setting.items()
        for each in comparisons
        if each.group == "startup"
        for row in (each.ours, *each.peers)
    ]
    return _table(rows, text_columns=(0, 1)) if len(rows) > 1 else ""
