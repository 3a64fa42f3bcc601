import json
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline

from sklearn_pbsom import Clip
from sklearn_pbsom.search import Integer, Real, SFLASearchCV
from sklearn_pbsom.search._fingerprint import contents, fingerprint

X, y = load_wine(return_X_y=True)
SPACE = {"var_smoothing": Real(1e-12, 1, log=True)}


@pytest.fixture
def fits(monkeypatch):
    """Every fit of a GaussianNB; the one after the first `fits.limit` is killed."""

    class Fits(list):
        limit = None

    made, fit = Fits(), GaussianNB.fit

    def spy(self, X, y, **params):
        if len(made) == made.limit:
            raise SystemExit
        made.append((self.var_smoothing, X.tobytes()))
        return fit(self, X, y, **params)

    monkeypatch.setattr(GaussianNB, "fit", spy)
    return made


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.ckpt"


def search_of(estimator=None, space=SPACE, **options):
    defaults = {"n_iter": 12, "cv": 3, "random_state": 0, "refit": False}
    estimator = GaussianNB() if estimator is None else estimator
    return SFLASearchCV(estimator, space, **defaults | options)


def assert_same_search(one, other):
    assert repr(one.cv_results_["params"]) == repr(other.cv_results_["params"])
    for key, column in one.cv_results_.items():
        if not key.endswith("_time") and not key.startswith("param"):
            np.testing.assert_array_equal(other.cv_results_[key], column, err_msg=key)


@pytest.mark.parametrize("n_first", [2, 7, 10])
def test_warm_start_goes_on_as_one_search(fits, n_first):
    search = search_of(n_iter=n_first).fit(X, y)
    search = pickle.loads(pickle.dumps(search))
    search.set_params(n_iter=12, warm_start=True).fit(X, y)
    in_two = list(fits)
    fits.clear()
    assert_same_search(search, search_of().fit(X, y))
    assert in_two == fits
    assert np.diff(search.history_["time"]).min() > 0


@pytest.mark.parametrize(
    "change",
    [
        {"random_state": 1},
        {"random_state": None},
        {"n_memeplexes": 3},
        {"racing": False},
        {"param_distributions": {"var_smoothing": Real(1e-15, 9, log=True)}},
    ],
)
def test_warm_start_with_other_settings_repeats_no_fit(fits, change):
    search = search_of(n_iter=9, warm_start=True).fit(X, y)
    earlier, best = search.cv_results_["params"], search.best_score_
    search.set_params(n_iter=20, **change).fit(X, y)
    assert search.cv_results_["params"][:9] == earlier
    assert (search.n_iter_, len(set(fits))) == (20, len(fits))
    assert search.best_score_ >= best


def test_warm_start_drops_what_a_narrower_space_excludes():
    search = search_of(warm_start=True).fit(X, y)
    inside = [v for v in search.cv_results_["param_var_smoothing"] if v >= 1e-6]
    search.set_params(param_distributions={"var_smoothing": Real(1e-6, 1, log=True)})
    values = search.fit(X, y).cv_results_["param_var_smoothing"].tolist()
    assert values[: len(inside)] == inside
    assert min(values) >= 1e-6


def test_warm_start_on_other_data_is_refused_and_loses_nothing():
    search = search_of(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=r"data changed.*warm_start=False"):
        search.fit(X + 1, y)
    assert search.n_iter_ == 12


@pytest.mark.parametrize("limit", [0, 4, 17])
def test_killed_search_resumes_with_nothing_refitted(fits, path, limit):
    steps = Pipeline([("reduce", "passthrough"), ("model", GaussianNB())])
    space = {
        "reduce": ["passthrough", PCA(2), PCA(5)],
        "model__var_smoothing": [0.0, stats.loguniform(1e-9, 1)],
        "model__priors": [None, (0.25, 0.5, 0.25)],
    }
    whole = search_of(steps, space).fit(X, y)
    expected, fits[:], fits.limit = list(fits), [], limit
    with pytest.raises(SystemExit):
        search_of(steps, space, checkpoint=path).fit(X, y)
    fits.limit = None
    assert_same_search(clone(search_of(steps, space, checkpoint=path)).fit(X, y), whole)
    assert fits == expected


def test_unseeded_search_and_splitter_resume_too(fits, path):
    search = search_of(checkpoint=path, random_state=None, cv=KFold(3, shuffle=True))
    first = clone(search).fit(X, y)
    fits.limit = len(fits)
    assert_same_search(search.fit(X, y), first)


def test_checkpoint_of_another_process_is_recognized(path):
    code = f"""
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB
from sklearn_pbsom.search import SFLASearchCV
search = SFLASearchCV(
    GaussianNB(), {{"priors": [None, (0.25, 0.5, 0.25)]}}, checkpoint={str(path)!r},
    scoring=lambda model, X, y: model.score(X, y) + ("a" in {{"a", "b", "c"}}),
).fit(*load_wine(return_X_y=True, as_frame=True))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    before = path.read_bytes()
    exec(code, {"__name__": "__main__"})
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("part", "options", "data"),
    [
        ("data", {}, {"X": X[::-1]}),
        ("data", {}, {"y": y[::-1]}),
        ("metadata", {}, {"sample_weight": y + 1}),
        ("estimator", {"estimator": GaussianNB(priors=[0.25, 0.5, 0.25])}, {}),
        ("space", {"space": {"var_smoothing": Real(1e-12, 1)}}, {}),
        ("folds", {"cv": 4}, {}),
        ("scoring", {"scoring": "f1_macro"}, {}),
    ],
)
def test_checkpoint_of_another_search_is_refused_and_kept(path, part, options, data):
    search_of(n_iter=2, checkpoint=path).fit(X, y)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"the {part} changed"):
        search_of(checkpoint=path, **options).fit(**{"X": X, "y": y} | data)
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"a,b\n", b'{"format": 1}\n', pickle.dumps([])])
def test_file_of_another_kind_is_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(FileExistsError, match="not a search checkpoint"):
        search_of(checkpoint=path).fit(X, y)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text[:-30],
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text + b"\n",
    ],
)
def test_torn_or_resaved_checkpoint_resumes(fits, path, resave):
    whole = search_of(checkpoint=path).fit(X, y)
    path.write_bytes(resave(path.read_bytes()))
    fits.limit = len(fits) + 1
    assert_same_search(search_of(checkpoint=path).fit(X, y), whole)
    assert all(map(json.loads, path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"fit_time"', "fit_time", "damaged"), ('"version": 1', '"version": 2', "newer")],
)
def test_unreadable_checkpoint_is_named(path, old, new, message):
    search_of(n_iter=2, checkpoint=path).fit(X, y)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        search_of(checkpoint=path).fit(X, y)


def test_what_cannot_be_recognized_is_searched_but_not_checkpointed(path):
    class Scorer:
        lock = None

        def __call__(self, model, X, y):
            return 0.0

    scorer = Scorer()
    scorer.lock = threading.Lock()
    assert search_of(scoring=scorer, n_iter=2).fit(X, y).n_iter_ == 2
    with pytest.raises(ValueError, match="recognize the scoring"):
        search_of(scoring=scorer, checkpoint=path).fit(X, y)
    assert not path.exists()


def test_fingerprints_follow_content_and_not_layout():
    def scaled(factor):
        return lambda x: x * factor

    table = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
    alike = [
        (X, np.asfortranarray(X)),
        (sparse.csr_array(X), sparse.csc_array(X)),
        (table, table[["b", "a"]][["a", "b"]]),
        (["ab", "ab"], ["ab", "".join("ab")]),
        (scaled(2), scaled(2)),
    ]
    unlike = [
        (X, X.astype(np.float32)),
        (table, table.rename(columns={"a": "c"})),
        (scaled(2), scaled(3)),
        (lambda x: x + 1, lambda x: x - 1),
        (Integer(0, 8), Integer(0, 8, step=2)),
    ]
    for pairs, n_digests in (alike, 1), (unlike, 2):
        for pair in pairs:
            assert len(set(map(fingerprint, pair)) - {None}) == n_digests, pair


def test_samples_that_are_paths_count_by_content(tmp_path):
    clip = tmp_path / "clip.wav"
    clip.write_bytes(b"one")
    before = contents(["missing.wav", str(clip)])
    clip.write_bytes(b"two")
    assert contents(["missing.wav", str(clip)]) != before


def test_a_clip_counts_by_the_content_of_its_file(tmp_path):
    recording = tmp_path / "talk.wav"
    recording.write_bytes(b"first take")
    clips = [Clip(recording, start, start + 1) for start in range(len(y))]
    space = {"strategy": ["prior", "most_frequent"]}
    search = SFLASearchCV(DummyClassifier(), space, warm_start=True).fit(clips, y)
    search.fit(clips, y)
    recording.write_bytes(b"other take")
    with pytest.raises(ValueError, match="the data changed"):
        search.fit(clips, y)
