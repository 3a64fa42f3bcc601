"""Speech to vectors."""

from ._background import Background
from ._supervectors import Supervectors
from ._training import train_background

__all__ = ["Background", "Supervectors", "train_background"]
