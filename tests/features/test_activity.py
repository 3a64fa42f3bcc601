import numpy as np
import pytest

from sklearn_pbsom import read_audio
from sklearn_pbsom.features import analyze, detect_activity


def active(samples):
    return analyze((samples, 16000), []).active


def noise(n_samples, speech, decibels):
    scale = speech.std() * 10 ** (decibels / 20)
    return np.random.default_rng(0).normal(0, scale, n_samples)


def test_keeps_speech_and_drops_pauses(speech):
    mask = active(speech)
    level = np.abs(speech[: 160 * len(mask)]).reshape(-1, 160).max(axis=1)
    assert 0.6 < mask.mean() < 0.95
    assert mask[level > 0.2 * level.max()].all()
    assert not mask[np.convolve(level, np.ones(9), "same") < 0.02 * level.max()].any()


@pytest.mark.parametrize("seconds", [0.3, 4])
@pytest.mark.parametrize("decibels", [-np.inf, -70, -40])
def test_long_silence_round_the_speech_changes_little(speech, seconds, decibels):
    samples = speech[: int(16000 * seconds)]
    padding = noise(16000 * 30, samples, decibels)
    alone, padded = active(samples), active(np.hstack([padding, samples, padding]))
    inside = padded[3000 : 3000 + len(alone)]
    assert padded.sum() - inside.sum() <= 4  # the frames that straddle the joins
    assert np.mean(inside != alone) <= 0.01


def test_long_audible_noise_round_the_speech_is_dropped(speech):
    padding = noise(16000 * 30, speech, -15)
    mask = active(np.hstack([padding, speech, padding]))
    assert mask[3000:3400].sum() > 0.8 * active(speech).sum()
    assert mask.sum() - mask[3000:3400].sum() <= 4


@pytest.mark.parametrize("n_samples", [1, 100, 800])
def test_a_click_far_louder_than_the_speech_does_not_hide_it(speech, n_samples):
    clicked = speech / 1000
    clicked[20000 : 20000 + n_samples] = np.resize([1, -1], n_samples)
    assert np.mean(active(clicked) != active(speech)) < 0.03


@pytest.mark.parametrize(
    ("decay", "n_claps"), [(0.06, 1), (0.12, 1), (0.04, 3), (9, 1)]
)
def test_claps_that_ring_do_not_hide_quiet_speech(speech, decay, n_claps):
    time = np.arange(round(16000 * min(6 * decay, 0.3 if decay > 1 else 1))) / 16000
    clap = np.random.default_rng(0).normal(size=len(time)) * np.exp(-time / decay)
    clapped, elsewhere = speech / 50, active(speech)
    for start in 8000 + 7000 * np.arange(n_claps):
        clapped[start : start + len(clap)] += clap
        elsewhere[start // 160 - 3 : (start + len(clap)) // 160 + 3] = False
    assert active(clapped)[elsewhere].mean() > 0.9


def test_a_long_echo_does_not_hide_the_speech_of_a_short_clip():
    energy = np.full(250, 1e-4, np.float32)
    energy[20:] += 1e4 * np.exp(-np.arange(230) / 12.5)
    energy[100:200] += 1  # With the echo, the sound does not dip for nearly 2 s.
    assert detect_activity(energy)[100:200].all()


def test_a_clap_before_a_steady_tone():
    energy = np.zeros(400, np.float32)
    energy[10:40] = 1e4 * 0.7 ** np.arange(30)
    energy[100:300], energy[100] = 1, 2.5
    assert detect_activity(energy)[100:300].all()


def test_a_click_in_a_pause_is_not_speech(speech):
    samples = np.hstack([speech, np.zeros(16000)])
    samples[-8000] = 1
    assert not active(samples)[-90:].any()


def test_a_quieter_second_speaker_is_kept(speech):
    mask = active(np.hstack([speech, speech / 4]))
    assert mask[400:].sum() > 0.8 * mask[:400].sum()


def test_pauses_are_found_under_steady_noise(speech):
    clean, noisy = active(speech), active(speech + noise(len(speech), speech, -15))
    assert noisy[~clean].mean() < 0.1
    assert noisy[clean].mean() > 0.7


def test_steady_sound_alone_is_all_active(speech):
    assert active(noise(48000, speech, 0)).all()
    assert active(np.sin(np.arange(48000) / 5)).all()


def test_real_clips_keep_their_speech(corpus):
    digits = [
        analyze(path, []).active for path in sorted(corpus.glob("digits/test/*/*"))
    ]
    assert min(mask.sum() for mask in digits) >= 10
    assert np.mean([mask.mean() for mask in digits]) > 0.8
    for path in sorted(corpus.glob("books/test/*/*"))[::40]:
        samples = read_audio(path).samples
        mask = active(samples)
        padded = active(np.pad(0.1 * samples + 0.05, 160000, constant_values=0.05))
        assert 0.35 < mask.mean() < 0.95
        assert np.mean(padded[1000 : 1000 + len(mask)] != mask) < 0.01
