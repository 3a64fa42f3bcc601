import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap

from sklearn_pbsom.metrics import (
    equal_error_rate,
    error_rate_interval,
    speaker_bootstrap_interval,
)


def test_equals_a_bootstrap_of_the_speakers_means():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 1)) + 0.1 * rng.normal(size=(30, 8))
    speakers = np.tile(np.arange(30), 8)
    ours = speaker_bootstrap_interval(
        np.mean, values.T.ravel(), speakers=speakers, n_resamples=4000
    )
    theirs = bootstrap([values.mean(1)], np.mean, method="percentile", random_state=0)
    assert ours == pytest.approx((values.mean(), *theirs.confidence_interval), abs=0.02)


def test_errors_that_cluster_widen_the_interval():
    truth = np.repeat(np.arange(20), 10)
    spread = error_rate_interval(truth, np.where(np.arange(200) % 5, truth, -1))
    clustered = error_rate_interval(truth, np.where(truth % 5, truth, -1))
    assert spread == pytest.approx((0.2, *binomtest(40, 200).proportion_ci()))
    assert clustered.estimate == 0.2
    assert clustered.high - clustered.low > 2 * (spread.high - spread.low)


@pytest.mark.parametrize("n_wrong", [0, 3, 10])
def test_one_speaker_gets_the_exact_binomial_interval(n_wrong):
    interval = error_rate_interval(["a"] * 10, ["b"] * n_wrong + ["a"] * (10 - n_wrong))
    assert interval[1:] == pytest.approx(tuple(binomtest(n_wrong, 10).proportion_ci()))


def test_resamples_without_targets_are_skipped():
    interval = speaker_bootstrap_interval(
        equal_error_rate, [1, 0], [1.0, 0.0], speakers=["a", "b"], n_resamples=20
    )
    assert interval == (0, 0, 0)


def test_bad_input():
    with pytest.raises(ValueError, match="one speaker"):
        speaker_bootstrap_interval(np.mean, [1, 2], speakers=["a", "a"])
    with pytest.raises(ValueError, match="confidence_level"):
        error_rate_interval([0, 1], [0, 1], confidence_level=95)
    with pytest.raises(ValueError, match="both as strings"):
        error_rate_interval([0, 1], ["0", "1"])
    with pytest.raises(ValueError, match="inconsistent"):
        error_rate_interval([0, 1], [0])
