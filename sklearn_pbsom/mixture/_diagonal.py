"""Diagonal and spherical covariances."""

import numpy as np

from ._diagonal_pass import diagonal_pass, log_products
from ._form import Form, Quadratics
from ._products import Array
from ._softmax import LIMITS, NO_ROW_WEIGHTS, Outputs, owned, read_only


class Diagonal(Form):
    """Variances of shape (n_components, n_features); factors are 1 / deviation."""

    name = "diag"

    def shape(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return n_components, n_features

    def n_parameters(self, n_components: int, n_features: int) -> int:
        return int(np.prod(self.shape(n_components, n_features)))

    def layout(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return (*self.shape(n_components, n_features), 1)[:2]

    def from_variances(self, variances: Array) -> Array:
        return variances

    def variances(self, covariances: Array) -> Array:
        return covariances

    def outer(self, vectors: Array) -> Array:
        return self.from_variances(vectors * vectors)

    def scatter(self, deviations: Array, row_weights: Array) -> Array:
        return self.from_variances(row_weights[None] @ (deviations * deviations))

    def floor(self, covariances: Array, variances: Array) -> tuple[Array, int]:
        lowest = self.from_variances(variances[None])
        n_raised = int(np.count_nonzero(covariances < lowest))
        return np.maximum(covariances, lowest), n_raised

    def factorize(self, covariances: Array) -> Array:
        if not covariances.flat[covariances.argmin()] > 0:  # Also NaN; faster than min.
            raise np.linalg.LinAlgError("A variance is not positive.")
        return 1 / np.sqrt(covariances)

    def precisions(self, factors: Array) -> Array:
        return factors * factors

    def log_determinants(self, factors: Array, n_features: int) -> Array:
        logs = log_products(owned(factors))
        return logs if factors.shape[1] > 1 else logs * n_features

    def log_volumes(self, covariances: Array, n_features: int) -> Array:
        return self.log_determinants(covariances, n_features)

    def color(self, noise: Array, factor: Array) -> Array:
        return noise / factor

    def couple(self, logits: Quadratics, neighborhood: Array) -> Quadratics:
        means = logits.means - logits.center
        precisions = logits.factors * logits.factors
        pulls = precisions * means
        at_center = logits.offsets - 0.5 * np.vecdot(pulls, means)
        both = neighborhood @ np.concatenate((pulls, precisions), axis=1)
        pulls, precisions = both[:, : means.shape[1]], both[:, means.shape[1] :]
        means = pulls / precisions
        offsets = neighborhood @ at_center + 0.5 * np.vecdot(pulls, means)
        means += logits.center
        return Quadratics(offsets, means, np.sqrt(precisions), logits.center)

    def evaluate(self, X: Array, logits: Quadratics, out: Outputs) -> None:
        self.accumulate(X, NO_ROW_WEIGHTS, logits, out)

    def accumulate(
        self, X: Array, row_weights: Array, logits: Quadratics, out: Outputs
    ) -> tuple[Array, Array, Array]:
        offsets, means, factors, center = map(owned, logits[:4])
        X, weights, limits = read_only(X), read_only(row_weights), LIMITS[X.dtype][:]
        return diagonal_pass(X, weights, offsets, means, factors, center, limits, *out)


class Spherical(Diagonal):
    """One variance a component, of shape (n_components, 1)."""

    name = "spherical"

    def shape(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return (n_components,)

    def from_variances(self, variances: Array) -> Array:
        return np.asarray(variances.mean(axis=1, keepdims=True))
