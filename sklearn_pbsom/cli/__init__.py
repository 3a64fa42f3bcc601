"""The `pbsom` command: arguments in, tables out.

Each module holds a group of commands, and `_app` lists them. Whatever needs NumPy or
scikit-learn is imported inside the functions, so that `--help` answers at once.
"""

from ._app import main

__all__ = ["main"]
