"""Keeping a gallery: the record, the guards, the edits, and threads."""

import io
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from copy import copy

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.signal import welch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_pbsom import (
    MFCC,
    Clip,
    EMMixture,
    SpeakerIdentifier,
    SpeakerRecognizer,
    Supervectors,
    load,
    save,
)
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.speaker import EnrollmentWarning, OtherVoiceWarning

RATE = 16000
NAMES = ["ada", "bob", "cyd", "dev", "eve", "fay"]
pytestmark = pytest.mark.filterwarnings("ignore:These sound alike")


@pytest.fixture(scope="module")
def said():
    """Twelve clips of each of six voices."""
    voices = make_speakers(6, n_recordings=1, n_clips=12, duration=3, random_state=3)
    return {name: voices.data[12 * i : 12 * i + 12] for i, name in enumerate(NAMES)}


def enrolled(said, names=NAMES[:5], n_clips=3, **settings):
    clips = [clip for name in names for clip in said[name][:n_clips]]
    return SpeakerRecognizer(**settings).fit(clips, np.repeat(names, n_clips))


@pytest.fixture(scope="module")
def fitted(said):
    return enrolled(said, unknown_label="?")


@pytest.fixture
def model(fitted):
    return copy(fitted)


def probes(said):
    return [clips[-1] for clips in said.values()]


def calibrated(model, said):
    """Synthetic voices come from one synthesizer, and are more alike than people."""
    clips = [clip for name in NAMES for clip in said[name][8:11]]
    return model.calibrate(clips, np.repeat(NAMES, 3))


def joined(*clips):
    return np.concatenate([samples for samples, _ in clips]), RATE


def as_file(clip):
    wavfile.write(file := io.BytesIO(), RATE, clip[0])
    return file


@pytest.mark.parametrize("kind", ["network", "unfused", "transformer"])
def test_every_encoder_names_rejects_forgets_and_is_saved(
    said, make_network, tmp_path, kind
):
    pipeline = make_pipeline(MFCC(), Supervectors(EMMixture(8), random_state=0))
    encoder = pipeline if kind == "transformer" else make_network()
    model = enrolled(said, encoder=encoder, fuse=kind != "unfused", unknown_label="?")
    model.set_params(false_accept_rate=0.4)  # These encoders are toys.
    assert calibrated(model, said).predict(probes(said)[:5]).tolist() == NAMES[:5]
    assert model.verify(probes(said)[:2], "ada").tolist() == [True, False]
    model.enroll(said["fay"][:3], "fay").forget("ada")
    save(model, tmp_path / "model.pbsom")
    scores = load(tmp_path / "model.pbsom").score_speakers(probes(said)[1:])
    assert_array_equal(scores, model.score_speakers(probes(said)[1:]))
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_a_model_follows_its_network_and_refuses_another(said, make_network, tmp_path):
    network = make_network(seed=5)
    model = enrolled(said, ["ada", "bob"], 1, encoder=network)
    expected = model.score_speakers(probes(said))
    moved = network.rename(tmp_path / "moved.onnx")
    assert_array_equal(
        model.set_params(encoder=moved).score_speakers(probes(said)), expected
    )
    for other in (make_network(seed=6), "classical"):
        with pytest.raises(
            ValueError, match=r"enrolled with the encoder 'moved\.onnx'"
        ):
            copy(model).set_params(encoder=other).predict(probes(said))


def test_voiceprints_stay_small(said, make_network, tmp_path):
    for settings, most in (
        ({}, 100_000),
        ({"encoder": make_network(), "fuse": False}, 5000),
    ):
        sizes = []
        for names in (["ada"], ["ada", "bob"]):
            save(enrolled(said, names, 12, **settings), path := tmp_path / "m.pbsom")
            sizes.append(path.stat().st_size)
        assert sizes[1] - sizes[0] < most


def test_memory_follows_the_speakers_and_not_the_clips(said):
    samples, peaks = said["ada"][0][0], []
    for n_clips in (70, 210):
        clips = [(samples[i : i + 8000], RATE) for i in range(4000, 4000 + n_clips)]
        tracemalloc.start()
        (voiceprint,) = SpeakerRecognizer().fit(clips, ["ada"] * n_clips).voiceprints_
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(voiceprint.clips) == n_clips
    assert peaks[1] < 1.2 * peaks[0]


def test_the_same_speech_is_never_enrolled_twice(said, tmp_path):
    talk = as_file(joined(*said["ada"][:4]))
    save(SpeakerRecognizer().fit([Clip(talk, 1, 5)], ["ada"]), tmp_path / "m.pbsom")
    model, again = load(tmp_path / "m.pbsom"), io.BytesIO(talk.getvalue())
    seconds = model.voiceprints_[0].seconds
    model.enroll([Clip(again, 1.1, 5.1), Clip(again, 0.9, 3)], "ada")
    assert model.voiceprints_[0].seconds == seconds

    model.enroll([Clip(again, 3, 12), again], "ada")
    assert [(c.start, c.end) for c in model.clips("ada")] == [(1, 5), (5, 12), (0, 1)]
    assert len(model.forget("ada").enroll(again, "ada").clips("ada")) == 1


def test_a_clip_for_two_speakers_is_reported(model, said):
    with pytest.warns(EnrollmentWarning, match="several speakers: 'ada' and 'zoe'"):
        model.enroll(said["ada"][:1], "zoe")


def test_another_voice_is_reported_before_anything_changes(model, said):
    before = model.gallery_
    with warnings.catch_warnings(action="error", category=OtherVoiceWarning):
        with pytest.raises(OtherVoiceWarning, match="index 1 as 'ada'"):
            model.enroll([said["ada"][5], said["bob"][5]], "ada")
        assert model.gallery_ is before
        model.enroll(said["ada"][5:9], "ada")


def test_one_voice_under_two_names_is_reported_and_still_named(said):
    model = enrolled(said, ["ada"], unknown_label="?")
    with pytest.warns(EnrollmentWarning, match="'ada' and 'ida'"):
        model.enroll(said["ada"][3:6], "ida")
    assert set(model.predict(said["ada"][6:])) <= {"ada", "ida"}


@pytest.mark.filterwarnings("ignore::sklearn_pbsom.speaker.OtherVoiceWarning")
def test_a_wrong_clip_is_marked_and_leaves_no_trace(model, said, encode):
    expected = model.score_speakers(probes(said))
    wrong = encode(said["bob"][5][0], "wrong.wav")
    for means in (4, wrong, "wrong.wav"):
        model.enroll(wrong, "ada")
        assert [clip.odd for clip in model.clips("ada")] == [False, False, False, True]
        assert_array_equal(
            model.remove_clip("ada", means).score_speakers(probes(said)), expected
        )
    with pytest.raises(ValueError, match="no clip for number 4"):
        model.remove_clip("ada", 4)


def test_among_many_clips_the_wrong_one_stays_removable(said):
    clips = [said["bob"][0], *said["ada"], said["cyd"][0]]
    model = SpeakerRecognizer().fit(
        [*clips, *said["bob"][1:4]], ["ada"] * 14 + ["bob"] * 3
    )
    listed = model.clips("ada")
    assert listed[0].odd
    assert listed[-1].removable
    pooled = next(clip.number for clip in listed if not clip.removable)
    with pytest.raises(ValueError, match="is pooled"):
        model.remove_clip("ada", pooled)
    model.remove_clip("ada", 14).remove_clip("ada", 1).forget("bob")
    expected = enrolled(said, ["ada"], 12, voiceprint_bytes=np.inf)
    assert all(clip.removable for clip in expected.clips("ada"))
    assert_allclose(
        model.score_speakers(probes(said)),
        expected.score_speakers(probes(said)),
        rtol=0.03,
        atol=0.1,
    )


def test_rename_and_merge(model, said):
    expected = model.score_speakers(probes(said))
    model.rename("ada", "Zoe Z").rename("bob", "Bob")
    assert model.classes_.tolist() == ["Bob", "Zoe Z", "cyd", "dev", "eve"]
    assert_array_equal(model.score_speakers(probes(said))[:, 1], expected[:, 0])
    with pytest.raises(ValueError, match="merge them"):
        model.rename("cyd", "dev")

    halves = SpeakerRecognizer().fit(said["ada"][:3], ["ada", "ida", "ida"])
    assert_allclose(
        halves.merge("ida", "ada").score_speakers(probes(said)),
        expected[:, :1],
        atol=0.01,
    )


@pytest.mark.parametrize("n_clips", [2, 12])
def test_merged_models_count_shared_clips_once(said, n_clips, make_network):
    whole = enrolled(said, ["ada", "bob"], n_clips)
    merged = enrolled(said, ["ada"], 1).merge_model(whole).merge_model(whole)
    assert [v.seconds for v in merged.voiceprints_] == [
        v.seconds for v in whole.voiceprints_
    ]
    assert_allclose(
        merged.score_speakers(probes(said)),
        whole.score_speakers(probes(said)),
        atol=0.1,
    )
    with pytest.raises(ValueError, match="encoders 'classical' and 'small"):
        merged.merge_model(enrolled(said, ["ada"], 1, encoder=make_network()))


def test_names_that_look_alike_are_refused_everywhere(model, said):
    clips = said["ada"][4:6]
    for call in (
        lambda: clone(model).fit(clips, ["ada", "Ada"]),
        lambda: model.enroll(clips, "Ada"),
        lambda: model.calibrate(clips, ["Ada", "Ada"]),
        lambda: model.verify(clips, "Ada"),
        lambda: model.rename("bob", "Ada"),
        lambda: model.merge_model(SpeakerRecognizer().fit(clips, ["Ada", "Ada"])),
    ):
        with pytest.raises(ValueError, match=r"'[Aa]da' and '[Aa]da' differ only"):
            call()


def test_a_calibration_is_reported_undone_and_gone_with_the_last(model, said, tmp_path):
    clips = [clip for name in NAMES for clip in said[name][2:6]]
    labels, usual = np.repeat(NAMES, 4), model.threshold_
    new = [i for i in range(24) if i % 4 or i >= 20]  # The others are enrolled.
    before = model.predict(clips)[new] == "?"
    after = model.calibrate(clips, labels).predict(clips)[new] == "?"
    report = model.calibration_report_
    assert (report.n_known, report.n_strangers, report.strangers) == (15, 4, ("fay",))
    assert report.turned_away == (before[:15].sum(), after[:15].sum())
    assert report.strangers_named == (4 - before[15:].sum(), 4 - after[15:].sum())

    save(model, path := tmp_path / "model.pbsom")
    assert b'"fay"' not in path.read_bytes()
    assert load(path).threshold_ == model.threshold_ != usual
    assert load(path).reset_calibration().threshold_ == usual
    for name in NAMES[:5]:
        model.forget(name)
    assert (
        model.enroll(said["ada"][:3], "ada").threshold_
        == enrolled(said, ["ada"]).threshold_
    )


def test_verify_needs_most_of_the_speech(model, said):
    ada, fay = said["ada"][4:], said["fay"]
    clips = [joined(*ada[:n], *fay[: 6 - n]) for n in (6, 5, 3)]
    assert model.decide(model.score_speakers(clips), "ada").all()
    assert model.verify(clips, "ada").tolist() == [True, True, False]
    assert [v.several_voices for v in model.verdicts(clips, "ada")] == [0, 0, 1]


def test_identify_lists_the_nearest_also_when_it_names_nobody(model, said):
    clips = [said["ada"][5], said["fay"][5], (np.zeros(RATE), RATE)]
    known, stranger, silence = calibrated(model, said).identify(clips, top=3)
    assert (known.speaker, stranger.speaker, silence) == ("ada", None, (None, ()))
    scores = np.sort(model.score_speakers(clips[1]))[0, :-4:-1]
    assert [one.score for one in stranger.candidates] == scores.tolist()
    assert stranger.candidates[0].probability < 0.5 < known.candidates[0].probability


def test_unusable_clips_can_be_left_out(model, said):
    errors = {}
    clips = ["missing.wav", said["fay"][0], (np.zeros(RATE), RATE)]
    model.enroll(clips, ["gus", "fay", "fay"], on_error=errors.__setitem__)
    assert sorted(errors) == [0, 2]
    assert (len(model.clips("fay")), len(model.classes_)) == (1, 6)


@pytest.mark.parametrize("kind", ["recognizer", "identifier"])
def test_readers_see_whole_galleries_and_writers_lose_nothing(model, said, kind):
    guests = [(said["fay"][0][0][i : i + RATE], RATE) for i in range(12)]
    tests = probes(said)[:5]
    if kind == "identifier":
        guests, tests = MFCC().transform(guests), MFCC().transform(tests)
        model = SpeakerIdentifier(EMMixture(1)).fit(tests, NAMES[:5])

    def write(prefix):
        for i, guest in enumerate(guests):
            model.enroll([guest], f"{prefix}{i}")
            if i % 2:
                model.forget(f"{prefix}{i}")

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, prefix) for prefix in "AB"]
        while not all(writer.done() for writer in writers):
            scores = model.score_speakers(tests[:1])
            assert scores.shape[1] >= 5
            nearest = [a.candidates[0].speaker for a in model.identify(tests)]
            assert nearest == NAMES[:5]
        assert [writer.result() for writer in writers] == [None, None]
    stayed = [f"{prefix}{i}" for prefix in "AB" for i in range(0, 12, 2)]
    assert set(model.classes_) == {*stayed, *NAMES[:5]}


def test_processes_give_the_same_model_and_scores(said, make_network):
    model = enrolled(said, n_clips=1, encoder=make_network())
    with parallel_config(backend="loky"):
        other = enrolled(said, n_clips=1, encoder=model.encoder, n_jobs=2)
        scores = other.score_speakers(probes(said))
    assert_array_equal(scores, model.score_speakers(probes(said)))


@pytest.mark.parametrize("order", [1, -1])
def test_merging_a_part_with_its_whole_loses_no_speech(said, order):
    talk = as_file(joined(*said["ada"][:4]))
    both = [SpeakerRecognizer().enroll(x, "ada") for x in (Clip(talk, 0, 2), talk)]
    expected = both[1].voiceprints_[0].clips
    first, second = both[::order]
    assert first.merge_model(second).voiceprints_[0].clips == expected


def test_merging_stretches_that_overlap_keeps_both_and_says_so(said):
    talk = as_file(joined(*said["ada"][:4]))
    first, second = (
        SpeakerRecognizer().enroll(Clip(talk, start, start + 7), "ada")
        for start in (0, 5)
    )
    with pytest.warns(EnrollmentWarning, match="counts twice"):
        first.merge_model(second)
    assert [clip.start for clip in first.clips("ada")] == [0, 5]


def test_a_clip_is_removed_by_name_after_its_file_was_replaced(model, said, tmp_path):
    wavfile.write(path := tmp_path / "monday.wav", RATE, said["ada"][5][0])
    model.enroll(path, "ada")
    wavfile.write(path, RATE, said["ada"][6][0])
    assert len(model.remove_clip("ada", path).clips("ada")) == 3


def test_a_stranger_who_joined_is_forgotten_by_the_report_too(model, said):
    assert calibrated(model, said).calibration_report_.strangers == ("fay",)
    model.enroll(said["fay"][:3], "fay").forget("fay")
    assert model.calibration_report_.strangers == ()


def test_no_name_looks_like_that_of_strangers(model, said):
    with pytest.raises(ValueError, match="'Unknown' and 'unknown' differ only"):
        model.set_params(unknown_label="unknown").enroll(said["fay"][:1], "Unknown")


def spectra(pairs):
    return np.array([np.log(welch(samples, rate)[1]) for samples, rate in pairs])


def test_a_transformer_is_fitted_to_samples_and_rates(said):
    encoder = make_pipeline(FunctionTransformer(spectra), StandardScaler())
    files = [as_file(clip) for name in NAMES[:3] for clip in said[name][:2]]
    model = SpeakerRecognizer(encoder=encoder).fit(files, np.repeat(NAMES[:3], 2))
    assert model.predict(probes(said)[:3]).tolist() == NAMES[:3]


def test_a_reader_does_not_undo_a_move_of_the_network(said, make_network, tmp_path):
    network = make_network(seed=7)
    model = enrolled(said, ["ada", "bob"], 1, encoder=network)
    moved = network.rename(tmp_path / "moved.onnx")
    with ThreadPoolExecutor(1) as pool:
        with model._writing():
            model.use_encoder(moved).encoder = network  # As half way through the call.
            answer = pool.submit(model.predict, said["ada"][:1])
            wait([answer], timeout=0.1)
            model.encoder = moved
        assert answer.result().tolist() == ["ada"]


def test_silence_does_not_calibrate(model, said):
    clips = [clip for name in NAMES for clip in said[name][8:11]]
    expected = calibrated(copy(model), said)
    silence = np.zeros(RATE), RATE
    model.calibrate([*clips, silence, silence], [*np.repeat(NAMES, 3), "ada", "gus"])
    assert model.calibration_report_ == expected.calibration_report_
    assert model.threshold_ == expected.threshold_


def test_a_closed_set_names_a_voice_that_would_be_turned_away(model, said):
    stranger = said["fay"][:1]
    model.set_params(false_accept_rate=1e-6)
    assert model.identify(stranger)[0].speaker is None
    (answer,) = model.identify(stranger, closed_set=True, top=5)
    assert answer.speaker == answer.candidates[0].speaker
    assert_allclose(sum(one.probability for one in answer.candidates), 1)
