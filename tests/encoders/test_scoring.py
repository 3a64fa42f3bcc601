import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.encoders import _cosines, as_encoder
from sklearn_pbsom.encoders._calibration import stranger_deviation
from sklearn_pbsom.encoders._network import Network
from sklearn_pbsom.features import passages


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def test_gallery_cosines_are_those_of_centered_and_whitened_vectors():
    rng = np.random.default_rng(0)
    rows = unit(0.8 + rng.normal(size=(1001, 64)) * np.geomspace(2, 0.5, 64))
    voices, new = rows[:-1], rows[-1]
    centered = unit(rows - voices.mean(axis=0))
    basis = centered[:-1:8]
    spread = (
        np.eye(64) + _cosines.SETTINGS.total_variance / len(basis) * basis.T @ basis
    )
    white = unit(centered @ np.linalg.cholesky(np.linalg.inv(spread)))
    found = _cosines.GalleryCosines(voices, voices.mean(axis=0)).of(new)
    expected, others = np.arctanh(white[:-1] @ white[-1]), np.arange(1000) % 8 > 0
    assert_allclose(found[others], expected[others], atol=0.01)


@pytest.mark.parametrize("n_voices", [15, 50, 300])
@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_enrolled_voices_show_how_strangers_will_score(n_voices, offset):
    rows = unit(offset + np.random.default_rng(0).normal(size=(n_voices + 300, 100)))
    voices, strangers = rows[:n_voices], rows[n_voices:]
    cosines = _cosines.GalleryCosines(voices, strangers.mean(axis=0))
    scores = np.array([cosines.of(one) for one in strangers])
    assert abs(scores.mean()) < 0.4 * scores.std()
    expected = stranger_deviation(cosines.of_voice, n_voices, 0.1)
    assert scores.std() == pytest.approx(expected, rel=0.15)


@pytest.fixture(scope="module")
def heard():
    voices = make_speakers(6, n_recordings=1, n_clips=2, duration=6, random_state=2)
    return [next(passages(audio)) for audio in voices.data]


@pytest.mark.parametrize("kind", ["classical", "network", "fused"])
@pytest.mark.parametrize("fine", [False, True])
def test_packed_statistics_score_as_the_exact_ones(make_network, heard, kind, fine):
    choice = kind if kind == "classical" else make_network()
    encoder = as_encoder(choice, fuse=kind == "fused")
    exact = [encoder.describe(passage) for passage in heard[::2]]
    packed = [encoder.pack(one, fine=fine) for one in exact]
    rounded = [encoder.unpack(one) for one in packed]
    assert [one.n_frames for one in rounded] == [one.n_frames for one in exact]
    before, after = (
        encoder.scorer([encoder.template(one) for one in voices])
        .compare(encoder.describe(heard[1]))
        .scores
        for voices in (exact, rounded)
    )
    assert_allclose(after, before, atol=(0.01 if fine else 0.05) * before.max())
    with pytest.raises(ValueError, match="damaged"):
        encoder.unpack(packed[0][:-50])


def test_the_network_listens_only_in_doubt(make_network, heard, monkeypatch):
    encoder = as_encoder(make_network(), fuse=True)
    templates = [encoder.template(encoder.describe(passage)) for passage in heard[::2]]
    calls, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda *args: calls.append(1) or embed(*args))

    assert encoder.scorer(templates).listen(heard[1:2]).scores.argmax() == 0
    assert not calls
    for doubtful in (templates[:2], templates[1:], [*templates, templates[0]]):
        encoder.scorer(doubtful).listen(heard[1:2])
        assert calls.pop()
        calls.clear()
