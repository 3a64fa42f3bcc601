from itertools import product

import numpy as np
import pytest
from scipy import stats

from sklearn_pbsom.search import FrogOptimizer, Integer, Real, Vector
from sklearn_pbsom.search._leaps import classic_leaps, verlet_leaps

CUBE = {"x": Vector(-1, 1, 4)}
VARIANTS = [
    {"leap": leap, "screening": screening}
    for leap, screening in product(["verlet", "classic"], [True, False])
]


def bowl(candidate):
    return np.square(np.array(candidate["x"]) - [0.3, -0.5, 0.1, 0.6]).sum()


def evaluated(space, loss, n, **options):
    optimizer = FrogOptimizer(space, **{"random_state": 0, **options})
    seen = []
    while len(seen) < n and (candidates := optimizer.ask()):
        optimizer.tell(map(loss, candidates))
        seen += candidates
    return seen


def test_each_ingredient_pays_on_a_bowl():
    def typical(**options):
        runs = [evaluated(CUBE, bowl, 50, random_state=s, **options) for s in range(5)]
        return np.median([min(map(bowl, run)) for run in runs])

    draws = np.random.default_rng(0).uniform(-1, 1, (25, 50, 4))
    blind = np.median([min(bowl({"x": x}) for x in run) for run in draws])
    unscreened = typical(screening=False)
    assert unscreened < blind / 2
    assert typical() < unscreened / 3
    assert typical(leap="classic") < typical(leap="classic", screening=False) / 3


def test_first_round_is_a_latin_hypercube():
    optimizer = FrogOptimizer(
        {"x": Vector(0, 12, 3)}, n_memeplexes=3, memeplex_size=4, random_state=0
    )
    cells = np.floor([candidate["x"] for candidate in optimizer.ask()])
    np.testing.assert_array_equal(np.sort(cells.T), [np.arange(12)] * 3)
    optimizer.tell(range(12))
    assert len(optimizer.ask()) == 3


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize(
    ("space", "size"),
    [
        ({}, 1),
        ({"a": [1]}, 1),
        ({"a": Integer(1, 7, log=True), "b": ["x", "y", None]}, 21),
        ({"a": stats.binom(12, 0.5)}, 13),
        ([{"a": [1, 2, 3]}, {"a": Integer(3, 5)}, {"a": [1], "b": [1, 1.0]}, {}], 8),
    ],
)
def test_finite_space_is_visited_exactly_once(space, size, options):
    seen = evaluated(space, lambda candidate: candidate.get("a", 0), 99, **options)
    assert len(seen) == len(set(map(repr, seen))) == size


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, -np.inf])
def test_flat_losses_still_give_new_candidates_in_bounds(value, options):
    points = np.array([c["x"] for c in evaluated(CUBE, lambda _: value, 20, **options)])
    assert len(np.unique(points, axis=0)) == 20
    assert np.abs(points).max() <= 1


def test_search_leaves_the_region_that_fails():
    def loss(candidate):
        return np.nan if candidate["x"][0] < 0 else bowl(candidate)

    losses = np.array([loss(candidate) for candidate in evaluated(CUBE, loss, 50)])
    assert np.isnan(losses[10:]).mean() < 0.25
    assert np.nanmin(losses) < 0.05


def test_seed_decides_the_search_and_units_of_the_loss_do_not():
    search = evaluated(CUBE, bowl, 16)
    assert evaluated(CUBE, lambda candidate: bowl(candidate) / 2**40, 16) == search
    assert evaluated(CUBE, bowl, 16, random_state=1) != search


def test_starting_candidates_come_first_exactly_and_once():
    space = [{"C": Real(1e-3, 1e3, log=True), "k": ["a", "b"]}, {"n": Integer(1, 9)}]
    starts = [{"C": 0.1, "k": "b"}, {"n": 4}, {"n": 4}, {"C": 10}]
    first = FrogOptimizer(space, initial_candidates=starts, random_state=0).ask()
    assert first[:2] == starts[:2]
    assert first[2] in [{"C": 10, "k": "a"}, {"C": 10, "k": "b"}]
    assert len(first) == 6


def test_start_values_yield_to_starting_candidates():
    space = {"a": Real(0, 1, start=0.25), "b": Integer(0, 9, start=0)}
    assert FrogOptimizer(space).ask()[0] == {"a": 0.25, "b": 0}
    assert FrogOptimizer(space, initial_candidates=[{"b": 3}]).ask()[0]["a"] != 0.25


def test_more_starting_candidates_than_frogs():
    starts = [{"x": (k / 20,) * 4} for k in range(11)]
    assert evaluated(CUBE, bowl, 15, initial_candidates=starts)[:11] == starts


@pytest.mark.parametrize("start", [{"x": (2, 0, 0, 0)}, {"x": 0.5}, {"y": 1}])
def test_starting_candidate_outside_the_space(start):
    with pytest.raises(ValueError, match="outside the search space"):
        FrogOptimizer(CUBE, initial_candidates=[start])


def test_ask_and_tell_alternate():
    optimizer = FrogOptimizer(CUBE, random_state=0)
    candidates = optimizer.ask()
    assert optimizer.ask() == candidates
    with pytest.raises(ValueError, match="1 losses for 6 candidates"):
        optimizer.tell([0.0])
    optimizer.tell([np.nan, 3, 1, 2, 1, 5])
    assert optimizer.best_candidate == candidates[2]


def test_verlet_leap_obeys_the_damped_equations():
    position, velocity, target = np.array([[0.4], [0.02], [0.5]]).repeat(50, axis=1)
    landed, velocities = verlet_leaps(
        position, velocity, target, 20, np.random.default_rng(0)
    )
    # Equation 7 gives each draw's lambda away, and equation 9 has to agree with it.
    before = 2 * (landed - position - 0.5 * velocity)
    pull = before / (np.exp(0.1) * 0.1)
    after = pull * np.exp(np.abs(target - landed)) * (target - landed)
    unjittered = np.isclose(velocities, 0.5 * velocity + 0.5 * (before + after))
    assert unjittered.mean() > 0.97
    assert pull[unjittered].mean() == pytest.approx(1.5, abs=0.1)


def test_classic_leap_lands_between_the_frogs():
    position, target = np.array([0.2, 0.9]), np.array([0.6, 0.7])
    landed = classic_leaps(position, target, 50, np.random.default_rng(0))
    shares = (landed - position) / (target - position)
    np.testing.assert_allclose(shares[:, 0], shares[:, 1])
    assert 0 <= shares.min() < 0.1 < 0.9 < shares.max() <= 1
