"""The direction of imports between packages, including deferred imports and those for type checking."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest
from manual_pages import REPOSITORY_ROOT

# From lowest to highest. A package may import only the packages of lower layers.
LAYERS = [
    ["store"],
    ["runner"],
    ["text"],
    ["formats"],
    ["ingest", "train"],
    ["analyze"],
    ["tagging"],
    ["study", "chimaera"],
    ["pipeline"],
    ["api"],
    ["cli"],
]
LAYER_BY_PACKAGE = {package: index for index, packages in enumerate(LAYERS) for package in packages}


def get_module_name(path):
    """Return the installed name of a source file. The directory `api` is the root of `srlex`."""
    parts = path.relative_to(REPOSITORY_ROOT).with_suffix("").parts
    return ".".join(["srlex", *parts]).replace("srlex.api", "srlex").removesuffix(".__init__")


def get_package_name(module_name):
    return "api" if module_name == "srlex" else module_name.split(".")[1]


def list_imported_modules(path, module_names):
    """Return those of `module_names` that any import statement in the file names."""
    parent_name = get_module_name(path.with_name("__init__.py"))
    imported_names = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            imported_names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base_name = resolve_name("." * node.level + (node.module or ""), parent_name)
            for alias in node.names:
                submodule_name = f"{base_name}.{alias.name}"
                imported_names.add(submodule_name if submodule_name in module_names else base_name)
    return imported_names & module_names


@pytest.fixture(scope="module")
def imports_by_module():
    paths = [path for package in LAYER_BY_PACKAGE for path in (REPOSITORY_ROOT / package).rglob("*.py")]
    module_names = set(map(get_module_name, paths))
    return {get_module_name(path): list_imported_modules(path, module_names) for path in paths}


def test_layer_table_lists_every_package():
    assert {marker.parent.name for marker in REPOSITORY_ROOT.glob("*/py.typed")} == set(LAYER_BY_PACKAGE)


def test_packages_import_only_lower_layers(imports_by_module):
    assert "srlex.store.run" in imports_by_module["srlex.study.lookups"]
    violations = []
    for module_name, imported_names in imports_by_module.items():
        package = get_package_name(module_name)
        for imported_name in imported_names:
            imported_package = get_package_name(imported_name)
            if imported_package != package and LAYER_BY_PACKAGE[imported_package] >= LAYER_BY_PACKAGE[package]:
                violations.append(f"{module_name} imports {imported_name}")
    assert violations == []


def test_tagging_does_not_import_ingest(imports_by_module):
    importers = [name for name, imports in imports_by_module.items() if "ingest" in map(get_package_name, imports)]
    assert "tagging" not in map(get_package_name, importers)


def test_modules_have_no_import_cycle(imports_by_module):
    # `static_order` raises CycleError, which names the modules of a cycle.
    ordered_names = list(graphlib.TopologicalSorter(imports_by_module).static_order())
    assert len(ordered_names) == len(imports_by_module)
