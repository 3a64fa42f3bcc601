"""Full and tied covariances."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ._diagonal import Spherical
from ._form import TINY, Form, Quadratics
from ._full_pass import full_pass, sums_to_moments
from ._products import Array
from ._softmax import LIMITS, NO_ROW_WEIGHTS, Outputs, read_only

# float32 resolves a direction until it is about this much thinner than its features.
_FLOAT32_ASPECT = 30.0
# Relative ridges for a matrix that rounding has pushed just past singular.
_RIDGES = (0.0, 1e-14, 1e-12, 1e-9, 1e-6, 1e-5, 1e-4)


def _cholesky(matrix: Array) -> Array:
    """Return the lower Cholesky factor, under the smallest ridge that allows one."""
    for ridge in _RIDGES:
        raised = matrix + np.diag(ridge * matrix.diagonal()) if ridge else matrix
        factor, failed = lapack.dpotrf(raised, lower=True)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("A covariance is not positive definite.")


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray(matrices @ vectors[..., None])[..., 0]


class Full(Form):
    """Matrices of shape (n_components, n_features, n_features); upper factors."""

    name = "full"

    def shape(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return n_components, n_features, n_features

    def n_parameters(self, n_components: int, n_features: int) -> int:
        return n_components * n_features * (n_features + 1) // 2

    def layout(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return (1, *self.shape(n_components, n_features))[-3:]

    def from_variances(self, variances: Array) -> Array:
        return variances[:, None] * np.eye(variances.shape[1])

    def variances(self, covariances: Array) -> Array:
        return covariances.diagonal(axis1=1, axis2=2)

    def outer(self, vectors: Array) -> Array:
        return np.asarray(np.einsum("ki,kj->kij", vectors, vectors))

    def scatter(self, deviations: Array, row_weights: Array) -> Array:
        weighted = deviations * np.sqrt(row_weights)[:, None]
        return np.asarray(weighted.T @ weighted)[None]

    def floor(self, covariances: Array, variances: Array) -> tuple[Array, int]:
        unit = self.outer(np.sqrt(variances)[None])
        values, vectors = np.linalg.eigh(covariances / unit)
        missing = np.maximum(1 - values, 0)
        raised = covariances + (vectors * missing[:, None]) @ vectors.mT * unit
        return raised, int(np.count_nonzero(missing))

    def factorize(self, covariances: Array) -> Array:
        lowers = [lapack.dtrtri(_cholesky(c), lower=True)[0] for c in covariances]
        return np.array([lower.T for lower in lowers])

    def precisions(self, factors: Array) -> Array:
        return np.asarray(factors @ factors.mT)

    def log_determinants(self, factors: Array, n_features: int) -> Array:
        return np.asarray(np.log(self.variances(factors)).sum(axis=1))

    def log_volumes(self, covariances: Array, n_features: int) -> Array:
        # The factor keeps a matrix that rounding has flattened from being singular.
        raised = covariances * (1 + _RIDGES[1] * np.eye(n_features))
        return np.asarray(np.linalg.slogdet(raised).logabsdet)

    def color(self, noise: Array, factor: Array) -> Array:
        return np.asarray(solve_triangular(factor, noise.T, trans="T").T)

    def couple(self, logits: Quadratics, neighborhood: Array) -> Quadratics:
        means = logits.means - logits.center
        precisions = self.precisions(logits.factors)
        pulls = _apply(precisions, means)
        at_center = logits.offsets - 0.5 * np.vecdot(pulls, means)
        pulls = neighborhood @ pulls
        row_sums = neighborhood.sum(axis=1)
        if len(precisions) > 1:
            precisions = np.tensordot(neighborhood, precisions, 1)
        else:  # A tied matrix stays one matrix if all rows weigh the same.
            row_sums = row_sums[:1] if np.ptp(row_sums) < 1e-12 else row_sums
            precisions = row_sums[:, None, None] * precisions
        # Factorizing in reversed order gives the upper triangle that a pass needs.
        lowers = np.array([_cholesky(matrix[::-1, ::-1]) for matrix in precisions])
        pulled = zip(
            np.broadcast_to(lowers, (len(pulls), *lowers.shape[1:])), pulls, strict=True
        )
        means = np.array(
            [lapack.dpotrs(lower, pull[::-1], lower=True)[0] for lower, pull in pulled]
        )[:, ::-1]
        offsets = neighborhood @ at_center + 0.5 * np.vecdot(pulls, means)
        factors = lowers[:, ::-1, ::-1]
        return Quadratics(offsets, means + logits.center, factors, logits.center)

    def _run(
        self, X: Array, row_weights: Array, logits: Quadratics, out: Outputs
    ) -> tuple[Array, Array]:
        """Run the pass; return its sums and the scales of their deviations."""
        n_components, n_features = logits.means.shape
        factors = np.broadcast_to(
            logits.factors, (n_components, n_features, n_features)
        )
        scales = self.variances(factors)
        whiteners = np.ascontiguousarray((factors / scales[..., None]).mT)
        aspect = max(whiteners.max(), -whiteners.min())
        narrow = (
            aspect <= _FLOAT32_ASPECT and 1e-36 < scales.min() <= scales.max() < 1e36
        )
        dtype = X.dtype if narrow else np.dtype(np.float64)
        own = out._replace(posteriors=out.posteriors.astype(dtype, copy=False))
        sums = full_pass(
            read_only(X.astype(dtype, copy=False)),
            read_only(row_weights),
            read_only(logits.offsets),
            read_only(logits.means),
            read_only(scales),
            whiteners.astype(dtype, copy=False),
            LIMITS[dtype].reach,
            *own,
        )
        out.posteriors[:] = own.posteriors
        return sums, scales

    def evaluate(self, X: Array, logits: Quadratics, out: Outputs) -> None:
        self._run(X, NO_ROW_WEIGHTS, logits, out)

    def accumulate(
        self, X: Array, row_weights: Array, logits: Quadratics, out: Outputs
    ) -> tuple[Array, Array, Array]:
        sums, scales = self._run(X, row_weights, logits, out)
        return sums_to_moments(
            sums, read_only(logits.means), read_only(scales), LIMITS[X.dtype].epsilon
        )


class Tied(Full):
    """One matrix for all components, of shape (1, n_features, n_features).

    Once the rows are whitened by it the mixture is spherical, so no work is done
    per component and pair of features.
    """

    name = "tied"

    def shape(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return n_features, n_features

    def n_parameters(self, n_components: int, n_features: int) -> int:
        return super().n_parameters(1, n_features)

    def constrain(self, covariances: Array, counts: Array) -> Array:
        if len(covariances) == 1:
            return covariances
        return np.tensordot(counts / counts.sum(), covariances, 1)[None]

    def _whitened(self, logits: Quadratics) -> Quadratics | None:
        """Return the spherical logits, unless they are unshared or too far apart."""
        if len(logits.factors) > 1:
            return None
        means = (logits.means - logits.center) @ logits.factors[0]
        if np.vecdot(means, means).max() > LIMITS[means.dtype].tightness:
            return None
        ones, origin = np.ones((len(means), 1)), np.zeros(means.shape[1])
        return Quadratics(logits.offsets, means, ones, origin)

    def evaluate(self, X: Array, logits: Quadratics, out: Outputs) -> None:
        if (spherical := self._whitened(logits)) is None:
            return super().evaluate(X, logits, out)
        rows = (X - logits.center) @ logits.factors[0]
        reach = LIMITS[X.dtype].reach
        return Spherical().evaluate(
            rows.clip(-reach, reach, out=rows).astype(X.dtype), spherical, out
        )

    def accumulate(
        self, X: Array, row_weights: Array, logits: Quadratics, out: Outputs
    ) -> tuple[Array, Array, Array]:
        if (spherical := self._whitened(logits)) is None:
            return super().accumulate(X, row_weights, logits, out)
        # The scatter within components is a difference, so all of this is float64.
        rows = (X - logits.center) @ logits.factors[0]
        wide = out._replace(posteriors=out.posteriors.astype(np.float64))
        counts, means, _ = Spherical().accumulate(rows, row_weights, spherical, wide)
        within = self.scatter(rows, row_weights) - self.scatter(
            means, counts * (1 - 1e-14)
        )
        root, _ = lapack.dtrtri(logits.factors[0])
        covariance = root.T @ within @ root / max(counts.sum(), TINY)
        return counts, logits.center + means @ root, covariance
