"""DAEM and SOEM against the papers' equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_pbsom import DAEMMixture, EMMixture, SOEMMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def assert_follows(naive, mixture, X, stages):
    size, width = mixture.means_.shape
    state = np.full(size, 1 / size), X[:size], np.tile(4 * np.eye(width), (size, 1, 1))
    objectives = []
    for stage in stages:
        for _ in range(mixture.max_iter):
            state, objective = naive.step(X, state, mixture.covariance_type, **stage)
            objectives.append(objective)
    assert_allclose(mixture.lower_bounds_, objectives, rtol=1e-9)
    assert_allclose(mixture.weights_, state[0], rtol=1e-7)
    assert_allclose(mixture.means_, state[1], rtol=1e-7, atol=1e-9)
    assert_allclose(naive.matrices(mixture), state[2], rtol=1e-7, atol=1e-9)


def test_daem_follows_the_equations(naive, form):
    X = naive.clusters(n_clusters=12, seed=1)
    X[:3] = 6 * np.eye(3)  # Starting this far apart, the components never merge.
    params = {**naive.start(X, 3, form), "tol": 0, "max_iter": 2}
    mixture = DAEMMixture(**params, n_stages=3).fit(X)
    assert_follows(naive, mixture, X, [{"beta": np.sqrt(i / 3)} for i in (1, 2, 3)])


@pytest.mark.parametrize("neighborhood", ["normalized", "printed"])
@pytest.mark.parametrize("learn_weights", [False, True])
@pytest.mark.parametrize("beta", [1, None])
def test_soem_follows_the_equations(naive, form, neighborhood, learn_weights, beta):
    X = naive.clusters(n_clusters=12, seed=1)
    params = {**naive.start(X, 6, form), "tol": 0, "max_iter": 2}
    options = {
        "neighborhood": neighborhood,
        "learn_weights": learn_weights,
        "beta": beta,
    }
    mixture = SOEMMixture(**params, **options, sigma_start=0.6, n_stages=3).fit(X)
    nodes = np.array([(row, column) for row in range(2) for column in range(3)])
    squares = ((nodes[:, None] - nodes) ** 2).sum(axis=2)
    kernels = [np.exp(-squares / (2 * sigma**2)) for sigma in (0.6, 0.3)] + [np.eye(6)]
    if neighborhood == "normalized":
        kernels = [H / H.sum(axis=1, keepdims=True) for H in kernels]
    stages = [{"H": H, "learn_weights": learn_weights} for H in kernels]
    for stage in stages[:-1] if beta is None else ():
        stage.update(beta=2, learn_weights=False)
    assert_follows(naive, mixture, X, stages)


def test_both_reduce_to_em(naive, form):
    X = naive.clusters()
    params = {"n_components": 4, "covariance_type": form, "random_state": 0}
    expected = EMMixture(**params).fit(X).means_
    assert_array_equal(
        DAEMMixture(**params, n_stages=1, refine=False).fit(X).means_, expected
    )
    params = naive.start(X, 4, form)
    plain = SOEMMixture(**params, sigma_start=0, learn_weights=True, refine=False)
    assert_array_equal(plain.fit(X).means_, EMMixture(**params).fit(X).means_)


@pytest.mark.parametrize("floor", [0, 0.1])
def test_no_step_lowers_the_objective_within_a_stage(naive, algorithm, form, floor):
    X = naive.clusters(seed=2)
    params = {"covariance_type": form, "reg_covar": 0, "variance_floor": floor}
    mixture = algorithm(6, **params, tol=0, max_iter=8, random_state=0).fit(X)
    by_stage = np.reshape(mixture.lower_bounds_, (-1, 8))
    assert np.diff(by_stage).min() >= -1e-10


@pytest.mark.parametrize("n_features", [1, 2, 5])
@pytest.mark.parametrize(
    "hot",
    [
        DAEMMixture(2, beta_schedule=[0.001, 0.01, 1]),
        DAEMMixture(2, init_params="random"),
        SOEMMixture(2, sigma_start=20, beta=1),
        SOEMMixture(2, sigma_schedule=[20, 0], init_params="random"),
    ],
)
def test_merged_components_separate_again(hot, form, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, n_features)) + rng.choice([-4, 4], (600, 1))
    hot.set_params(covariance_type=form, random_state=0).fit(X)
    assert_allclose(np.sort(hot.means_[:, 0]), [-4, 4], atol=0.2)


@pytest.mark.parametrize(
    "hot",
    [
        DAEMMixture(2, beta_schedule=[0.001, 1]),
        SOEMMixture(2, sigma_schedule=[20, 0], beta=1),
    ],
)
def test_identical_components_separate_without_a_fresh_start(hot, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 1)) + rng.choice([-4, 4], (600, 1))
    hot.set_params(covariance_type=form, means_init=[[1], [1]], random_state=0).fit(X)
    assert_allclose(np.sort(hot.means_[:, 0]), [-4, 4], atol=0.2)


def test_a_map_that_melted_unfolds_in_order():
    X = np.random.default_rng(0).uniform(size=(3000, 2))
    som = SOEMMixture(32, sigma_start=20, sigma_end=0.5, random_state=0).fit(X)
    assert som.quantization_error(X) < 0.085
    assert som.topographic_error(X) < 0.05


@pytest.mark.parametrize(
    ("mixture", "values"),
    [
        (DAEMMixture(), np.sqrt(np.arange(1, 11) / 10)),
        (DAEMMixture(beta_schedule=lambda done: done**2, n_stages=2), [0.25, 1]),
        (DAEMMixture(beta_schedule=[0.2, 0.5]), [0.2, 0.5, 1]),
        (SOEMMixture(sigma_start=2, sigma_end=1, n_stages=3), [2, 1.5, 1]),
        (SOEMMixture(sigma_schedule="quadratic", n_stages=3), [1, 0.25, 0]),
        (SOEMMixture(sigma_schedule=lambda done: 3 - done, n_stages=2), [3, 2]),
        (SOEMMixture(sigma_end=0.5, n_stages=1), [0.5]),
        (SOEMMixture(sigma_end=2), [2]),
        (SOEMMixture(sigma_start=0.5, sigma_end=0.5), [0.5]),
    ],
)
def test_every_stage_is_reached_however_few_the_iterations(naive, mixture, values):
    mixture.set_params(max_iter=1).fit(naive.clusters())
    assert_allclose(mixture.stage_values_, values)
    assert mixture.stage_n_iter_.tolist() == [1] * len(values)


@pytest.mark.parametrize(
    "mixture",
    [
        DAEMMixture(beta_schedule="fast"),
        DAEMMixture(beta_schedule=[0, 1]),
        DAEMMixture(beta_schedule=[]),
        SOEMMixture(sigma_schedule=[1, -1]),
        SOEMMixture(sigma_schedule=lambda done: np.nan),
    ],
)
def test_bad_schedules_are_refused(naive, mixture):
    with pytest.raises(ValueError, match=r"beta|sigma"):
        mixture.fit(naive.clusters())


def test_only_the_printed_neighborhood_depends_on_units(naive):
    X = naive.clusters()

    def shift(som):
        return np.abs(som.fit(X).means_ - som.fit(X * 0.01).means_ * 100).max()

    assert shift(SOEMMixture(9, sigma_end=0.5, random_state=0)) < 1e-6
    assert shift(SOEMMixture.from_paper(9, sigma_end=0.5, random_state=0)) > 0.1
