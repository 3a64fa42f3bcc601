"""What a covariance form has to provide, and the two records that it exchanges."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._products import Array
from ._softmax import Outputs

TINY = 1e-300
LOG_2_PI = float(np.log(2 * np.pi))
_MOST_CANCELLATION = 1e6


class Quadratics(NamedTuple):
    """The logits of an E-step: `offsets - |(x - means) @ factors|**2 / 2`.

    A mixture's log-densities have this shape, and keep it under a temperature or a
    neighborhood. That is why one pass serves EM, DAEM and SOEM.
    """

    offsets: Array  # (n_components,)
    means: Array  # (n_components, n_features)
    factors: Array  # Cholesky factors of the precisions, in the layout of the form
    center: Array  # (n_features,), any point amid the data
    beta: float = 1.0  # The power that the densities have been raised to.

    def times(self, beta: float) -> "Quadratics":
        """Return the quadratics whose values are `beta` times these."""
        if beta == 1:
            return self
        return self._replace(
            offsets=beta * self.offsets,
            factors=beta**0.5 * self.factors,
            beta=beta * self.beta,
        )


class Form(ABC):
    """The arithmetic of one covariance type, in float64.

    Covariances and factors always have a leading axis of components, which has
    length 1 where they are shared.
    """

    name: str

    @abstractmethod
    def shape(self, n_components: int, n_features: int) -> tuple[int, ...]:
        """Return the shape of `covariances_` in scikit-learn."""

    @abstractmethod
    def n_parameters(self, n_components: int, n_features: int) -> int:
        """Count the free parameters of the covariances."""

    @abstractmethod
    def layout(self, n_components: int, n_features: int) -> tuple[int, ...]:
        """Return the shape of covariances and factors in this form."""

    @abstractmethod
    def from_variances(self, variances: Array) -> Array:
        """Return the covariances nearest to (n, n_features) independent variances."""

    @abstractmethod
    def variances(self, covariances: Array) -> Array:
        """Return the diagonals, broadcastable to (n_components, n_features)."""

    @abstractmethod
    def outer(self, vectors: Array) -> Array:
        """Return each of (n, n_features) vectors' outer product with itself."""

    @abstractmethod
    def scatter(self, deviations: Array, row_weights: Array) -> Array:
        """Return the weighted sum of `outer(deviations)`, with a leading axis of 1."""

    def constrain(self, covariances: Array, counts: Array) -> Array:
        """Apply the ties between components."""
        return covariances

    @abstractmethod
    def floor(self, covariances: Array, variances: Array) -> tuple[Array, int]:
        """Return the likeliest covariances above a floor, and how many values rose."""

    @abstractmethod
    def factorize(self, covariances: Array) -> Array:
        """Return the Cholesky factors of the inverses, or raise `LinAlgError`."""

    @abstractmethod
    def precisions(self, factors: Array) -> Array:
        """Multiply the factors out."""

    @abstractmethod
    def log_determinants(self, factors: Array, n_features: int) -> Array:
        """Return the log-determinant of each factor."""

    @abstractmethod
    def log_volumes(self, covariances: Array, n_features: int) -> Array:
        """Return the log-determinant of each covariance."""

    @abstractmethod
    def color(self, noise: Array, factor: Array) -> Array:
        """Give (n_rows, n_features) white noise the covariance of one component."""

    @abstractmethod
    def couple(self, logits: Quadratics, neighborhood: Array) -> Quadratics:
        """Return the quadratics whose values are `neighborhood @` those of `logits`."""

    @abstractmethod
    def evaluate(self, X: Array, logits: Quadratics, out: Outputs) -> None:
        """Fill `out` from the softmax of the logits on the rows `X`."""

    @abstractmethod
    def accumulate(
        self, X: Array, row_weights: Array, logits: Quadratics, out: Outputs
    ) -> tuple[Array, Array, Array]:
        """Do as `evaluate`, and return the rows' counts, means and covariances."""


@dataclass(frozen=True)
class Moments:
    """Sufficient statistics of rows under each component's posterior.

    They add up over any split of the rows. Holding them about each component's own
    mean keeps tight clusters exact, however far apart they are.

    Attributes
    ----------
    counts : ndarray of shape (n_components,)
        Sum of the posteriors, times the rows' weights.
    means : ndarray of shape (n_components, n_features)
        Posterior-weighted means. Finite but meaningless where the count is 0.
    covariances : ndarray
        Posterior-weighted covariances: (n_components, n_features) when diagonal.
    log_total : float
        Weighted sum over the rows of the log of the softmax's denominator: for a
        plain mixture, the log-likelihood.
    """

    form: Form
    counts: Array
    means: Array
    covariances: Array
    log_total: float = 0.0

    def _per_matrix(self, values: Array) -> Array:
        return values.reshape(-1, *[1] * (self.covariances.ndim - 1))

    def __getitem__(self, chosen: Array) -> "Moments":
        return Moments(
            self.form, self.counts[chosen], self.means[chosen], self.covariances[chosen]
        )

    def __add__(self, other: "Moments") -> "Moments":
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, TINY)
        step = other.means - self.means
        theirs = self._per_matrix(share)
        ours = self.covariances + theirs * self.form.outer(step)
        return Moments(
            self.form,
            counts,
            self.means + share[:, None] * step,
            (1 - theirs) * ours + theirs * other.covariances,
            self.log_total + other.log_total,
        )

    def pooled(self, neighborhood: Array, center: Array) -> "Moments":
        """Let component l take `neighborhood[k, l]` of the rows of each component k."""
        means = self.means - center
        squares = self.covariances + self.form.outer(means)
        counts = self.counts @ neighborhood
        per_count = 1 / np.maximum(counts, TINY)[:, None]
        size, width = means.shape
        both = np.concatenate((means, squares.reshape(size, -1)), axis=1)
        both *= self.counts[:, None]
        both = neighborhood.T @ both
        means, squares = both[:, :width] * per_count, both[:, width:] * per_count
        spreads = self.form.outer(means)
        covariances = squares.reshape(spreads.shape) - spreads
        # Where that difference has cancelled, take the spread about the new mean.
        lost = _MOST_CANCELLATION * self.form.variances(covariances) < means * means
        for node in np.flatnonzero(lost.any(axis=1)) if lost.any() else ():
            shares = self.counts * neighborhood[:, node] * per_count[node]
            within = (self._per_matrix(shares) * self.covariances).sum(axis=0)
            between = self.form.scatter(self.means - center - means[node], shares)
            covariances[node] = within + between[0]
        return Moments(self.form, counts, means + center, covariances, self.log_total)
