"""Recordings to turns."""

from ._segment import Turn

__all__ = ["Turn"]
