"""The pass over rows with gaps: NaNs, which are integrated out of every component.

For statistics, a gap takes its conditional mean and covariance under each component,
which is exact EM (Ghahramani and Jordan 1994). All of this is float64.
"""

from collections.abc import Iterator

import numpy as np

from .._runtime import kernel
from ._diagonal import Diagonal
from ._form import LOG_2_PI, TINY, Form, Moments, Quadratics
from ._products import Array
from ._softmax import LOWEST_LOGIT, Outputs

_BLOCK_VALUES = 2**17  # A block's temporary arrays have about this size: in the cache.
_NEGLIGIBLE = 1e-12  # A posterior under this adds no conditional covariance.


@kernel("contract")
def _add_diagonal_terms(
    X: Array, means: Array, factors: Array, gap_terms: Array, logits: Array
) -> None:
    """Add each feature's term to `logits`; parameters have components last."""
    for i in range(len(X)):
        row = logits[i]
        for d in range(X.shape[1]):
            x = X[i, d]
            if np.isnan(x):
                for k in range(len(row)):
                    row[k] += gap_terms[d, k]
            else:
                for k in range(len(row)):
                    row[k] -= 0.5 * ((x - means[d, k]) * factors[d, k]) ** 2


@kernel("contract")
def _add_diagonal_sums(X: Array, means: Array, shares: Array, sums: Array) -> None:
    """Add to `sums` the deviations, their squares, and the shares of the gaps."""
    for i in range(len(X)):
        row = shares[i]
        for d in range(X.shape[1]):
            x = X[i, d]
            if np.isnan(x):
                for k in range(len(row)):
                    sums[2, d, k] += row[k]
            else:
                for k in range(len(row)):
                    sums[0, d, k] += row[k] * (x - means[d, k])
                    sums[1, d, k] += row[k] * (x - means[d, k]) ** 2


@kernel("contract", "reassoc", "nsz")
def _factor_block(precision: Array, gaps: Array, lower: Array) -> float:
    """Put the Cholesky factor of the gaps' block in `lower`, its diagonal inverted.

    Returns the log-determinant of the factor.
    """
    logarithm, product = 0.0, 1.0
    for a in range(len(gaps)):
        for b in range(a + 1):
            value = total = precision[gaps[a], gaps[b]]
            for c in range(b):
                total -= lower[a, c] * lower[b, c]
            if b < a:
                lower[a, b] = total * lower[b, b]
            else:
                root = np.sqrt(max(total, 1e-15 * value))
                lower[a, a], product = 1 / root, product * root
        if not 1e-100 < product < 1e100:
            logarithm, product = logarithm + np.log(product), 1.0
    return float(logarithm + np.log(product))


@kernel("contract", "reassoc", "nsz")
def _fill_gaps(
    gaps: Array, starts: Array, precisions: Array, pulls: Array, deviations: Array
) -> Array:
    """Replace the zeros at the gaps of `deviations` by their conditional means.

    Row i has the gaps `gaps[starts[i] : starts[i + 1]]`, and `pulls` is `deviations @
    precisions`, (n_components, n_rows, n_features). Returns the log-determinants of
    `_factor_block`, (n_rows, n_components).
    """
    n_components, n_rows, n_features = deviations.shape
    logs, step = np.empty((n_rows, n_components)), np.empty(n_features)
    lower = np.empty((n_features, n_features))
    sharing = n_components // len(precisions)
    for first in range(0, n_components, sharing):
        last, logarithm = gaps[:0], 0.0
        for i in range(n_rows):
            own = gaps[starts[i] : starts[i + 1]]
            same = len(own) == len(last)
            for a in range(len(own) if same else 0):
                same &= own[a] == last[a]
            if not same:
                last, logarithm = own, _factor_block(precisions[first], own, lower)
            for k in range(first, first + sharing):
                logs[i, k] = logarithm
                for a in range(len(own)):
                    total = -pulls[k, i, own[a]]
                    for c in range(a):
                        total -= lower[a, c] * step[c]
                    step[a] = total * lower[a, a]
                for a in range(len(own) - 1, -1, -1):
                    deviations[k, i, own[a]] = value = step[a] * lower[a, a]
                    for c in range(a):
                        step[c] -= lower[a, c] * value
    return logs


@kernel("contract", "reassoc", "nsz")
def _add_gap_covariances(
    gaps: Array, starts: Array, precisions: Array, shares: Array, sums: Array
) -> None:
    """Add each row's conditional covariance, times its share, to `sums[k]`."""
    n_features = precisions.shape[1]
    lower, inverse = np.empty((2, n_features, n_features))
    for k in range(len(precisions)):
        for i in range(len(shares)):
            if shares[i, k] <= 0:
                continue
            own = gaps[starts[i] : starts[i + 1]]
            _factor_block(precisions[k], own, lower)
            for b in range(len(own)):  # Row b is column b of the factor's inverse.
                for a in range(len(own)):
                    total = 1.0 if a == b else 0.0
                    for c in range(a if a > b else 0):
                        total -= lower[a, c] * inverse[b, c]
                    inverse[b, a] = total * lower[a, a]
                for a in range(b + 1):
                    total = 0.0
                    for c in range(len(own)):
                        total += inverse[a, c] * inverse[b, c]
                    sums[k, own[a], own[b]] += shares[i, k] * total
                    sums[k, own[b], own[a]] += shares[i, k] * total * (a != b)


class _Block:
    """The softmax of some logits on a few rows with gaps."""

    def __init__(self, X: Array, logits: Quadratics) -> None:
        self.X, self.logits = np.ascontiguousarray(X, dtype=np.float64), logits
        self.missing = np.isnan(X)
        values = np.maximum(self._values() + logits.offsets, LOWEST_LOGIT)
        peaks = values.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(values - peaks, -200))
        odds[values - peaks < -200] = 0
        totals = odds.sum(axis=1, keepdims=True)
        self.posteriors, self.log_totals = odds / totals, (peaks + np.log(totals))[:, 0]

    def _values(self) -> Array:
        """Return the logits less their offsets, (n_rows, n_components).

        A temperature applies to the density of what is observed. So a gap takes away
        `beta` times its share of the untempered normalization.
        """
        raise NotImplementedError

    def sums(self, form: Form, shares: Array) -> tuple[Array, Array]:
        """Sum the deviations from each mean, and their expected outer products."""
        raise NotImplementedError

    def expected(self) -> Array:
        """Return rows whose values at the gaps are the conditional means."""
        raise NotImplementedError


class _DiagonalBlock(_Block):
    def _values(self) -> Array:
        _, means, factors, _, beta = self.logits
        self.means = means.T.copy()
        self.factors = np.broadcast_to(factors, means.shape).T.copy()
        terms = beta * (0.5 * (LOG_2_PI + np.log(beta)) - np.log(self.factors))
        values = np.zeros((len(self.X), len(means)))
        _add_diagonal_terms(self.X, self.means, self.factors, terms, values)
        return values

    def sums(self, form: Form, shares: Array) -> tuple[Array, Array]:
        sums = np.zeros((3, *self.means.shape))
        _add_diagonal_sums(self.X, self.means, shares, sums)
        squares = sums[1] + sums[2] * self.logits.beta / self.factors**2
        return sums[0].T, form.from_variances(squares.T)

    def expected(self) -> Array:
        return np.asarray(self.posteriors @ self.logits.means)


class _FullBlock(_Block):
    def _values(self) -> Array:
        _, means, factors, _, beta = self.logits
        counts = self.missing.sum(axis=1)
        self.gaps = np.nonzero(self.missing)[1].copy(), np.r_[0, counts.cumsum()]
        self.precisions = factors @ factors.mT
        self.deviations = np.where(self.missing, 0, self.X - means[:, None])
        pulls = self.deviations @ self.precisions
        logs = _fill_gaps(*self.gaps, self.precisions, pulls, self.deviations)
        whitened = np.matmul(self.deviations, factors, out=pulls)
        logs -= 0.5 * (LOG_2_PI + np.log(beta)) * counts[:, None]
        return np.asarray(-0.5 * np.vecdot(whitened, whitened).T - beta * logs)

    def sums(self, form: Form, shares: Array) -> tuple[Array, Array]:
        weighted = self.deviations * shares.T[:, :, None]
        squares = weighted.mT @ self.deviations
        if len(self.precisions) == 1:  # Tied: the components' shares are pooled later.
            counts, pulls = shares.sum(axis=0), shares.sum(axis=1, keepdims=True)
            portions = (counts / max(counts.sum(), TINY))[:, None, None]
        else:
            portions, pulls = np.ones(1), shares * (self.posteriors > _NEGLIGIBLE)
        unseen = np.zeros_like(self.precisions)
        _add_gap_covariances(*self.gaps, self.precisions, pulls, unseen)
        return weighted.sum(axis=1), squares + self.logits.beta * portions * unseen

    def expected(self) -> Array:
        shifts = np.einsum("ik,kid->id", self.posteriors, self.deviations)
        return np.asarray(self.posteriors @ self.logits.means + shifts)


def _blocks(form: Form, X: Array, logits: Quadratics) -> Iterator[tuple[slice, _Block]]:
    size, width = logits.means.shape
    diagonal = isinstance(form, Diagonal)
    step = max(64, _BLOCK_VALUES // (size + width if diagonal else size * width))
    for start in range(0, len(X), step):
        part = slice(start, start + step)
        yield part, (_DiagonalBlock if diagonal else _FullBlock)(X[part], logits)


def evaluate_with_gaps(form: Form, X: Array, logits: Quadratics, out: Outputs) -> None:
    """Do as `Form.evaluate`. Complete rows get just what that would give them."""
    gappy = np.asarray(np.isnan(X).any(axis=1))
    if not gappy.all():
        form.evaluate(np.where(gappy[:, None], X[gappy.argmin()], X), logits, out)
    places = np.flatnonzero(gappy)
    for part, block in _blocks(form, X[gappy], logits):
        out.log_totals[0, places[part]] = block.log_totals
        if out.posteriors.size:
            out.posteriors[places[part]] = block.posteriors
        if out.labels.size:
            out.labels[places[part]] = block.posteriors.argmax(axis=1)


def moments_of_gaps(
    form: Form, X: Array, weights: Array, logits: Quadratics
) -> Moments:
    """Run one E-step over rows that all have gaps."""
    totals: list[Array] = []
    for part, block in _blocks(form, X, logits):
        shares = block.posteriors * weights[part, None]
        sums = (
            shares.sum(0),
            *block.sums(form, shares),
            block.log_totals @ weights[part],
        )
        totals = (
            [a + b for a, b in zip(totals, sums, strict=True)] if totals else [*sums]
        )
    counts, firsts, seconds, log_total = totals
    per_count = 1 / np.maximum(counts, 1e-200)
    shifts = firsts * per_count[:, None]
    # The factor leaves no variance below its own rounding error.
    covariances = (seconds.T * per_count).T - form.outer(shifts) * (1 - 1e-15)
    return Moments(form, counts, logits.means + shifts, covariances, float(log_total))


def fill_gaps(form: Form, X: Array, logits: Quadratics) -> None:
    """Overwrite the gaps of `X` with their conditional means."""
    places = np.flatnonzero(np.isnan(X).any(axis=1))
    for part, block in _blocks(form, X[places], logits):
        X[places[part]] = np.where(block.missing, block.expected(), block.X)
