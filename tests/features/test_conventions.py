import io

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pbsom import MFCC, FrameWise


def test_set_output_gives_a_dataframe_for_each_utterance(speech):
    X = [(speech, 16000), (speech[:9000], 16000)]
    plain = make_pipeline(MFCC(3), FrameWise(StandardScaler()))
    named = clone(clone(plain).set_output(transform="pandas"))
    for table, frames in zip(
        named.fit_transform(X), plain.fit_transform(X), strict=True
    ):
        assert list(table.columns) == ["c1", "c2", "c3"]
        assert_array_equal(table, frames)
    assert isinstance(
        MFCC().set_output(transform="default").transform(X)[0], np.ndarray
    )
    with pytest.raises(ValueError, match="pandas"):
        MFCC().set_output(transform="panda")


def test_a_table_of_frames_keeps_its_index():
    X = pd.DataFrame(np.eye(3), index=[7, 5, 3], columns=list("abc"))
    table = FrameWise(PCA(2)).set_output(transform="pandas").fit_transform(X)
    assert (list(table.index), list(table.columns)) == ([7, 5, 3], ["pca0", "pca1"])


@pytest.fixture(params=["loky", "dask"])
def backend(request):
    if request.param == "loky":
        yield "loky"
    else:
        client = pytest.importorskip("distributed").Client
        with client(processes=False, threads_per_worker=2, dashboard_address=None):
            yield "dask"


def test_every_backend_gives_the_same_frames(
    speech, encode, tmp_path, monkeypatch, backend
):
    for folder, samples in [("one", speech), ("two", speech[::-1])]:
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)  # The workers stay from the first round.
        path = encode(samples, f"{folder}/a.flac", "flac")
        with path.open("rb") as file:
            for X in (
                ["a.flac", io.BytesIO(path.read_bytes()), (samples, 16000)],
                [file] * 2,
            ):
                with parallel_config(backend=backend):
                    shared = MFCC(n_jobs=2).transform(X)
                for one, other in zip(shared, MFCC().transform(X), strict=True):
                    assert_array_equal(one, other)
