"""The sweep's cases for the mixtures."""

from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

from sklearn_pbsom import DAEMMixture, EMMixture, MAPMixture, SOEMMixture

from ._common import Case
from .maps import train_minisom, train_ours
from .mixtures import overlapping_clusters, same_start


def fit_gmmx(X, params):
    import jax
    from gmmx import EMFitter, GaussianMixtureModelJax

    start = GaussianMixtureModelJax.from_squeezed(
        means=params["means_init"],
        covariances=1 / params["precisions_init"],
        weights=params["weights_init"],
        covariance_type="diag",
    )
    fitter = EMFitter(
        max_iter=params["max_iter"], tol=-np.inf, reg_covar=params["reg_covar"]
    )
    jax.block_until_ready(fitter.fit(X, start).gmm)


def fit_pomegranate(X, params):
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel

    torch.set_num_threads(1)
    pairs = zip(params["means_init"], 1 / params["precisions_init"], strict=True)
    parts = [Normal(*pair, covariance_type="diag", min_cov=1e-3) for pair in pairs]
    GeneralMixtureModel(parts, max_iter=params["max_iter"], tol=-np.inf).fit(X)


def fit_tgmm(X, params):
    import torch
    from tgmm import GaussianMixture as TorchMixture

    torch.set_num_threads(1)
    TorchMixture(
        params["n_components"],
        covariance_type="diag",
        max_iter=params["max_iter"],
        tol=1e-30,
        reg_covar=params["reg_covar"],
        init_means=torch.from_numpy(params["means_init"]),
        init_covariances=torch.from_numpy(1 / params["precisions_init"]),
        device="cpu",
    ).fit(torch.from_numpy(X))


def bare_products(X, size, n_iter):
    """Return the two BLAS products of a fit's every block, with nothing between."""
    natural = np.ones((size, 2 * X.shape[1] + 1), X.dtype)
    expanded = np.ones((natural.shape[1], 256), X.dtype)
    logits, sums = natural @ expanded, natural.copy()

    def run():
        for _ in range(round(n_iter * len(X) / 256)):
            np.dot(natural, expanded, logits)
            np.dot(logits, expanded.T, sums)

    return run


def mixtures():
    """Diagonal EM from one start, beside its peers and its bare products."""
    for n_rows, width, size, dtype, order, n_iter in [
        (500, 3, 2, np.float64, "C", 20),
        (300_000, 7, 2, np.float32, "C", 5),
        (20_000, 13, 11, np.float32, "C", 10),
        (20_000, 61, 24, np.float64, "C", 10),
        (3_000, 23, 128, np.float32, "C", 20),
        (30_000, 5, 131, np.float32, "F", 5),
        (30_000, 37, 200, np.float64, "F", 3),
        (30_000, 57, 512, np.float32, "C", 2),
        (20_000, 17, 2048, np.float32, "C", 2),
    ]:
        X = np.asarray(overlapping_clusters(n_rows, width, dtype), order=order)
        params = same_start(X, size, n_iter=n_iter)
        name = (
            f"{n_rows:,} x {width} x {size:,}, {X.dtype}, {order}, {n_iter} iterations"
        )
        narrow = X.astype(np.float32)  # gmmx takes nothing else.
        peers = {
            "scikit-learn": partial(GaussianMixture(**params).fit, X),
            "gmmx": partial(fit_gmmx, narrow, same_start(narrow, size, n_iter=n_iter)),
            "pomegranate": partial(fit_pomegranate, X, params),
            "tgmm": partial(fit_tgmm, X, params),
        }
        if size > 131:  # From here on these two take minutes, and are far behind.
            del peers["pomegranate"], peers["tgmm"]
        bare = bare_products(X, size, n_iter)
        yield Case(name, partial(EMMixture(**params).fit, X), peers, bare)


def methods():
    """Other methods of the mixtures, on 23 features and 48 diagonal components."""
    X = overlapping_clusters(50_000, 23)
    params = same_start(X, 48, n_iter=2)
    ours, theirs = (kind(**params).fit(X) for kind in (EMMixture, GaussianMixture))
    for method in "score_samples", "predict", "predict_proba", "bic", "sample":
        for n_rows in 30, 50_000:
            argument = n_rows if method == "sample" else X[:n_rows]
            call, peer = (partial(getattr(m, method), argument) for m in (ours, theirs))
            yield Case(f"`{method}`, {n_rows:,} rows", call, {"scikit-learn": peer})

    rows = X[:10_000]
    peer = {
        "scikit-learn": partial(
            GaussianMixture(48, covariance_type="diag", random_state=0).fit, rows
        )
    }
    yield Case(
        "EM at its defaults, 10,000 rows",
        partial(EMMixture(48, random_state=0).fit, rows),
        peer,
    )
    for kind in DAEMMixture, SOEMMixture:
        yield Case(
            f"`{kind.__name__}`, the same", partial(kind(48, random_state=0).fit, rows)
        )
    yield Case("`partial_fit`, 500 rows", partial(ours.partial_fit, X[:500]))
    yield Case("`MAPMixture.fit`, 10,000 rows", partial(MAPMixture(ours).fit, rows))

    minisom = {"MiniSom": partial(train_minisom, rows, 1.5)}
    yield Case("A 10 x 10 map, 10,000 rows", partial(train_ours, rows), minisom)
    som = SOEMMixture(100, n_stages=2, random_state=0).fit(rows)
    for method in "transform", "quantization_error", "topographic_error":
        yield Case(f"Its `{method}`, 50,000 rows", partial(getattr(som, method), X))
    yield Case("Its `u_matrix`", som.u_matrix)
