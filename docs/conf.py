"""Sphinx settings. The build runs the notebooks, and fetches nothing."""

import re
from importlib import import_module
from pkgutil import iter_modules

import sklearn_pbsom

project = "sklearn_pbsom"
release = sklearn_pbsom.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
]
exclude_patterns = ["_build", "_templates", "**/.ipynb_checkpoints"]
templates_path = ["_templates"]

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_show_tb = True  # A failed cell is a warning, which -W makes an error.
nb_execution_timeout = 300
nb_merge_streams = True

default_role = "py:obj"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_member_order = "alphabetical"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False

# The reference has a page for each package, with the names in its `__all__`.
autosummary_ignore_module_all = False
_PACKAGES = [
    import_module(module.name)
    for module in iter_modules(sklearn_pbsom.__path__, f"{project}.")
    if module.ispkg and module.name != f"{project}.cli"
]


def _defines(package, name):
    module = getattr(getattr(package, name), "__module__", "")
    return module.startswith(f"{package.__name__}.")


# A name that two packages export is described by the one that defines it.
_EXPORTS = [(package, name) for package in _PACKAGES for name in package.__all__]
_HOMES = {
    name: package.__name__
    for package, name in sorted(_EXPORTS, key=lambda export: _defines(*export))
}
autosummary_context = {
    "exports": {each.__name__: each.__all__ for each in [sklearn_pbsom, *_PACKAGES]},
    "homes": _HOMES,
}


def _skip_member(app, what, name, obj, skip, options):
    """Leave out scikit-learn's routing methods, and the aliases of a named tuple."""
    routes = name.startswith("set_") and name.endswith("_request")
    aliases = type(obj).__name__ == "_tuplegetter"
    return True if routes or aliases else None


def _mend_fields(app, what, name, obj, options, lines):
    """Keep reST from reading `name_` as a link, and `a_, b_` as a type and a name."""
    if what == "data":  # It would get the docstring of its type.
        lines[:] = ["A constant or a type alias.", ""]
    for i, line in enumerate(lines):
        if match := re.match(r":(ivar|vartype) [^:]+", line):
            line = match[0].replace(", ", "/\N{ZERO WIDTH SPACE}") + line[match.end() :]
        if line.startswith((":ivar ", ":vartype ", ":type ", ":returns:")):
            lines[i] = re.sub(r"(?<=[a-z])_(?![\w`])", r"\\_", line)


def _link(app, env, node, text):
    """Link a public name from any package; show scikit-learn's terms as plain text."""
    name = node["reftarget"].removeprefix(f"{project}.")
    if node["refdomain"] == "py" and (home := _HOMES.get(name.partition(".")[0])):
        return env.get_domain("py").resolve_xref(
            env, node["refdoc"], app.builder, "obj", f"{home}.{name}", node, text
        )
    if node["refdomain"] == "std" and node["refdoc"].startswith("generated/"):
        return text
    return None


def setup(app):
    app.connect("autodoc-skip-member", _skip_member)
    app.connect("autodoc-process-docstring", _mend_fields, priority=600)
    app.connect("missing-reference", _link)
