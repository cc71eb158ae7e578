"""ONNX's own node cases, and the page that reports them."""

import pytest
from pineon.definitions import registry as definition
from pineon.formats.onnx import control, model, schemas, sequences

pytest.importorskip("onnx")
import onnx
from support import conformance, operator_page

pytestmark = pytest.mark.host


def test_the_node_cases():
    """One test, so that the cases are made and run once however the tests are shared out."""
    outcomes = conformance.outcomes()
    assert {name: reason for name, (verdict, reason) in outcomes.items() if verdict == "wrong"} == {}
    assert sum(verdict == "passed" for verdict, _ in outcomes.values()) >= 1600
    page = operator_page.PAGE.read_text()
    if f"onnx {onnx.__version__} " in page:
        assert operator_page.with_section(page, "conformance") == page, "run `python -m support.operator_page`"


@pytest.mark.slow
@pytest.mark.parametrize("changed", [conformance.with_stored_inputs, conformance.with_free_sizes])
def test_the_node_cases_with_stored_inputs_and_with_free_sizes(changed):
    passed = [case for case in conformance.cases() if conformance.outcomes()[case.name][0] == "passed"]
    verdicts = {case.name: conformance.judge(changed(case)) for case in passed}
    assert {name: reason for name, (verdict, reason) in verdicts.items() if verdict != "passed"} == {}


@pytest.mark.parametrize("section", ["onnx", "tflite"])
def test_the_page_lists_todays_operators(section):
    page = operator_page.PAGE.read_text()
    assert operator_page.with_section(page, section) == page, "run `python -m support.operator_page`"


def test_every_listed_operator_has_a_rule_or_a_definition():
    assert set(schemas.names()) - set(definition.names()) <= {*model.RULES, *control.RULES, *sequences.RULES}
