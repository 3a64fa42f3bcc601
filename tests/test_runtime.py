import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_pbsom import EMMixture, SpeakerIdentifier
from sklearn_pbsom._runtime import parallel_map, single_threaded_blas, thread_map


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


@pytest.mark.parametrize("mapper", [parallel_map, thread_map])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_maps_keep_order_and_hold_blas_at_one_thread(mapper, n_jobs):
    assert list(mapper(abs, range(0, -50, -1), n_jobs=n_jobs)) == list(range(50))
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


def test_a_kernel_runs_with_nowhere_to_cache(tmp_path):
    (tmp_path / "__pycache__").touch()  # A file here stops even root from writing.
    (tmp_path / "job.py").write_text(
        "from sklearn_pbsom._runtime import kernel\n"
        "@kernel()\n"
        "def double(x): return 2 * x\n"
        "print(double(21), double.stats.cache_path)\n"
    )
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    command = [sys.executable, tmp_path / "job.py"]
    assert subprocess.check_output(command, env=os.environ | homes) == b"42 None\n"
