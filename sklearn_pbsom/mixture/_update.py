"""The M-step."""

import numpy as np

from ._form import Form, Moments
from ._gaussians import Gaussians
from ._products import Array
from ._safeguards import Safeguards

# A component with a smaller share of the rows than this keeps its last parameters.
_STARVED_SHARE = 1e-14


def factorized(
    form: Form, weights: Array, means: Array, covariances: Array
) -> Gaussians:
    """Complete a mixture with its factors, or say why there are none."""
    try:
        return Gaussians(form, weights, means, covariances, form.factorize(covariances))
    except np.linalg.LinAlgError as error:
        raise ValueError(
            "A component has collapsed onto identical rows, or the data are too "
            "extreme to square in float64. Leave reg_covar at its default or raise "
            "it, lower n_components, or rescale the data."
        ) from error


def maximize(
    moments: Moments, weights: Array, previous: Gaussians, safeguards: Safeguards
) -> tuple[Gaussians, int]:
    """Return the likeliest safe mixture, and the number of floored values."""
    form, counts, means = moments.form, moments.counts, moments.means
    covariances = form.constrain(moments.covariances, counts)
    least = _STARVED_SHARE * counts[counts.argmax()]  # On few values, faster than max.
    covariances, n_floored = safeguards.apply_to_mixture(form, covariances, counts)
    if counts[counts.argmin()] < least:  # Frozen, not removed: a map needs every node.
        starved = counts < least
        means = np.where(starved[:, None], previous.means, means)
        if len(covariances) > 1:
            covariances[starved] = previous.covariances[starved]
    return factorized(form, weights, means, covariances), n_floored
