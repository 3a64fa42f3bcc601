"""The systems that have names, and the estimators inside any model."""

from typing import Any

from .._pipelines import steps_of
from .._text import listed
from ._identifier import SpeakerIdentifier
from ._recognizer import SpeakerRecognizer


def make_system(
    name: str = "recognizer",
    *,
    encoder: Any = "classical",
    fuse: bool = True,
    n_components: int = 128,
    random_state: int | None = 0,
) -> Any:
    """Return the unfitted estimator that ``pbsom --system NAME`` stands for.

    Parameters
    ----------
    name : {"recognizer", "em", "daem", "soem"}, default="recognizer"
        `SpeakerRecognizer`, or `MFCC` and then a `SpeakerIdentifier` of that mixture.
    encoder, fuse
        Those of the recognizer.
    n_components : int, default=128
        Gaussians for each speaker, in the other systems.
    random_state : int or None, default=0
        Their seed.

    Returns
    -------
    SpeakerRecognizer or Pipeline
    """
    from sklearn.pipeline import make_pipeline

    from ..features import MFCC
    from ..mixture import DAEMMixture, EMMixture, SOEMMixture

    if name == "recognizer":
        return SpeakerRecognizer(encoder=encoder, fuse=fuse)
    kinds = {"em": EMMixture, "daem": DAEMMixture, "soem": SOEMMixture}
    if name not in kinds:
        raise ValueError(f"name must be 'recognizer', {listed(kinds)}; got {name!r}.")
    mixture = kinds[name](n_components)
    return make_pipeline(MFCC(), SpeakerIdentifier(mixture, random_state=random_state))


def model_steps(model: Any) -> list[Any]:
    """List the estimators that data passes through in a model.

    Parameters
    ----------
    model : estimator
        Pipelines, fitted searches and frozen estimators are opened, at any depth.

    Returns
    -------
    list of estimators
        The model's own, not copies.
    """
    found = []
    for _, step in steps_of(model):
        parts = vars(step)
        inner = parts.get("best_estimator_", parts.get("estimator"))
        wraps = "best_estimator_" in parts or type(step).__name__ == "FrozenEstimator"
        found += model_steps(inner) if wraps else [step]
    return found
