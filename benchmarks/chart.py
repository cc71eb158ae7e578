"""The networks' ratios as an SVG bar chart, one panel for each setting."""

from __future__ import annotations

import math
from html import escape

from benchmarks.compare import Comparison
from benchmarks.results import Setting
from benchmarks.workloads import WORKLOADS

_LABELS, _PANEL, _GAP, _TOP, _ROW = 140, 150, 40, 56, 20
_AHEAD, _BEHIND = "#2b7a9e", "#c8553d"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def draw(by_setting: dict[Setting, list[Comparison]]) -> str:
    networks = [name for name, workload in WORKLOADS.items() if workload.is_network]
    panels = {
        setting: ratios
        for setting, comparisons in by_setting.items()
        if (ratios := {c.ours.workload: c.ratio for c in comparisons if c.ratio and c.ours.workload in networks})
    }
    longest = max((ratio for ratios in panels.values() for ratio in ratios.values()), default=1.0)
    unit = _PANEL / max(1.5, math.ceil(longest * 2) / 2)
    width, bottom = max(620, _LABELS + len(panels) * (_PANEL + _GAP)), _TOP + len(networks) * _ROW
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 24}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(8, 20, "Modelled speed against the fastest peer; past the line, pineon leads", 'font-size="14"'),
    ]
    parts += [_text(_LABELS - 8, _TOP + n * _ROW + 14, name, 'text-anchor="end"') for n, name in enumerate(networks)]
    for column, (setting, ratios) in enumerate(panels.items()):
        left = _LABELS + column * (_PANEL + _GAP)
        parts.append(_text(left, _TOP - 8, str(setting), 'font-weight="bold"'))
        for name, ratio in ratios.items():
            top, colour = _TOP + networks.index(name) * _ROW, _AHEAD if ratio >= 1 else _BEHIND
            parts.append(f'<rect x="{left}" y="{top + 3}" width="{ratio * unit:.1f}" height="14" fill="{colour}"/>')
            parts.append(_text(left + max(ratio, 1) * unit + 4, top + 14, f"{ratio:.2f}"))
        parts.append(f'<path d="M{left + unit:.1f} {_TOP}V{bottom + 2}" stroke="#222"/>')
        parts.append(_text(left + unit, bottom + 16, "1", 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>\n"])
