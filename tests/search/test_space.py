import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import ParameterSampler

from sklearn_pbsom.search import Categorical, FrogOptimizer, Integer, Real, Vector
from sklearn_pbsom.search._choices import as_dimension
from sklearn_pbsom.search._space import Space

GRID = np.linspace(0, 1, 601)[:, None]


def dimension_of(values):
    return as_dimension(values, np.random.default_rng(0))


def space_of(space):
    return Space(space, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("values", "low", "middle", "high"),
    [
        (Real(-1, 3), -1, 1, 3),
        (Real(1e-3, 10, log=True), 1e-3, 0.1, 10),
        (Integer(2, 6), 2, 4, 6),
        (Integer(1, 199, log=True), 1, 10, 199),
        (Integer(3, 3), 3, 3, 3),
        ([100, 1, 10], 1, 10, 100),
        (stats.randint(2, 7), 2, 4, 6),
        (stats.loguniform(1e-3, 10), 1e-3, 0.1, 10),
    ],
)
def test_coordinate_runs_from_bound_to_bound(values, low, middle, high):
    decoded = [dimension_of(values).decode(np.array([u])) for u in (0, 0.5, 1)]
    assert decoded == pytest.approx([low, middle, high])
    assert low <= decoded[0] <= decoded[2] <= high


@pytest.mark.parametrize(
    "values",
    [
        Real(0.1, 7, log=True),
        Integer(-3, 4),
        Integer(1, 50, log=True),
        ["a", None, 3],
        stats.expon(scale=3),
        stats.norm(),
        stats.poisson(4),
    ],
)
def test_encode_inverts_decode(values):
    dimension = dimension_of(values)
    for position in GRID[::30]:
        value = dimension.decode(position)
        assert dimension.decode(dimension.encode(value)) == pytest.approx(value)


@pytest.mark.parametrize("values", [Integer(1, 3), [1, 2, 3], stats.randint(1, 4)])
def test_integers_are_equally_likely_python_ints(values):
    counts = Counter(map(dimension_of(values).decode, GRID))
    assert [counts[k] for k in (1, 2, 3)] == pytest.approx([200] * 3, abs=2)
    assert {type(value) for value in counts} == {int}


def test_repeated_choices_count_once_but_types_differ():
    choices = [1, np.int64(1), 1.0, True, [2], [2], {0: 1}, {0: 1}, "1"]
    assert len(Categorical(choices).choices) == 6


def test_distribution_with_only_rvs():
    class Even:
        def rvs(self, random_state):
            return 2 * random_state.randint(4)

    assert set(map(dimension_of(Even()).decode, GRID)) == {0, 2, 4, 6}


def test_dimensions_work_in_randomized_search_and_pickle():
    space = {"a": Real(1, 2), "b": Categorical([None, "x"]), "c": Vector(0, 1, 3)}
    space = pickle.loads(pickle.dumps(space))
    samples = list(ParameterSampler(space, 20, random_state=0))
    assert len({sample["a"] for sample in samples}) == 20
    assert {sample["b"] for sample in samples} == {None, "x"}
    assert np.shape([sample["c"] for sample in samples]) == (20, 3)


def test_features_tell_which_entries_are_selected():
    space = space_of({"m": Integer(1, 3), "w": Vector(0, 1, 3, top="m")})
    # Each selects two entries; the first two rows select the same, in the same order.
    positions = np.array(
        [[0.5, 0.9, 0.1, 0.6], [0.55, 0.9, 0.5, 0.6], [0.5, 0.9, 0.7, 0.6]]
    )
    first, same, other = space.features(positions)
    np.testing.assert_array_equal(first, same)
    assert not np.array_equal(first, other)


def test_idle_branch_has_no_features():
    space = space_of([{"a": Real(0, 1)}, {"b": Real(0, 1)}])
    positions = np.array([[0.3, 0.1, 0.2], [0.3, 0.9, 0.4]])
    assert [space.decode(position) for position in positions] == [{"a": 0.3}] * 2
    np.testing.assert_array_equal(*space.features(positions))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Real(2, 1), "low below high"),
        (lambda: Integer(2, 1), "low below high"),
        (lambda: Real(0, np.inf), "finite"),
        (lambda: Real("0", 1), "finite numbers"),
        (lambda: Real(0, 1, log=True), "positive low"),
        (lambda: Integer(0.5, 3), "whole numbers"),
        (lambda: Vector(0, 1, 0), "size"),
        (lambda: space_of({"C": []}), "'C'.*empty"),
        (lambda: space_of({"C": 1.0}), "'C'.*in a list"),
        (lambda: space_of({"C": "rbf"}), "'C'.*in a list"),
        (lambda: space_of({"C": {"a", "b"}}), "'C'.*a list"),
        (lambda: space_of({"C": stats.uniform(1, -1)}), "'C'.*invalid"),
        (lambda: space_of({"w": Vector(0, 1, 2, top="m")}), "top='m'"),
        (lambda: space_of([]), "empty"),
        (lambda: space_of("C"), "is a dict"),
    ],
)
def test_bad_spaces_name_their_fault(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    ("low", "high", "step"), [(1, 20, 5), (50, 500, 50), (3, 4, 7)]
)
def test_integer_with_a_step_is_a_range(low, high, step, log):
    dimension = Integer(low, high, step=step, log=log)
    values = list(range(low, high + 1, step))
    sweep = [dimension.decode(position) for position in np.linspace(0, 1, 500)[:, None]]
    assert sorted(set(sweep)) == values
    assert [dimension.decode(dimension.encode(value)) for value in values] == values
    assert len(dimension.levels()) == len(values)
    with pytest.raises(ValueError, match="is not in"):
        dimension.encode(low + 1)


@pytest.mark.parametrize("step", [0, -1, 0.5])
def test_integer_needs_a_whole_positive_step(step):
    with pytest.raises(ValueError, match="step"):
        Integer(1, 9, step=step)


@pytest.mark.parametrize("scale", [Real(1e-4, 1, log=True), stats.loguniform(1e-4, 1)])
@pytest.mark.parametrize("best", ["scale", 0.01])
def test_list_of_values_and_ranges_is_searched_in_both(scale, best):
    def loss(gamma):
        if isinstance(gamma, str) or isinstance(best, str):
            return 0.0 if gamma == best else 1.0
        return abs(np.log(gamma / best))

    optimizer = FrogOptimizer({"gamma": ["scale", "auto", scale]}, random_state=0)
    for _ in range(10):
        optimizer.tell([loss(candidate["gamma"]) for candidate in optimizer.ask()])
    assert loss(optimizer.best_candidate["gamma"]) < 0.1


def test_finite_mixed_list_is_visited_once_from_its_start():
    space = {"depth": [None, Integer(2, 6, step=2)], "b": Categorical([Integer(0, 1)])}
    optimizer = FrogOptimizer(space, initial_candidates=[{"depth": None, "b": 1}])
    seen = []
    while candidates := optimizer.ask():
        optimizer.tell([0.0] * len(candidates))
        seen += [(candidate["depth"], candidate["b"]) for candidate in candidates]
    assert (seen[0], len(seen)) == ((None, 1), 8)
    assert set(seen) == {(depth, b) for depth in (None, 2, 4, 6) for b in (0, 1)}
    assert space["b"].rvs(random_state=0) in (0, 1)
