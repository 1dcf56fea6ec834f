"""The rules of docs/development.md that can be read off the source."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(("fastsmooth", *path.relative_to(base).with_suffix("").parts)): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for base, folder in [(ROOT / "fastsmooth", "."), (ROOT, "kernels")]
    for path in (base / folder).rglob("*.py")
}


def imports_of(module):
    """The project's modules that it imports, inside functions and for type checkers too."""
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            for alias in node.names:
                inside = f"{source}.{alias.name}"
                candidates = inside, f"{inside}.__init__", source, f"{source}.__init__"
                yield next(name for name in candidates if name in SOURCES)


def test_no_imports_run_in_a_circle():
    graph = {module: set(imports_of(module)) for module in SOURCES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(SOURCES)


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, tree in SOURCES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_each_layer_imports_only_those_beneath_it():
    layers = ["kernels", "_data", "_plots", "_smooth", "_models", "sklearn"]
    rank = {f"fastsmooth.{layer}": at for at, layer in enumerate(layers)}
    for module in SOURCES:
        own = rank.get(".".join(module.split(".")[:2]), len(layers))
        for other in imports_of(module):
            assert rank.get(".".join(other.split(".")[:2]), 0) <= own, (module, other)
