"""Score rows under many mixtures in one pass."""

from collections.abc import Sequence

import numpy as np

from ._diagonal import Diagonal
from ._form import LOG_2_PI, Quadratics
from ._gaussians import Gaussians, checked
from ._products import Array
from ._softmax import Outputs


class MixtureStack:
    """Diagonal or spherical mixtures of one size, laid out as a single matrix.

    Parameters
    ----------
    mixtures : sequence of Gaussians
        The mixtures.
    feature_weights : ndarray of shape (n_features,), default=None
        Positive factors on each feature's term in every log-density.
    """

    def __init__(
        self, mixtures: Sequence[Gaussians], feature_weights: Array | None = None
    ) -> None:
        layouts = {(m.means.shape, m.factors.shape) for m in mixtures}
        if len(layouts) != 1 or not isinstance(mixtures[0].form, Diagonal):
            raise ValueError("Only diagonal or spherical mixtures of one size stack.")
        self.n_mixtures = len(mixtures)
        weights = np.concatenate([mixture.weights for mixture in mixtures])
        means = np.concatenate([mixture.means for mixture in mixtures])
        factors = np.concatenate([mixture.factors for mixture in mixtures])
        log_weights = np.concatenate([mixture.log_weights for mixture in mixtures])
        terms = np.broadcast_to(np.log(factors) - 0.5 * LOG_2_PI, means.shape)
        if feature_weights is not None:
            feature_weights = checked(feature_weights, means.shape[1:], "weights")
            terms, factors = terms * feature_weights, factors * feature_weights**0.5
        center = weights @ means / self.n_mixtures
        self._logits = Quadratics(log_weights + terms.sum(1), means, factors, center)

    def log_likelihoods(self, X: Array) -> Array:
        """Return (n_mixtures, n_rows) log-densities of finite floating-point rows."""
        if X.shape[1:] != self._logits.center.shape:
            raise ValueError(
                f"Expected rows of {len(self._logits.center)} features, got {X.shape}."
            )
        out = Outputs.allocate(X, self.n_mixtures)
        Diagonal().evaluate(X, self._logits, out)
        return out.log_totals
