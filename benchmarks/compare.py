"""Our figures against the fastest peer's."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.results import Row, Setting
from benchmarks.workloads import WORKLOADS

# Multiply-adds a nanosecond and core: the clock in GHz times those of a cycle.
_PEAKS = {
    "pi3": {"exact": 1.4 * 4, "quantised": 1.4 * 4},
    "pi4": {"exact": 1.8 * 4, "quantised": 1.8 * 5.2},
    "pi5": {"exact": 2.4 * 8, "quantised": 2.4 * 32, "fp16": 2.4 * 16},
}


class Comparison(NamedTuple):
    ours: Row
    peers: list[Row]  # fastest first

    @property
    def group(self) -> str:
        return WORKLOADS[self.ours.workload].group

    @property
    def ratio(self) -> float | None:
        """Above 1, pineon leads."""
        return self.peers[0].ms / self.ours.ms if self.peers else None

    @property
    def share_of_peak(self) -> float | None:
        """Counts the multiply-adds of direct convolution, so Winograd can take it past 1."""
        row = self.ours
        peak = _PEAKS.get(row.board, {}).get("quantised" if WORKLOADS[row.workload].is_quantised else row.precision)
        return row.multiply_adds / (row.ms * 1e6 * peak * row.threads) if peak and row.multiply_adds else None

    @property
    def disagrees(self) -> bool:
        """Whether our outputs' sum is far from every peer's. Quantised sums differ among the peers themselves."""
        totals = [peer.total for peer in self.peers if peer.total is not None]
        if WORKLOADS[self.ours.workload].is_quantised or self.ours.total is None or not totals:
            return False
        tolerance = 0.1 if self.ours.precision == "fp16" or self.group == "voice" else 0.01  # some round at run time
        return not any(math.isclose(self.ours.total, total, rel_tol=tolerance, abs_tol=5) for total in totals)


def compare(ours: Iterable[Row], peers: list[Row]) -> dict[Setting, list[Comparison]]:
    """In fp16 the peers' exact rows count too, since a user would take whichever is faster."""
    by_setting: dict[Setting, list[Comparison]] = {}
    for row in sorted(ours, key=lambda row: (row.precision, -row.threads, row.key)):
        same = [peer for peer in peers if peer[:3] == row[:3]]
        rivals = [peer for peer in same if peer.precision in ("exact", row.precision)]
        # A voice file's own runtime has no fp16.
        if WORKLOADS[row.workload].group != "voice" and not any(peer.precision == row.precision for peer in rivals):
            rivals = []  # their fp16 is not measured, and their float32 alone would flatter ours
        by_setting.setdefault(row.setting, []).append(Comparison(row, sorted(rivals, key=lambda peer: peer.ms)))
    return by_setting


def ratios(comparisons: list[Comparison], group: str) -> list[float]:
    return [each.ratio for each in comparisons if each.group == group and each.ratio]


def mean_ratio(comparisons: list[Comparison], group: str) -> str:
    """The geometric mean, which says how many workloads it covers when that is not the whole group."""
    found = ratios(comparisons, group)
    size = sum(workload.group == group for workload in WORKLOADS.values())
    if not found:
        return ""
    return f"{statistics.geometric_mean(found):.2f}" + f" ({len(found)} of {size})" * (len(found) < size)
