"""Packages import only from lower layers, and no package has an import cycle."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parent.parent
LAYER_LEVELS = {
    "cli": 14, "parczech": 13, "parsvoice": 13, "tts": 12, "pipeline": 11, "speakers": 10,
    "alignment": 9, "release": 8, "execution": 7, "inference": 6, "cache": 5, "speech": 4,
    "audio": 3, "text": 2, "log": 1, "errors": 0,
}  # fmt: skip
MODULE_PATHS = {
    ".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts): path
    for path in REPOSITORY_ROOT.glob("builders/**/*.py")
    if path.stem != "__init__"
}


def find_imports(source):
    """Yield the modules that `source` imports, including imports inside functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                module = f"{node.module}.{alias.name}"
                yield module if module in MODULE_PATHS else node.module


IMPORT_GRAPH = {
    name: set(find_imports(path.read_text("utf-8"))) for name, path in MODULE_PATHS.items()
}


def check_for_cycles(graph):
    """Raise `CycleError` if `graph` has a cycle among modules, or among packages at any depth."""
    for depth in range(2, max(name.count(".") for name in graph) + 2):
        package_graph = {}
        for name, imported_modules in graph.items():
            importer, *dependencies = (
                ".".join(module.split(".")[:depth]) for module in (name, *imported_modules)
            )
            package_graph.setdefault(importer, set()).update(set(dependencies) - {importer})
        TopologicalSorter(package_graph).prepare()


def test_packages_import_only_lower_layers():
    assert {name.split(".")[1] for name in IMPORT_GRAPH} == LAYER_LEVELS.keys()
    for name, imported_modules in IMPORT_GRAPH.items():
        layer = name.split(".")[1]
        for package, *submodule_path in (module.split(".") for module in imported_modules):
            assert package not in ("parczech4speech", "parsvoice"), name
            if package == "builders" and submodule_path[0] != layer:
                assert LAYER_LEVELS[submodule_path[0]] < LAYER_LEVELS[layer], (
                    f"{name} imports {submodule_path[0]}"
                )


def test_only_the_orchestrating_alignment_modules_import_a_model_cache():
    stateful_packages = ("builders.cache", "builders.inference", "builders.execution")
    importers = {
        name.rpartition(".")[2]
        for name, imported in IMPORT_GRAPH.items()
        if name.startswith("builders.alignment.")
        and any(module.startswith(stateful_packages) for module in imported)
    }
    assert importers == {
        "alignment_scorer",
        "outward_search",
        "second_opinion",
        "transcript_alignment",
    }


def test_no_package_has_a_cycle():
    check_for_cycles(IMPORT_GRAPH)
    with pytest.raises(CycleError):
        check_for_cycles({"b.r.read.a": {"b.r.write.a"}, "b.r.write.b": {"b.r.read.b"}})


def test_private_torch_apis_are_used_in_one_module():
    private_api_pattern = re.compile(r"torch\.(ops\.|(\w+\.)*_[a-zA-Z])")
    calling_modules = [
        name
        for name, path in MODULE_PATHS.items()
        if private_api_pattern.search(path.read_text("utf-8"))
    ]
    assert calling_modules == ["builders.speech.runtime.kernels"]
