"""Writes the generated parts of docs/operators.md: `PYTHONPATH=tests python -m support.operator_page`."""

import collections
import re
import textwrap
from pathlib import Path

import onnx
from pineon.definitions import registry as definition
from pineon.formats.onnx import schemas
from pineon.formats.tflite.model import all_rules

from support import conformance

PAGE = Path(__file__).resolve().parents[2] / "docs" / "operators.md"


def _names(names):
    return ", ".join(f"`{name}`" for name in names)


def _attributes(op):
    found, listed = definition.find(op), []
    if found is None:  # the importer rewrites it
        return _names(sorted(schemas.find(op).attributes))
    for name in sorted(found.attributes & schemas.find(op).attributes.keys()):
        values = [str(value) for value in found.traits.choices.get(name, ()) if str(value)[:3] not in ("", "TF_")]
        listed.append(f"`{name}` ({', '.join(sorted(values))})" if values else f"`{name}`")
    return ", ".join(listed)


def onnx_table():
    groups = collections.defaultdict(list)
    for op in schemas.names():
        groups["." in op, _attributes(op)].append(op.removeprefix("com.microsoft."))
    lines = []
    for contributed, title in ((False, "operators"), (True, "`com.microsoft` operators")):
        rows = [
            f"| {_names(ops)} | {attributes} |" for (kind, attributes), ops in groups.items() if kind == contributed
        ]
        count = sum(("." in op) == contributed for op in schemas.names())
        lines += [f"| {count} {title} | attributes |", "|---|---|", *rows, ""]
    return "\n".join(lines[:-1])


def tflite_list():
    custom = sorted(name.split()[-1] for name in all_rules() if " " in name)
    builtin = sorted(name for name in all_rules() if " " not in name)
    paragraphs = f"{len(builtin)} builtins: {_names(builtin)}.", f"Custom operators: {_names(custom)}."
    return "\n\n".join(textwrap.fill(text, 120) for text in paragraphs)


def conformance_table():
    outcomes = conformance.outcomes()
    counts = collections.Counter(verdict for verdict, _ in outcomes.values())
    rows = [(counts["passed"], "pass"), (counts["wrong"], "give a wrong answer")]
    for verdict, lead in {
        "refused": "are refused:",
        "rounded": "differ by rounding alone:",
        "random": "differ:",
    }.items():
        reasons = collections.Counter(reason for each, reason in outcomes.values() if each == verdict)
        rows += [(count, f"{lead} {reason}") for reason, count in reasons.most_common()]
    head = [f"| of the {len(outcomes):,} cases in onnx {onnx.__version__} | |", "|---|---|"]
    return "\n".join(head + [f"| {count:,} | {text} |" for count, text in rows])


SECTIONS = {"onnx": onnx_table, "tflite": tflite_list, "conformance": conformance_table}


def with_section(page, name):
    pattern = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    page, count = re.subn(pattern, lambda _: SECTIONS[name]() + "\n", page, count=1)
    assert count == 1
    return page


if __name__ == "__main__":
    for section in SECTIONS:
        PAGE.write_text(with_section(PAGE.read_text(), section))
