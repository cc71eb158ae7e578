"""Comparisons as Markdown tables that also read well in a terminal."""

from __future__ import annotations

from benchmarks.compare import Comparison, mean_ratio, ratios
from benchmarks.results import Row, Setting
from benchmarks.workloads import GROUPS, WORKLOADS

_NAMES = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime", "mnn": "MNN", "opencv": "OpenCV"}
_NAMES |= {"openvino": "OpenVINO"}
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


def _name(row: Row) -> str:
    return _NAMES.get(row.runtime, row.runtime)


def _workload(each: Comparison) -> str:
    return each.ours.workload + " (OUTPUT DIFFERS)" * each.disagrees


def _row(each: Comparison) -> list[str]:
    ours, peer = each.ours, each.peers[0] if each.peers else None
    return [
        _workload(each),
        _ms(ours.ms),
        _name(peer) if peer else "not measured",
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


def _against(each: Comparison | None) -> list[str]:
    """Our time, the fastest peer with its time, and the ratio."""
    if not each:
        return ["", "", ""]
    peers = [f"{_name(peer)} {_ms(peer.ms)}" for peer in each.peers[:1]]
    return [_ms(each.ours.ms), *(peers or [""]), _figure(each.ratio, ".2f")]


def board(by_setting: dict[Setting, list[Comparison]], name: str) -> str:
    """The networks with four threads, and in fp16 where the board has it."""
    settings = [setting for setting in by_setting if setting[:2] == (name, 4)]
    found = [{each.ours.workload: each for each in by_setting[setting]} for setting in settings]
    rows = [["network"]]
    for setting in settings:
        rows[0] += ["pineon" + " in fp16" * (setting.precision == "fp16") + ", ms", "fastest peer, ms", "ratio"]
    for network, workload in WORKLOADS.items():
        if workload.is_network and any(network in column for column in found):
            rows.append([network, *(cell for column in found for cell in _against(column.get(network)))])
    return _table(rows, text_columns=(0, 2, 5))


def further(by_setting: dict[Setting, list[Comparison]]) -> str:
    """The networks that only LiteRT is timed on, a board beside a board."""
    columns = {setting: each for setting, each in by_setting.items() if ratios(each, "further")}
    found = [{each.ours.workload: each for each in comparisons} for comparisons in columns.values()]
    rows = [["network"]]
    for setting in columns:
        rows[0] += [f"pineon on {setting.board}, ms", "its runtime, ms", "ratio"]
    for name, workload in WORKLOADS.items():
        if workload.group == "further":
            rows.append([name, *(cell for column in found for cell in _against(column.get(name)))])
    means = (["", "", f"**{mean_ratio(comparisons, 'further')}**"] for comparisons in columns.values())
    rows.append(["**geometric mean**", *(cell for cells in means for cell in cells)])
    return _table(rows, text_columns=(0, 2, 5))


def beside_modelled(by_clock: list[Comparison], modelled: list[Comparison]) -> str:
    expected = {each.ours.workload: each for each in modelled}
    rows = [["network", "pineon, ms", "peers, ms", "ratio", "modelled: pineon, ms", "fastest peer, ms", "ratio"]]
    for each in by_clock:
        peers = ", ".join(f"{_name(p)}{' fp16' * (p.precision == 'fp16')} {_ms(p.ms)}" for p in each.peers)
        timed = [_ms(each.ours.ms), peers, _figure(each.ratio, ".2f")]
        rows.append([_workload(each), *timed, *_against(expected.get(each.ours.workload))])
    return _table(rows, text_columns=(0, 2, 5))


def summary(by_setting: dict[Setting, list[Comparison]]) -> str:
    groups = {group: title for group, title in _TIMED_GROUPS.items() if group not in ("large", "further")}
    rows = [["geometric mean of the ratios", *groups.values()]]
    for setting, comparisons in by_setting.items():
        if any(means := [mean_ratio(comparisons, group) for group in groups]):
            rows.append([str(setting), *means])
    return _table(rows) if len(rows) > 1 else ""


def details(by_setting: dict[Setting, list[Comparison]]) -> str:
    tables = {setting: detail(comparisons) for setting, comparisons in by_setting.items()}
    return "\n\n".join(f"### {setting}\n\n{table}" for setting, table in tables.items() if table)


def voice(by_setting: dict[Setting, list[Comparison]]) -> str:
    rows = [["workload", "board", "pineon ms", "its runtime", "its ms", "ratio"]]
    found = [each for comparisons in by_setting.values() for each in comparisons if each.group == "voice"]
    for each in sorted(found, key=lambda each: (each.ours.key[1], each.ours.setting)):
        name, *figures = _row(each)[:5]
        rows.append([name, str(each.ours.setting), *figures])
    return _table(rows, text_columns=(0, 1, 3)) if len(rows) > 1 else ""


def startup(by_setting: dict[Setting, list[Comparison]]) -> str:
    rows = [["workload", "board", "pineon, ms", "cached, ms", "peak MB", "peer", "its ms", "its peak MB"]]
    for setting, comparisons in by_setting.items():
        starts = [(WORKLOADS[each.ours.workload], each) for each in comparisons if each.group == "startup"]
        for name in dict.fromkeys(workload.starts for workload, _ in starts):
            own = {workload.is_cached: each for workload, each in starts if workload.starts == name}
            plain, cached = (own[is_cached].ours if is_cached in own else None for is_cached in (False, True))
            ours = [_figure(row and row.ms, ".0f") for row in (plain, cached)] + [
                _figure(plain and plain.peak_mb, ".0f")
            ]
            peers = [
                [_name(row), f"{row.ms:.0f}", _figure(row.peak_mb, ".0f")]
                for row in (own[False].peers if plain else ())
            ]
            rows.append([name, str(setting), *ours, *(peers[0] if peers else [""] * 3)])
    return _table(rows, text_columns=(0, 1, 5)) if len(rows) > 1 else ""
