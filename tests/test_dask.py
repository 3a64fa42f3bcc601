"""Work on a real cluster of worker processes, on loopback."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import (
    MFCC,
    EMMixture,
    MAPMixture,
    SFLASearchCV,
    SOEMMixture,
    SpeakerIdentifier,
    SpeakerRecognizer,
)
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.search import Integer

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

X = make_blobs(20_000, 5, centers=6, cluster_std=3, random_state=0)[0]


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def n_tasks_run(client):
    counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return sum(counts.values())


@pytest.mark.parametrize(
    "mixture",
    [
        EMMixture(6, random_state=0),
        EMMixture(3, covariance_type="full", variance_floor=0.1, random_state=0),
        SOEMMixture(4, covariance_type="tied", n_stages=2, tol=0.05, random_state=0),
        MAPMixture(EMMixture(2), random_state=0),
    ],
)
def test_a_mixture_on_a_dask_array_equals_the_local_one(client, mixture):
    weights = np.arange(len(X)) % 3
    local = mixture.fit(X, sample_weight=weights).score_samples(X)
    before = n_tasks_run(client)
    rows = da.from_array(X, chunks=(7000, 2)).persist()
    assert_allclose(mixture.fit(rows, sample_weight=weights).score_samples(X), local)
    assert n_tasks_run(client) > before


def test_rows_never_leave_the_task_that_read_them(client):
    rows = da.random.default_rng(0).normal(size=(200_000, 20), chunks=(50_000, 20))
    with distributed.get_task_stream(client) as stream:
        MAPMixture(EMMixture().fit(np.eye(20))).fit(rows)
    assert max(task["nbytes"] for task in stream.data) < rows.blocks[0].nbytes / 100


@pytest.mark.parametrize("form", ["diag", "tied"])
def test_filtered_rows_may_leave_a_block_empty(client, form):
    kept, weights = np.arange(len(X)) >= 7000, np.arange(len(X)) % 3 + 1
    mixture = EMMixture(2, covariance_type=form, random_state=0)
    local = mixture.fit(X[kept], sample_weight=weights[kept]).means_
    rows, mask, weights = (da.from_array(a, chunks=7000) for a in (X, kept, weights))
    assert_allclose(mixture.fit(rows[mask], sample_weight=weights[mask]).means_, local)


@pytest.mark.parametrize("size", [6, "auto"])
def test_gaps_and_refinement_on_a_dask_array(client, size):
    rows = X[:3000].copy()
    rows[2000::3, 1] = np.nan
    mixture = EMMixture(size, refine=True, init_params="k-means++", random_state=0)
    local = mixture.set_params(tol=0.01).fit(rows).means_
    assert_allclose(mixture.fit(da.from_array(rows, chunks=(1500, 5))).means_, local)


def test_bad_rows_on_a_worker_are_reported(client):
    rows = da.from_array(np.vstack([X, np.full(5, np.inf)]), chunks=(7000, 5))
    with pytest.raises(ValueError, match="infinity"):
        EMMixture(2).fit(rows)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            MFCC(n_jobs=2), SpeakerIdentifier(EMMixture(4), n_jobs=2, random_state=0)
        ),
        SpeakerRecognizer(n_jobs=2),
    ],
)
def test_enrollment_and_identification_through_joblib(client, model):
    voices = make_speakers(4, duration=4, random_state=0)
    local = model.fit(voices.data, voices.target).decision_function(voices.data)
    before = n_tasks_run(client)
    with parallel_config("dask"):
        remote = model.fit(voices.data, voices.target).decision_function(voices.data)
    assert_allclose(remote, local, rtol=1e-6)
    assert n_tasks_run(client) > before


def test_the_search_through_joblib(client):
    space = {"n_components": Integer(1, 30)}
    search = SFLASearchCV(EMMixture(random_state=0), space, n_iter=8, cv=2, n_jobs=2)
    search.set_params(random_state=0)
    with parallel_config("threading"):
        local = search.fit(X[:600]).cv_results_["mean_test_score"]
    before = n_tasks_run(client)
    with parallel_config("dask"):
        assert_array_equal(search.fit(X[:600]).cv_results_["mean_test_score"], local)
    assert n_tasks_run(client) > before


def test_a_fit_survives_the_death_of_a_worker(client, tmp_path):
    def die_at_the_sixth_read(block, tally=str(tmp_path / "reads")):
        with Path(tally).open("ab") as file:
            file.write(b".")
            file.flush()
            if file.tell() == 6:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    def process_ids():
        client.wait_for_workers(2, timeout=60)
        return set(client.run(os.getpid).values())

    rows = da.from_array(X, chunks=(10_000, 5)).map_blocks(
        die_at_the_sixth_read, meta=X[:0]
    )
    before = process_ids()
    mixture = EMMixture(6, random_state=0)
    assert_allclose(mixture.fit(rows).means_, mixture.fit(X).means_)
    assert len(before - process_ids()) == 1
