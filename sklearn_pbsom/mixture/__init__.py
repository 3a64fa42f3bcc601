"""Gaussian mixtures over rows: EM, deterministic annealing, maps and adaptation."""

from ._adaptation import MAPMixture
from ._daem import DAEMMixture
from ._density import BaseDensity
from ._em import EMMixture
from ._form import Moments
from ._gaussians import Gaussians
from ._soem import SOEMMixture
from ._stack import MixtureStack

__all__ = [
    "BaseDensity",
    "DAEMMixture",
    "EMMixture",
    "Gaussians",
    "MAPMixture",
    "MixtureStack",
    "Moments",
    "SOEMMixture",
]
