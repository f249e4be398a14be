"""Imports point down the table of docs/architecture.md."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fmnn_hdl

PACKAGE = Path(fmnn_hdl.__file__).parent
ORDER = [
    ["__init__", "__main__"],
    ["cli", "estimators"],
    ["build", "export"],
    ["training"],
    ["engines"],
    ["formats"],
    ["frozen"],
    ["networks"],
    ["design"],
    ["board"],
    ["targets"],
    ["toolchain"],
    ["data"],
    ["model"],
    ["gateware"],
    ["spec", "frame_spec", "files"],
    ["errors", "presets"],
]
RANKS = {place: rank for rank, places in enumerate(ORDER) for place in places}


def rank(module):
    """A name that `fmnn_hdl` itself exports counts as the top."""
    return RANKS.get(module.split(".")[0], 0)


class WithoutAnnotationImports(ast.NodeTransformer):
    def visit_If(self, node):
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)


def package_imports(source):
    imported = []
    for node in ast.walk(WithoutAnnotationImports().visit(ast.parse(source))):
        if isinstance(node, ast.ImportFrom):
            imported += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
    return [name.removeprefix("fmnn_hdl.") for name in imported if name.startswith("fmnn_hdl.")]


def upward_imports(module, source):
    return [name for name in package_imports(source) if rank(name) < rank(module)]


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(x.relative_to(PACKAGE).with_suffix("").parts): x for x in PACKAGE.rglob("*.py")
    }
    paths = {module.removesuffix(".__init__"): path for module, path in paths.items()}
    needs = {}
    for module, path in paths.items():
        names = package_imports(path.read_text(encoding="utf-8"))
        needs[module] = {name if name in paths else name.rpartition(".")[0] for name in names}
    assert set(TopologicalSorter(needs).static_order()) >= set(paths)


def test_no_import_points_up():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        assert module.split(".")[0] in RANKS
        if upward := upward_imports(module, path.read_text(encoding="utf-8")):
            found[module] = upward
    assert found == {}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("gateware.synapse", "from fmnn_hdl.board.catalog import Board"),
        ("data.table", "def later():\n    import fmnn_hdl.engines"),
        ("networks.pulse", "from fmnn_hdl.frozen import reference"),
        ("model.network", "from fmnn_hdl import NetworkSpec"),
    ],
)
def test_an_import_that_points_up_is_found(module, source):
    assert upward_imports(module, source)


def test_at_most_five_modules_stand_outside_the_folders():
    assert len([path for path in PACKAGE.glob("*.py") if not path.stem.startswith("__")]) <= 5
