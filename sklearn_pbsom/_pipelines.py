"""The steps inside nested pipelines."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline


class Step(NamedTuple):
    """An estimator, and what its parameters' names begin with from the outside."""

    prefix: str  # Such as "front__mfcc__"; empty outside a pipeline.
    estimator: Any


def is_skipped(step: Any) -> bool:
    """Tell whether a pipeline's step is None or "passthrough"."""
    return step is None or isinstance(step, str)


def steps_of(estimator: Any) -> list[Step]:
    """List the estimators that data passes through, out of any nested pipelines."""
    if not isinstance(estimator, Pipeline):
        return [] if is_skipped(estimator) else [Step("", estimator)]
    return [
        Step(f"{name}__{prefix}", inner)
        for name, step in estimator.steps
        for prefix, inner in steps_of(step)
    ]
