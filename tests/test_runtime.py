import itertools
import threading

import numpy as np
import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_pbsom import EMMixture, SpeakerIdentifier
from sklearn_pbsom._runtime import (
    parallel_map,
    parallel_stream,
    single_threaded_blas,
    thread_map,
)


def blas_threads(_=None):
    return {
        lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"
    }


@pytest.fixture(autouse=True)
def callers_setting():
    with threadpool_limits(2, user_api="blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no thread count to set")
        yield


@pytest.mark.parametrize("mapper", [parallel_map, parallel_stream, thread_map])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_maps_keep_order_and_hold_blas_at_one_thread(mapper, n_jobs):
    assert list(mapper(abs, range(0, -150, -1), n_jobs=n_jobs)) == list(range(150))
    assert list(mapper(blas_threads, range(3), n_jobs=n_jobs)) == [{1}] * 3
    assert blas_threads() == {2}


def test_overlapping_holders_restore_the_callers_count():
    inside, leave = threading.Event(), threading.Event()

    def hold():
        with single_threaded_blas:
            inside.set()
            leave.wait()

    other = threading.Thread(target=hold)
    with single_threaded_blas:
        other.start()
        inside.wait()
    leave.set()
    other.join()
    assert blas_threads() == {2}


def test_a_failed_fit_restores_it_too():
    with pytest.raises(ValueError, match="2 frames for 3 components"):
        SpeakerIdentifier(EMMixture(3), n_jobs=2).fit(np.eye(4), [0, 0, 1, 1])
    assert blas_threads() == {2}


@pytest.mark.parametrize(("n_jobs", "most"), [(None, 1), (2, 128)])
def test_a_stream_runs_little_ahead_and_holds_nothing_meanwhile(n_jobs, most):
    taken = itertools.count()
    stream = parallel_stream(abs, taken, n_jobs=n_jobs)
    assert next(stream) == 0
    assert blas_threads() == {2}
    assert next(taken) == most


def test_worker_processes_hold_blas_at_one_thread_too():
    def counts(_):
        return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}

    with parallel_config(backend="loky", inner_max_num_threads=2):
        assert parallel_map(counts, range(2), n_jobs=2) == [{1}] * 2
