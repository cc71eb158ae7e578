"""Rules for the operators that run other subgraphs, and for variables, which those may read and assign."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.errors import ModelError
from pineon.formats.tflite.operation import Operation, rule
from pineon.formats.writer import Refusal


def _arguments(op: Operation, first: int = 0) -> list[str]:
    places = range(first, len(op.inputs))
    return [op.subgraph.names[op.inputs[n]] if op.input(n).is_handle else op.raw(n) for n in places]


def _outputs(op: Operation, results: Sequence[str]) -> dict[int, str]:
    """The names of the outputs, by position. Handles among them are known now, and need no node."""
    if len(results) != len(op.outputs):
        raise ModelError(f"it has {len(op.outputs)} outputs, and its subgraph {len(results)}")
    handles, names = op.subgraph.reader.variables.handles, {}
    for position, result in enumerate(results):
        name = op.subgraph.made(op.outputs[position])
        if result not in handles:
            names[position] = name
        elif handles.setdefault(name, handles[result]) != handles[result]:
            raise Refusal("a choice between variables")
    return names


@rule("STABLEHLO_COMPOSITE")
def _composite(op: Operation) -> None:
    """It carries its own definition, as a subgraph of plain operators."""
    results = op.inline(op.table.table(12).scalar(1, "i"), _arguments(op))
    for position, name in _outputs(op, results).items():
        op.w.add("Identity", (results[position],), (name,))


@rule("IF")
def _if(op: Operation) -> None:
    w, variables, arguments = op.w, op.subgraph.reader.variables, _arguments(op, 1)
    before, branches, assigned = variables.current, {}, []
    for slot, name in enumerate(("then_branch", "else_branch")):
        variables.current = dict(before)
        with w.subgraph() as branches[name]:
            results = op.inline(op.option(slot), arguments)
        outputs = _outputs(op, results)
        branches[name].outputs.extend(results[position] for position in outputs)
        assigned.append(variables.current)
    variables.current = before
    changed = {key: w.fresh(key) for values in assigned for key, value in values.items() if value != before.get(key)}
    for branch, values in zip(branches.values(), assigned, strict=True):
        branch.outputs.extend(values.get(key) or variables.value(key) for key in changed)
    if len({len(branch.outputs) for branch in branches.values()}) > 1:
        raise ModelError("its branches give different things")
    w.add_control("If", [op.raw(0)], [*outputs.values(), *changed.values()], **branches)
    variables.current = before | changed


@rule("WHILE")
def _while(op: Operation) -> None:
    w, variables, arguments = op.w, op.subgraph.reader.variables, _arguments(op)

    def condition(values: Sequence[str]) -> str:
        if len(results := op.inline(op.option(0), values)) != 1:
            raise ModelError(f"its condition has {len(results)} outputs")
        return results[0]

    first, before = condition(arguments), variables.current
    # Only reading the body shows which variables it assigns, and then it must be read again with those carried.
    keys: dict[str, None] = {}
    while True:
        formals = [name if name in variables.handles else w.fresh() for name in arguments]
        entering = {key: w.fresh(key) for key in keys}
        variables.current = before | entering
        with w.subgraph([w.fresh(), w.fresh()]) as body:
            results = op.inline(op.option(1), formals)
            body.outputs.append(condition(results))
        changed = dict.fromkeys(key for key, value in variables.current.items() if value != before.get(key))
        if changed.keys() == keys.keys():
            break
        keys = changed
    outputs = _outputs(op, results)
    if [*outputs] != [n for n, name in enumerate(arguments) if name not in variables.handles]:
        raise ModelError("its body does not give what it takes")
    body.inputs.extend([*(formals[n] for n in outputs), *entering.values()])
    body.outputs.extend([*(results[n] for n in outputs), *map(variables.value, keys)])
    variables.current = before
    carried, after = (
        [*(arguments[n] for n in outputs), *map(variables.value, keys)],
        {key: w.fresh(key) for key in keys},
    )
    w.add_control(
        "Loop",
        ["", first, *carried],
        [*outputs.values(), *after.values()],
        body=body,
        carried=len(carried),
        scan_types=[],
    )
    variables.current = before | after


@rule("CALL_ONCE")
def _call_once(op: Operation) -> None:
    """What it assigns is where the variables start."""
    variables = op.subgraph.reader.variables
    if op.subgraph.depth:
        raise Refusal("a place inside another subgraph")
    running, variables.current = variables.current, {}
    op.inline(op.option(0), [])
    variables.initial |= variables.current
    variables.current = running


@rule("VAR_HANDLE")
def _var_handle(op: Operation) -> None:
    op.subgraph.reader.variables.handles[op.subgraph.made(op.output().index)] = (
        f"{op.options.text(0)}/{op.options.text(1)}"
    )


def _key(op: Operation) -> str:
    if (key := op.subgraph.reader.variables.handles.get(op.subgraph.names[op.input(0).index])) is None:
        raise ModelError("its first input is no variable's handle")
    return key


@rule("READ_VARIABLE")
def _read_variable(op: Operation) -> None:
    variables, key = op.subgraph.reader.variables, _key(op)
    variables.start_at_zero(key, op.output())
    op.w.add("Identity", (variables.value(key),), op.output_names()[:1])


@rule("ASSIGN_VARIABLE")
def _assign_variable(op: Operation) -> None:
    variables, key = op.subgraph.reader.variables, _key(op)
    variables.start_at_zero(key, op.input(1))
    variables.current[key] = op.raw(1)
