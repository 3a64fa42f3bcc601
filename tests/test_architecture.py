"""Imports run one way, and reach only what a package exports."""

import ast
import subprocess
import sys
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_pbsom

ROOT = Path(sklearn_pbsom.__file__).parent
# Each package may import those before it. The first two know nothing of speech.
ORDER = [
    "mixture",
    "search",
    "persistence",
    "audio",
    "features",
    "datasets",
    "metrics",
    "transcripts",
    "encoders",
    "diarization",
    "speaker",
    "evaluation",
    "plot",
    "cli",
]
MAY_IMPORT = {name: set(ORDER[:i]) for i, name in enumerate(ORDER)} | {"search": set()}


def imports(package):
    """Yield (file, module, name) for every import in a package, at any depth."""
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name, "") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                module = resolve_name(relative, f"sklearn_pbsom.{package}")
                yield from ((path.name, module, alias.name) for alias in node.names)


def test_every_package_has_its_rule():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_import_directions(package):
    for file, module, name in imports(package):
        top, *parts = module.split(".")
        if top != "sklearn_pbsom" or name == "__version__":
            continue
        owner = getattr(import_module(module), name, None)
        target = (
            parts[0]
            if parts
            else getattr(owner, "__module__", f".{name}").split(".")[1]
        )
        if target == package or target.startswith("_"):
            continue
        assert target in MAY_IMPORT[package], f"{file} imports {module}"
        if package == "cli":
            assert len(parts) < 2, f"{file} imports the private {module}"
            assert not parts or name in import_module(module).__all__, f"{file}: {name}"


def test_the_only_private_name_from_scikit_learn_is_the_base_search():
    private = {
        name
        for package in MAY_IMPORT
        for _, module, name in imports(package)
        if module.split(".")[0] == "sklearn" and "._" in f"{module}.{name}"
    }
    # Despite its name, `_safe_indexing` is in scikit-learn's API reference.
    assert private - {"_safe_indexing"} == {"BaseSearchCV"}


def test_importing_the_package_loads_no_library():
    code = "import sys, sklearn_pbsom; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
