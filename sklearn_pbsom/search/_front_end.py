"""Audio to frames once for a whole search, not once for every fit."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags

from .._pipelines import steps_of
from ._choices import Categorical, is_range
from ._space import SpaceLike, branches_of

_MAX_SETTINGS = 8  # The frames of each are held in memory.


class _Variants(dict[str, Any]):
    """One sample's output, or the error, under each setting of the front end."""


class Precomputed(TransformerMixin, BaseEstimator):
    """Stands in for a front end during the search, and hands on its stored output."""

    def __init__(self, front_end: Any) -> None:
        self.front_end = front_end

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.front_end)

    def set_params(self, **params: Any) -> Self:
        """Take parameters under the front end's own names."""
        self.front_end.set_params(**params)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn nothing, like the front end."""
        return self

    def transform(self, X: Any) -> Any:
        """Pick the output of the present setting."""
        if not isinstance(X, list) or not isinstance(X[0], _Variants):
            return X
        key = _key(self.front_end)
        if isinstance(error := X[0][key], Exception):
            raise ValueError(str(error)) from error
        return [variants[key] for variants in X]


def precompute(estimator: Any, space: SpaceLike, X: Any) -> tuple[str | None, Any, Any]:
    """Apply a pipeline's first step ahead, where that changes no result.

    Return the step's name, or None if nothing was done, with the estimator and the
    samples to search on.
    """
    branches = branches_of(space)
    step = _first_step(estimator, {name for branch in branches for name in branch})
    settings = _settings(step, branches) if step else []
    if step is None or not settings:
        return None, estimator, X
    front_end = estimator.get_params()[step]
    fronts = {_key(f): f for f in (clone(front_end).set_params(**s) for s in settings)}
    outputs: dict[str, Any] = {}
    errors: dict[str, Exception] = {}
    for key, front in fronts.items():
        try:
            outputs[key] = front.fit_transform(X)
        except (TypeError, ValueError) as error:  # Fails its own candidates only.
            errors[key] = error
    if not outputs:
        raise next(iter(errors.values()))
    samples = next(iter(outputs.values()))
    if len(fronts) > 1:
        samples = [
            _Variants(zip(outputs, own, strict=True), **errors)
            for own in zip(*outputs.values(), strict=True)
        ]
    stand_in = Precomputed(clone(front_end))
    return step, clone(estimator).set_params(**{step: stand_in}), samples


def _key(front_end: Any) -> str:
    return repr(sorted(front_end.get_params().items()))


def _first_step(estimator: Any, searched: set[str]) -> str | None:
    """Name a first step whose output for a sample depends on no other sample.

    Being stateless is not enough: a `FunctionTransformer` may subtract the mean of
    whatever it is given. The step has to declare `transforms_each_sample`.
    """
    steps = steps_of(estimator)
    if len(steps) < 2:
        return None
    prefix, first = steps[0]
    # The space must leave it in its place, and fill no empty step before it.
    holder, path = estimator, ""
    for name in prefix.split("__")[:-1]:
        if holder.steps[0][0] != name or searched & {f"{path}steps", path + name}:
            return None
        holder, path = holder[0], f"{path}{name}__"
    if not getattr(first, "transforms_each_sample", False):
        return None
    return None if get_tags(first).requires_fit else prefix.removesuffix("__")


def _settings(step: str, branches: Sequence[Any]) -> list[dict[str, Any]]:
    """List the settings that the space gives a step; none if there are too many."""
    grids = [
        {
            name.removeprefix(f"{step}__"): (
                values.choices if isinstance(values, Categorical) else values
            )
            for name, values in branch.items()
            if name.startswith(f"{step}__")
        }
        for branch in branches
    ]
    lists = [values for grid in grids for values in grid.values()]
    if not all(isinstance(v, Sequence) and not any(map(is_range, v)) for v in lists):
        return []
    settings = ParameterGrid(list({repr(grid): grid for grid in grids}.values()))
    return list(settings) if len(settings) <= _MAX_SETTINGS else []
