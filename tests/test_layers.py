"""Imports and includes point one way, and there is no circle of them. `docs/architecture.md` says what each is."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.host
TOP = Path(__file__).resolve().parents[1]
SOURCE = TOP / "src/python"

# Within each package, a part may import itself and those on later lines.
PYTHON = {
    "pineon": [
        "__main__",
        "cli compat",
        "language vision",
        "model",
        "session",
        "compiled",
        "source",
        "runtime",
        "formats",
        "cache",
        "compiler",
        "definitions",
        "image",
        "graph store",
        "ops",
        "native",
        "machine weights",
        "shapes",
        "errors lazy options records",
    ],
    "pineon.compiler": [
        "compiler",
        "variants",
        "streams",
        "lowering",
        "passes",
        "tracing",
        "preparing",
        "rewriting work",
    ],
}
BESIDE = "pineon.pickling"  # it is reached from all that it rebuilds

# A folder of src/cpp, and the headers of include/pineon that belong to it. Each may include those on later lines.
CPP = {
    "bindings": "",
    "sessions": "cache model session",
    "programs": "data program recipe tape",
    "plans": "plan schedule",
    "operators": "operator",
    "kernels": "kernel kernels",
    "cpu": "cpu",
    "base": "attributes checks memory store tensor",
}


@pytest.fixture(scope="module")
def imports():
    """Those inside functions and for annotations count too, but for a package's list of its own public names."""
    paths = {".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")}
    found = {}
    for module, path in paths.items():
        tree = ast.parse(path.read_text())
        if path.name == "__init__.py":
            tree.body = [node for node in tree.body if not isinstance(node, ast.If)]
        names = {name for node in ast.walk(tree) for name in imported_names(node)}
        found[module] = {module_of(name, paths) for name in names if name.startswith("pineon")} - {module}
    return found


def imported_names(node):
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def module_of(name, modules):
    if name.startswith("pineon._native"):
        return "pineon._native"
    found = next((each for each in (name, f"{name}.__init__") if each in modules), None)
    return found or module_of(name.rpartition(".")[0], modules)


@pytest.mark.parametrize("package", PYTHON)
def test_imports_point_down(package, imports):
    levels = {part: level for level, parts in enumerate(PYTHON[package]) for part in parts.split()}

    def part_of(module):
        part = module.removeprefix(f"{package}.").partition(".")[0]
        is_ranked = module.startswith(f"{package}.") and not module.startswith(BESIDE)
        return part if is_ranked and part not in ("__init__", "_native") else None

    edges = {(module, part_of(module), part_of(other)) for module in imports for other in imports[module]}
    edges = {(module, own, other) for module, own, other in edges if own and other and own != other}
    assert len(edges) > len(levels)
    assert [(module, other) for module, own, other in edges if levels[other] <= levels[own]] == []


def test_no_modules_import_each_other_in_a_circle(imports):
    assert "pineon.shapes.pooling" in imports["pineon.ops.pooling"]
    graphlib.TopologicalSorter(imports).prepare()


def test_no_pass_imports_another(imports):
    passes = {module for module in imports if re.fullmatch(r"pineon\.compiler\.passes\.[a-z_]*[a-z]", module)}
    assert {module: imports[module] & passes for module in passes if imports[module] & passes} == {}


def layer_of(path):
    """Of a file as an include names it."""
    folder, name = re.split(r"[/.]", path)[:2]
    return next(layer for layer, headers in CPP.items() if name in headers.split()) if folder == "pineon" else folder


@pytest.fixture(scope="module")
def includes():
    roots = TOP / "src/cpp", TOP / "include"
    files = {str(path.relative_to(root)): path for root in roots for path in root.rglob("*.[ch]pp")}
    return {name: re.findall(r'#include "(.*)"', path.read_text()) for name, path in files.items()}


def test_includes_point_down(includes):
    levels = [*CPP]
    edges = [(file, header) for file in includes for header in includes[file]]
    assert {layer_of(file) for file, _ in edges} == {*CPP}
    assert [edge for edge in edges if levels.index(layer_of(edge[1])) < levels.index(layer_of(edge[0]))] == []
    assert [edge for edge in edges if edge[0].startswith("pineon/") and not edge[1].startswith("pineon/")] == []
    graphlib.TopologicalSorter(includes).prepare()


def test_a_family_of_operators_includes_only_itself_and_what_is_common(includes):
    families = [
        (file, header)
        for file in includes
        for header in includes[file]
        if file.startswith("operators/") and header.startswith("operators/")
    ]
    assert families
    assert [
        (file, header) for file, header in families if header.split("/")[1] not in ("common", file.split("/")[1])
    ] == []
