import numpy as np
import pytest

from sklearn_pbsom.datasets import make_speakers, speaker_folds
from sklearn_pbsom.features import Clip, SilentAudioError, read_audio


@pytest.mark.parametrize("seed", range(10))
def test_every_fold_trains_on_everyone_and_splits_no_recording(seed):
    rng = np.random.default_rng(seed)
    target = rng.permutation(np.repeat(list("abcd"), rng.integers(2, 7, size=4)))
    groups = rng.integers(rng.integers(1, 5), size=len(target))
    paths = [f"{index}.wav" for index in range(len(target))]
    folds = speaker_folds(paths, target, groups, n_splits=int(rng.integers(2, 6)))

    assert folds.data == paths
    assert sorted(np.concatenate([test for _, test in folds.cv])) == [
        *range(len(paths))
    ]
    single = [s for s in "abcd" if len(set(groups[target == s])) == 1]
    assert folds.single_recording == single
    for train, test in folds.cv:
        assert len(test) > 0
        assert sorted([*train, *test]) == [*range(len(paths))]
        assert set(target[train]) == set("abcd")
        trained, tested = ({(target[i], groups[i]) for i in s} for s in (train, test))
        assert {speaker for speaker, _ in trained & tested} <= set(single)


@pytest.mark.parametrize("seed", range(10))
def test_overlapping_clips_are_joined_and_no_second_is_lost(seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(30, size=8).tolist()
    clips = [Clip("talk.wav", t, t + int(rng.integers(1, 6))) for t in starts]
    clips.append(Clip("./talk.wav", 40, 42))
    folds = speaker_folds(clips * 2, ["ada"] * 18)

    def seconds(clips):
        return [second for clip in clips for second in range(clip.start, clip.end)]

    assert sorted(seconds(folds.data)) == sorted(set(seconds(clips)))


def test_repeats_are_joined_within_a_speaker_only():
    clips = [Clip("a.wav", 0, 2), "a.wav", "./a.wav", "b.wav"]
    clips += [Clip("a.wav", 1, 3), Clip("a.wav", 2), Clip("a.wav", 0, 1)]
    folds = speaker_folds(clips, list("aaaabbb"))
    assert folds.data == ["a.wav", "b.wav", Clip("a.wav", 1), Clip("a.wav", 0, 1)]
    assert folds.target.tolist() == list("aabb")


def test_only_clip_is_cut_by_its_speech_and_loses_no_sample():
    voice = make_speakers(2, n_recordings=1, n_clips=1, random_state=0).data[0]
    speech, rate = read_audio(voice)
    samples = np.r_[np.zeros(20 * rate, np.float32), speech]
    folds = speaker_folds(["a.wav", (samples, rate), "b.wav"], [0, 1, 0])

    assert folds.target.tolist() == [0, 1, 1, 1, 0]
    parts = [part.samples for part in folds.data[1:4]]
    np.testing.assert_array_equal(np.concatenate(parts), samples)
    assert min(map(np.count_nonzero, parts)) > len(speech) / 6
    assert [(folds.target[test] == 1).sum() for _, test in folds.cv] == [1, 1, 1]


@pytest.mark.parametrize("n_samples", [10, 16000])
def test_only_clip_without_enough_sound(n_samples):
    with pytest.raises(SilentAudioError, match="only clip"):
        speaker_folds([(np.zeros(n_samples), 16000)], ["ada"])
