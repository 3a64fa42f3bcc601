"""Split and merge: clusters that EM misses, their number, and starts that are given."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine

from sklearn_pbsom import DAEMMixture, EMMixture, SOEMMixture

pytestmark = pytest.mark.filterwarnings("error")


def lattice(side=6, gap=6.0, n_each=60, seed=0):
    """Like clusters on a square lattice, where one k-means start seldom gets all."""
    rng = np.random.default_rng(seed)
    centers = gap * np.indices((side, side)).reshape(2, -1).T
    X = centers.repeat(n_each, axis=0) + rng.normal(size=(n_each * side**2, 2))
    return rng.permutation(X), centers


def n_missed(mixture, centers):
    return len(centers) - len(set(cdist(mixture.means_, centers).argmin(axis=1)))


def test_refinement_finds_what_em_misses(form, dtype):
    X, centers = lattice()
    X, missed = X.astype(dtype), 0
    for seed in range(3):
        params = {"covariance_type": form, "random_state": seed}
        rough = {**params, "init_params": "k-means++"}
        missed += n_missed(EMMixture(36, **rough).fit(X), centers)
        for mixture in (
            EMMixture(36, refine=True, **rough),
            DAEMMixture(36, **params),
            SOEMMixture(36, learn_weights=True, **params),
        ):
            assert n_missed(mixture.fit(X), centers) == 0
            assert mixture.n_iter_ == len(mixture.lower_bounds_)
            assert mixture.n_iter_ == mixture.stage_n_iter_.sum()
    assert missed > 0


@pytest.mark.parametrize("seed", range(6))
def test_daem_is_never_less_likely_than_em(form, seed):
    X = load_wine().data[:, seed : seed + 5]
    params = {"covariance_type": form, "n_init": 1 + seed % 2, "random_state": seed}
    em, refined = (EMMixture(5, refine=on, **params).fit(X) for on in (False, True))
    assert em.score(X) <= refined.score(X)
    for n_stages in None, 3, 30:
        daem = DAEMMixture(5, n_stages=n_stages, **params).fit(X)
        assert em.score(X) <= daem.score(X)


def test_daem_heats_only_where_the_components_do_not_fit():
    X, _ = lattice(side=3)
    assert DAEMMixture(9, random_state=0).fit(X).stage_values_.tolist() == [1]
    assert len(DAEMMixture(4, random_state=0).fit(X).stage_values_) == 10
    assert len(DAEMMixture(9, n_stages=10, random_state=0).fit(X).stage_values_) == 10


def test_a_move_leaves_the_other_components_their_numbers():
    X, centers = lattice(side=3, gap=9)
    start = centers.copy()
    start[0], start[1], start[8] = centers[:2].mean(axis=0), centers[8] - 0.5, 18.5
    mixture = EMMixture(9, means_init=start, refine=True).fit(X)
    assert n_missed(mixture, centers) == 0
    assert_allclose(mixture.means_[2:8], centers[2:8], atol=0.5)
    assert np.diff(mixture.lower_bounds_).min() > 0


@pytest.mark.parametrize("kind", ["cigars", "rings", "hidden"])
def test_clusters_that_the_principal_axis_does_not_part(kind):
    rng, labels = np.random.default_rng(0), np.arange(800) % 2
    X = rng.normal(size=(800, 6 if kind == "hidden" else 2))
    if kind == "cigars":
        X = (X * [10, 1] + np.outer(labels, [0, 7])) @ [[0.8, 0.6], [-0.6, 0.8]]
    elif kind == "rings":
        X *= np.where(labels, 20, 1)[:, None]
    else:
        X = X * [1, 9, 9, 9, 9, 9] + np.outer(labels, [7, 0, 0, 0, 0, 0])
    form = "full" if kind == "cigars" else "diag"
    mixture = EMMixture("auto", covariance_type=form, random_state=0).fit(X)
    assert mixture.n_components_ == 2
    assert abs(np.mean(mixture.predict(X) == labels) - 0.5) > 0.47


@pytest.mark.parametrize("algorithm", [EMMixture, DAEMMixture])
@pytest.mark.parametrize("side", [1, 3, 5])
def test_auto_finds_the_number(algorithm, form, side):
    X, centers = lattice(side, gap=8)
    mixture = algorithm("auto", covariance_type=form, random_state=0).fit(X)
    assert (mixture.n_components_, n_missed(mixture, centers)) == (side**2, 0)
    assert mixture.n_components == "auto"
    assert mixture.partial_fit(X[:5]).n_components_ == side**2


def test_auto_counts_weights_as_copies_and_small_ones_as_proportions():
    X, _ = lattice(side=2, gap=4.5, n_each=8)

    def size(weight):
        mixture = EMMixture("auto", covariance_type="spherical", random_state=0)
        return mixture.fit(X, sample_weight=np.full(32, weight)).n_components_

    assert size(1e-3) == size(1) < size(20)


def test_weights_decide_which_clusters_are_worth_a_component():
    X = np.repeat([0, 8, 100, 108], 100)[:, None] + np.linspace(-1, 1, 400)[::-1, None]
    X += np.random.default_rng(0).normal(size=X.shape)
    weights = np.repeat([50, 50, 1, 1], 100)
    mixture = EMMixture(3, means_init=[[4], [100], [108]], refine=True)
    means = np.sort(mixture.fit(X, sample_weight=weights).means_.ravel())
    assert_allclose(means, [0.75, 8.25, 103.5], atol=0.4)


@pytest.mark.parametrize(
    ("mixture", "message"),
    [
        (EMMixture("auto", means_init=[[0, 0]]), "means_init fixes the number"),
        (EMMixture("many"), "a number or 'auto'"),
        (EMMixture(refine="yes"), "refine must be True or False"),
        (SOEMMixture("auto"), "cannot choose its size"),
    ],
)
def test_bad_requests_are_named(mixture, message):
    with pytest.raises(ValueError, match=message):
        mixture.fit(np.eye(2))


def test_a_correct_start_is_kept(algorithm, form):
    X, centers = lattice(gap=4.5)
    centers = np.random.default_rng(0).permutation(centers)
    mixture = algorithm(36, means_init=centers, covariance_type=form).fit(X)
    assert_allclose(mixture.means_, centers, atol=0.8)
    mixture.set_params(warm_start=True, means_init=None).fit(X)
    assert_allclose(mixture.means_, centers, atol=0.8)


def test_a_map_keeps_the_weights_that_it_is_given():
    som = SOEMMixture(2, weights_init=[0.2, 0.8], random_state=0).fit(lattice(2)[0])
    assert_array_equal(som.weights_, [0.2, 0.8])


def test_a_refined_lattice_stays_in_order():
    X, _ = lattice()
    som = SOEMMixture(36, learn_weights=True, random_state=0).fit(X)
    assert som.topographic_error(X) < 0.05


def test_the_papers_settings_refine_nothing(algorithm):
    X, centers = lattice()
    mixture = algorithm.from_paper(36, random_state=0, max_iter=1000).fit(X)
    assert mixture.refine is False
    assert n_missed(mixture, centers) > 0


def test_threads_change_no_move():
    X, _ = lattice(n_each=1200)
    params = {"init_params": "random_from_data", "refine": True, "random_state": 0}
    alone, shared = (EMMixture(36, n_jobs=n, **params).fit(X) for n in (1, 2))
    assert_array_equal(alone.means_, shared.means_)


def test_absorbed_rows_count_as_much_as_the_first(naive, form):
    X, params = naive.clusters(), {"covariance_type": form, "reg_covar": 1e-3}
    first = EMMixture(**params).fit(X[:200])
    history, both = list(first.lower_bounds_), copy.copy(first).absorb(X[200:])
    whole = EMMixture(**params).fit(X)
    for name in "means_", "covariances_", "counts_":
        assert_allclose(getattr(both, name), getattr(whole, name))
    assert first.lower_bounds_ == history
    assert first.stage_n_iter_.sum() == len(history) < both.n_iter_


def test_auto_takes_no_dense_grid_for_stripes():
    X, _ = lattice(side=8, gap=4.5, n_each=90)
    assert EMMixture("auto", random_state=0).fit(X).n_components_ == 64


def test_a_node_that_moves_across_the_map_shifts_the_others_along():
    X, centers = lattice(gap=9)
    start = centers.copy()
    start[0], start[1:-1], start[-1] = centers[:2].mean(0), centers[2:], centers[-1] + 1
    start = start[linear_sum_assignment(cdist(centers, start, "sqeuclidean"))[1]]
    som = SOEMMixture(36, means_init=start, learn_weights=True).fit(X)
    assert n_missed(som, centers) == 0
    assert_allclose(som.means_, centers, atol=10)  # No node is more than a cell off.


def test_no_move_is_made_for_the_luck_of_a_few_rows():
    rng = np.random.default_rng(8)
    X = rng.normal(0, 1.5, (6, 8))[rng.integers(6, size=2200)]
    X = (X + rng.normal(size=X.shape))[:200]
    mixture = EMMixture(6, covariance_type="full", refine=True, random_state=0).fit(X)
    assert mixture.counts_.min() > 20  # Judged by the likelihood alone, one has 14.


def three_clusters(n_rows, seed):
    rng = np.random.default_rng(seed)
    return 8 * np.eye(3)[np.arange(n_rows) % 3] + rng.normal(size=(n_rows, 3))


@pytest.mark.parametrize("form", ["diag", "spherical", "full", "tied"])
@pytest.mark.parametrize(("step", "floor"), [(2, 0), (3, 0), (2, 1e-3)])
def test_auto_takes_no_rounded_value_for_a_cluster(form, step, floor):
    ratings = np.round(three_clusters(3000, 0) / step)
    mixture = DAEMMixture("auto", covariance_type=form, variance_floor=floor)
    mixture.set_params(random_state=0)
    assert mixture.fit(ratings).n_components_ == 3


@pytest.mark.parametrize("form", ["diag", "spherical"])
def test_auto_takes_no_few_close_rows_for_a_cluster(form):
    mixture = DAEMMixture("auto", covariance_type=form, random_state=0)
    sizes = [mixture.fit(three_clusters(30, seed)).n_components_ for seed in range(10)]
    assert sizes.count(3) >= 8


def test_auto_gives_no_component_to_every_row():
    mixture = DAEMMixture("auto", covariance_type="tied", random_state=0)
    assert max(mixture.fit(three_clusters(9, s)).n_components_ for s in range(5)) <= 4
