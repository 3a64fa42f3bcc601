import numpy as np
import pytest
from scipy.signal import welch
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from sklearn_pbsom import SpeakerGrouper
from sklearn_pbsom.audio import AudioError
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.diarization._linkage import UNMARKED, Linkage, Voice
from sklearn_pbsom.encoders._embeddings import Embedded


class Plain:
    """An encoder whose strangers have the cosine `shared`."""

    def __init__(self, shared=0.0):
        self.outsiders = np.sqrt(shared) * np.eye(1, 300)

    def vector(self, statistics):
        return statistics.total


def draw(seed, n_frames, shared=0.0, marks=None):
    rng = np.random.default_rng(seed)
    truth = np.arange(len(n_frames)) % 4
    a = np.sqrt(n_frames / (n_frames + 100))[:, None]
    rows = a * rng.normal(size=(4, 300))[truth]
    rows += np.sqrt(1 - a**2) * rng.normal(size=rows.shape)
    rows[:, 0] = 0
    rows *= np.sqrt(1 - shared) / np.linalg.norm(rows, axis=1, keepdims=True)
    rows[:, 0] = np.sqrt(shared)
    voices = [
        Voice.of(i, Embedded(row, n), Plain(), None, (marks or {}).get(i, UNMARKED))
        for i, (row, n) in enumerate(zip(rows, n_frames, strict=True))
    ]
    return Linkage(voices, Plain(shared)), truth


@pytest.mark.parametrize("shared", [0, 0.4, 0.99])
def test_likeness_depends_on_neither_length_nor_the_strangers_level(shared):
    linkage, truth = draw(0, np.repeat([30.0, 1000.0], 20), shared)
    likeness, same = linkage.likeness(), truth == truth[:, None]
    for part in np.s_[:20, :20], np.s_[:20, 20:], np.s_[20:, 20:]:
        pairs = likeness[part][same[part]]
        assert abs(pairs[np.isfinite(pairs)].mean() - 1) < 0.15
        assert abs(likeness[part][~same[part]].mean()) < 0.1
    assert adjusted_rand_score(truth, linkage.labels()) == 1
    assert adjusted_rand_score(truth, linkage.exactly(4)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_with_equal_lengths_it_is_average_linkage(seed):
    linkage, _ = draw(seed, np.full(30, 200.0))
    distances = 2 - np.nan_to_num(linkage.likeness(), neginf=2)
    peer = AgglomerativeClustering(9, metric="precomputed", linkage="average")
    assert adjusted_rand_score(peer.fit_predict(distances), linkage.labels(9)) == 1


def test_marks_overrule_likeness():
    labels = draw(0, np.full(12, 200.0), marks={0: 0, 4: 1, 1: 2, 2: 2})[0].labels()
    assert labels[0] != labels[4]
    assert labels[1] == labels[2]


def test_clips_are_grouped_and_bad_ones_set_aside(talk, tmp_path):
    spoken, _ = talk((0, 6), (1, 18), (2, 12))
    voices = [(samples, 16000) for samples in np.split(spoken, 6)]
    (tmp_path / "bad.wav").write_text("no audio")
    clips = [(np.zeros(16000), 16000), *voices, tmp_path / "bad.wav"]
    grouper, errors = clone(SpeakerGrouper()), []
    assert grouper.fit_predict(clips[:-1]).tolist() == [-1, 2, 0, 0, 0, 1, 1]
    assert grouper.n_speakers_ == 3
    with pytest.raises(AudioError, match="bad"):
        grouper.fit(clips)
    grouper.set_params(n_speakers=1).fit(clips, on_error=lambda i, _: errors.append(i))
    assert (errors, grouper.labels_.tolist()) == ([0, 7], [-1, *[0] * 6, -1])
    assert grouper.fit_predict(clips[:1]).tolist() == [-1]
    assert grouper.fit_predict(clips[1:2]).tolist() == [0]
    with pytest.raises(ValueError, match="10,001 clips"):
        grouper.fit(["missing.wav"] * 10_001)


def test_real_voices_are_grouped(corpus, campplus):
    voices = load_speakers(corpus / "books/test")
    labels = SpeakerGrouper(encoder=campplus).fit_predict(voices.data[:80:3])
    assert adjusted_rand_score(voices.target[:80:3], labels) > 0.9


def test_a_transformer_is_fitted_to_what_it_will_transform(talk, encode, tmp_path):
    class Spectrum(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.mean_ = 0
            self.mean_ = self.transform(X).mean(axis=0)
            return self

        def transform(self, X):
            spectra = [welch(samples, rate)[1] for samples, rate in X]
            return np.log(np.add(spectra, 1e-12)) - self.mean_

    parts = np.split(talk((0, 8), (1, 8))[0], 4)
    paths = [encode(samples, f"{i}.wav") for i, samples in enumerate(parts)]
    grouper = SpeakerGrouper(2, encoder=Spectrum())
    grouper.fit([*paths, tmp_path / "gone.wav"], on_error=lambda *_: None)
    assert grouper.labels_.tolist() == [0, 0, 1, 1, -1]
