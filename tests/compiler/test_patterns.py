"""What a pattern matches, and above all what it must not."""

import itertools
import re
from pathlib import Path

import numpy as np
import pineon
import pytest
from pineon.compiler.rewriting import ABSENT, Fusions, Node, UntypedEditor, constant, having, op, tensor
from pineon.compiler.rewriting.patterns import match
from pineon.definitions import registry
from pineon.graph.nodes import CONTROLS, Subgraph, with_subgraphs
from support.networks import Network

x = tensor("x")


def found(pattern, net, *also_outputs):
    """At the network's last node."""
    g = UntypedEditor(map(str, itertools.count()), net.constants)
    for node in net.nodes:
        g.insert(node)
    g.set_outputs([*net.nodes[-1].outputs, *also_outputs])
    return [*match(pattern, g, net.nodes[-1])]


def test_both_orders_match_only_where_an_operator_commutes():
    for name, count in (("Mul", 1), ("Div", 0)):
        net = Network()
        net.node(name, net.Sigmoid("a"), "a")
        assert found(op(name, x, op("Sigmoid", x)), net) == [{"x": "a"}] * count


def test_a_name_stands_for_one_tensor():
    net = Network()
    net.Mul("a", net.Sigmoid("b"))
    assert not found(x * op("Sigmoid", x), net)
    assert found(x * op("Sigmoid", tensor("gate")), net) == [{"x": "a", "gate": "b"}]


def test_a_choice_that_is_used_twice_is_one_tensor():
    curve = op("Sin", x) | op("Cos", x)
    net = Network()
    net.Sub(net.Sin("a"), net.Cos("a"))
    assert not found(curve - curve, net)
    net = Network()
    net.Sub(*[net.Cos("a")] * 2)
    assert found(curve - curve, net)


def test_an_attribute_or_an_input_that_the_pattern_does_not_name_stops_it():
    net = Network()
    net.Add("a", "b", clamp=(0, 6))
    assert not found(x + tensor(), net)
    assert found(op("Add", x, ...), net)
    net = Network()
    net.Clip("a", 0.0)
    assert not found(op("Clip", x), net)
    assert not found(op("Clip", x, constant(), tensor()), net)
    assert found(op("Clip", x, constant(), tensor() | ABSENT), net)


def test_an_absent_attribute_has_its_definitions_default():
    net = Network()
    net.Softmax("a")
    assert found(op("Softmax", x, axis=-1), net)
    assert not found(op("Softmax", x, axis=1), net)


@pytest.mark.parametrize(("value", "fits"), [(2.0, True), (2.0001, False), (np.float32([2]), False)])
def test_a_number_is_exact_and_cannot_broadcast(value, fits):
    net = Network()
    net.Mul("a", value)
    assert bool(found(x * 2, net)) == fits


def test_an_inner_node_that_others_read_must_be_marked_shared():
    net = Network()
    inner = net.Exp("a")
    net.Neg(inner)
    assert found(op("Neg", op("Exp", x)), net)
    assert not found(op("Neg", op("Exp", x)), net, inner)
    assert found(op("Neg", op("Exp", x).shared()), net, inner)


def test_only_a_nodes_first_output_is_its_value():
    for position in (0, 1):
        net = Network()
        net.Neg(net.TopK("a", [1], outputs=2)[position])
        assert bool(found(op("Neg", op("TopK", ...).shared()), net)) == (position == 0)


def test_operators_are_chosen_by_their_traits():
    for name, fits in (("MaxPool", True), ("Slice", True), ("Relu", False), ("NoSuchOperator", False)):
        net = Network()
        net.node(name, "a")
        assert bool(found(op(having(keeps=("some", "extremes")), x), net)) == fits


def test_a_rule_that_declines_is_offered_the_next_match_and_subgraphs_are_rewritten_too():
    fusions, offered = Fusions(), []

    @fusions.on(x + tensor("other"))
    def _take_the_second(g, total, x, other):
        offered.append(x)
        if x == "b":
            g.replace(total, "Sub", [x, g.add("Neg", [other], origin=total)])

    branches = {key: Subgraph([], [Node("Add", ["a", "b"], [key])], [key]) for key in ("then_branch", "else_branch")}
    (node,) = fusions.before_tracing([with_subgraphs("If", ["c"], ["y"], "if", **branches)], ["y"], {}, "test")
    inner = [each for key in branches for each in node.attributes[key].nodes]
    assert offered == ["a", "b"] * 2
    assert [each.op for each in inner] == ["Neg", "Sub"] * 2
    assert len({name for each in inner for name in each.outputs}) == 4
    assert [each.op for branch in branches.values() for each in branch.nodes] == ["Add", "Add"]


@pytest.mark.host
def test_the_compiler_names_no_operator_that_has_no_definition():
    """A misspelt one would never match."""
    sources = Path(pineon.__file__).parent.glob("compiler/**/*.py")
    calls = r'(?:\bop|g\.add|g\.has|g\.find)\("(\w+)"[,)]|\.op [!=]= "(\w+)"'
    named = {"".join(groups) for path in sources for groups in re.findall(calls, path.read_text())}
    assert {"Softplus", "Transpose"} <= named
    assert named - {*registry.names(), *CONTROLS} == set()
