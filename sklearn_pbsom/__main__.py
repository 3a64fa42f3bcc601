"""`python -m sklearn_pbsom` is the `pbsom` command."""

from .cli import main

if __name__ == "__main__":
    main()
