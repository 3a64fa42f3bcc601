import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
import python_speech_features as psf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dct
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pbsom import MFCC, FrameWise, read_audio
from sklearn_pbsom.features import (
    CepstralView,
    Framing,
    SilentAudioError,
    Waveform,
    analyze,
    power_spectra,
    useful_jobs,
)


def frames_of(samples, rate=16000, **options):
    return MFCC(**options).transform([(samples, rate)])[0]


def reference(samples, rate=16000, **options):
    paper = {"numcep": 20, "preemph": 0.95, "winfunc": np.hamming}
    return psf.mfcc(samples.astype(float), rate, appendEnergy=False, **paper | options)


@pytest.mark.parametrize("length", [2, 399, 400, 401, 560, 561, 64000])
def test_equals_python_speech_features(speech, length):
    samples = speech[-length:]
    ours = frames_of(samples, drop_silence=False, remove_dc=False)
    assert ours.dtype == np.float32
    assert_allclose(ours, reference(samples)[:, 1:], atol=2e-3)


def test_equals_python_speech_features_with_other_settings(speech):
    samples = np.concatenate([np.zeros(2000, np.float32), speech])
    ours = frames_of(
        samples,
        8000,
        sample_rate=8000,
        n_mfcc=13,
        n_filters=20,
        include_c0=True,
        low_freq=300,
        high_freq=3400,
        frame_length=0.032,
        frame_step=0.016,
        preemphasis=0.97,
        lifter=0,
        deltas=2,
        drop_silence=False,
        remove_dc=False,
    )
    static = reference(
        samples,
        8000,
        numcep=13,
        nfilt=20,
        lowfreq=300,
        highfreq=3400,
        winlen=0.032,
        winstep=0.016,
        preemph=0.97,
        ceplifter=0,
    )
    slopes = psf.delta(static, 2)
    assert_allclose(ours, np.hstack([static, slopes, psf.delta(slopes, 2)]), atol=1e-3)


def test_frames_are_not_truncated_at_high_rates(speech):
    ours = frames_of(
        speech, 44100, sample_rate=44100, drop_silence=False, remove_dc=False
    )
    assert_allclose(ours, reference(speech, 44100, nfft=2048)[:, 1:], atol=2e-3)


def test_equals_python_speech_features_on_real_speech(corpus):
    for path in sorted(corpus.glob("books/test/*/*"))[::80]:
        samples = read_audio(path).samples
        ours = frames_of(samples, drop_silence=False, remove_dc=False)
        assert_allclose(ours, reference(samples)[:, 1:], atol=0.01)


@pytest.mark.parametrize("scale", ["linear", 2500])
def test_other_scales_against_naive_triangles(speech, scale):
    if scale == "linear":
        corners = np.linspace(100, 7000, 33)
    else:
        warped = np.linspace(np.log1p(100 / scale), np.log1p(7000 / scale), 33)
        corners = scale * np.expm1(warped)
    hz = np.arange(257) * 16000 / 512
    filters = [
        np.maximum(0, np.minimum((hz - a) / (b - a), (c - hz) / (c - b)))
        for a, b, c in np.lib.stride_tricks.sliding_window_view(corners, 3)
    ]
    windows = psf.sigproc.framesig(speech.astype(float), 400, 160, np.hamming)
    bands = psf.sigproc.powspec(windows, 512) @ np.transpose(filters)
    ours = frames_of(
        speech,
        n_mfcc=30,
        scale=scale,
        low_freq=100,
        high_freq=7000,
        lifter=0,
        preemphasis=0,
        drop_silence=False,
        remove_dc=False,
    )
    assert_allclose(ours, dct(np.log(bands), norm="ortho")[:, 1:], atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_spectra_do_not_depend_on_the_blocks(speech, seed):
    rng, framing = np.random.default_rng(seed), Framing(remove_dc=False)
    samples = speech[: 400 + 160 * rng.integers(30) + seed % 3]
    parts = np.split(samples, np.sort(rng.integers(len(samples) + 1, size=9)))
    blocked = list(power_spectra([Waveform(part, 16000) for part in parts], framing))
    (whole,) = power_spectra([Waveform(samples, 16000)], framing)
    assert_allclose(np.vstack([b.power for b in blocked]), whole.power, atol=1e-6)
    assert_array_equal(np.hstack([b.energy for b in blocked]), whole.energy)
    assert whole.energy[0] == pytest.approx(samples[:400].var(), rel=1e-4)


def test_one_pass_gives_each_view_and_the_times(speech):
    views = [CepstralView(), CepstralView(30, 40, scale="linear", high_freq=4000)]
    analysis = analyze((speech, 16000), views)
    for view, cepstra in zip(views, analysis.cepstra, strict=True):
        assert_array_equal(cepstra[analysis.active], frames_of(speech, **vars(view)))
    assert_allclose(analysis.times[[0, 100]], [0.0125, 1.0125])
    tone = analyze((np.sin(2 * np.pi * np.arange(8000) / 16), 16000))
    assert tone.framing.frequencies[tone.mean_power.argmax()] == 1000


def test_deltas_do_not_span_pauses_and_normalization_sees_only_speech(speech):
    active = analyze((speech, 16000)).active
    kept = frames_of(speech, deltas=1, drop_silence=False)[active]
    assert_array_equal(frames_of(speech, deltas=1), kept)
    centered = kept - kept.mean(axis=0)
    for mode, expected in [
        ("mean", centered),
        ("mean_variance", centered / kept.std(0)),
    ]:
        assert_allclose(
            frames_of(speech, deltas=1, normalize=mode), expected, atol=1e-4
        )
    assert not frames_of(speech[:300], normalize="mean_variance").any()


@pytest.mark.parametrize("gain", [1e-8, 1e-3, 32768])
def test_gain_changes_nothing(speech, gain):
    assert_allclose(frames_of(speech * gain), frames_of(speech), atol=2e-3)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_dc_offset_changes_nothing(speech, rate):
    quiet = 0.05 * (speech - speech.mean())
    assert_allclose(frames_of(quiet + 0.3, rate), frames_of(quiet, rate), atol=0.3)


def test_a_long_recording_is_worked_in_blocks(speech):
    samples = np.tile(speech, 150)
    frames_of(speech)  # compile
    tracemalloc.start()
    frames = frames_of(samples, drop_silence=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 2
    assert_allclose(frames[400:-800], frames[800:-400], atol=1e-3)


def test_files_arrays_and_threads_agree(speech, encode):
    X = [encode(speech, codec="pcm_f32le"), (speech, 16000), speech] * 2
    for frames in MFCC(input_rate=16000, n_jobs=2).transform(X):
        assert_array_equal(frames, frames_of(speech))
    assert len(MFCC().transform(str(X[0]))) == 1


def test_only_threads_are_withheld_from_very_short_clips(speech, encode):
    short = [encode(speech[:4000]), (speech[:4000], 16000), speech[:4000]]
    assert useful_jobs(short, 2) == 1
    assert useful_jobs([*short, (speech, 16000)], 2) == 2
    with joblib.parallel_config("loky"):
        assert useful_jobs(short, 2) == 2


@pytest.mark.parametrize("level", [0, 0.25])
@pytest.mark.parametrize("rate", [16000, 8000, 44100])
@pytest.mark.parametrize("drop_silence", [True, False])
def test_silence_is_named(speech, level, rate, drop_silence):
    X = [(speech, 16000), (np.full(9000, level), rate)]
    with pytest.raises(SilentAudioError, match=r"index 1.*silent"):
        MFCC(drop_silence=drop_silence).transform(X)


def test_scikit_learn_conventions(speech):
    mfcc = MFCC(2, include_c0=True, deltas=1)
    assert pickle.loads(pickle.dumps(clone(mfcc))).get_params() == mfcc.get_params()
    assert mfcc.fit(["not read.wav"]) is mfcc
    X = [(speech, 16000)]
    assert make_pipeline(mfcc).transform(X)[0].shape[1] == 4
    names = (
        make_pipeline(mfcc, FrameWise(StandardScaler())).fit(X).get_feature_names_out()
    )
    assert names.tolist() == ["c0", "c1", "delta_c0", "delta_c1"]


@pytest.mark.parametrize(
    "options",
    [
        {"n_mfcc": 0},
        {"n_mfcc": 2.5},
        {"n_filters": 19},
        {"n_filters": 200},
        {"deltas": 3},
        {"scale": "bark"},
        {"scale": -1},
        {"high_freq": 9000},
        {"low_freq": 500, "high_freq": 400},
        {"frame_length": 25},
        {"frame_step": 0.03},
        {"normalize": True},
        {"sample_rate": 16},
        {"preemphasis": np.nan},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MFCC(**options).fit()


@pytest.mark.parametrize("seed", range(12))
def test_spectra_equal_numpy_for_any_framing(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(16, 600 << seed % 4))
    step = length if seed < 2 else int(rng.integers(16, length + 1))
    framing = Framing(16000, length / 16000, step / 16000, 0.0, remove_dc=False)
    samples = rng.standard_normal(rng.integers(1, 400 * step), dtype=np.float32)
    blocks = power_spectra([Waveform(samples, 16000)], framing)
    frames = psf.sigproc.framesig(samples, length, step, np.hamming)
    expected = np.abs(np.fft.rfft(frames, framing.n_fft)) ** 2 / framing.n_fft
    assert_allclose(np.vstack([b.power for b in blocks]), expected, atol=1e-5)
