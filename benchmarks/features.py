"""Decoding and MFCC beside python_speech_features and librosa, on one thread."""

import resource
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import python_speech_features
import scipy.fft
from scipy.signal import resample_poly
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from sklearn_pbsom import MFCC, Clip, read_audio
from sklearn_pbsom.datasets import load_speakers, make_speakers

from ._common import CORPUS, best_times, print_table

RATE = 16000


def usual_mfcc(samples, rate=RATE):
    return python_speech_features.mfcc(
        samples, rate, numcep=20, preemph=0.95, winfunc=np.hamming
    )[:, 1:]


def librosa_mfcc(samples):
    import librosa

    return librosa.feature.mfcc(
        y=librosa.effects.preemphasis(samples, coef=0.95),
        sr=RATE,
        n_mfcc=20,
        n_mels=26,
        n_fft=512,
        win_length=400,
        hop_length=160,
        window="hamming",
    )[1:].T


def write(path, samples, codec, *, rate=RATE, layout="mono", repeats=1):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        stream.codec_context.bit_rate = 96000
        samples = resample_poly(samples, rate, RATE).astype(np.float32)
        packed = np.repeat(samples, stream.codec_context.channels)[None]
        for _ in range(repeats):
            frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return str(path)


def long_recording(folder, speech):
    """Run this first: it reports the peak memory of the whole process."""
    path = write(folder / "long.flac", speech[: 10 * RATE], "flac", repeats=1080)
    MFCC().transform([Clip(path, 0, 1)])
    start = time.perf_counter()
    MFCC().transform([path])
    yield "times real time", f"{3 * 3600 / (time.perf_counter() - start):,.0f}"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    yield "peak memory of the process", f"{megabytes:.0f} MB"
    clip = Clip(path, 10_000, 10_008)
    seconds = best_times({"clip": lambda: MFCC().transform([clip])})["clip"]
    yield "an 8 s `Clip` near its end", f"{1e3 * seconds:.1f} ms"


def compare(label, items, usual, other):
    rivals = {
        "ours": lambda: MFCC(input_rate=RATE).transform(items),
        "usual": lambda: [usual(item) for item in items],
        "librosa": lambda: [other(item) for item in items],
    }
    usual(items[0]), other(items[0])
    ours, *peers = best_times(rivals, budget=2).values()
    ratios = [f"{seconds / ours:.1f}x" for seconds in peers]
    return label, f"{1e3 * ours / len(items):.3g}", *ratios


def from_arrays(speech):
    for count, seconds in [(2000, 0.3), (50, 8), (1, 600)]:
        clips = np.resize(speech, (count, round(seconds * RATE)))
        yield compare(f"{count} x {seconds} s", list(clips), usual_mfcc, librosa_mfcc)


def from_files(folder, speech):
    import librosa
    import soundfile

    def usual(path):
        samples, rate = soundfile.read(path)
        if rate > RATE:  # Its frames would be truncated.
            samples, rate = librosa.load(path, sr=RATE)
        return usual_mfcc(samples, rate)

    def other(path):
        return librosa_mfcc(librosa.load(path, sr=RATE)[0])

    for label, count, seconds, codec, options in [
        ("WAV", 1000, 0.3, "pcm_s16le", {}),
        ("WAV, 8 kHz", 1000, 0.3, "pcm_s16le", {"rate": 8000}),
        ("WAV", 30, 8, "pcm_s16le", {}),
        ("FLAC", 30, 8, "flac", {}),
        ("MP3, 44.1 kHz stereo", 3, 60, "mp3", {"rate": 44100, "layout": "stereo"}),
    ]:
        name = f"{count}.{label.split(',')[0].lower()}"
        path = write(folder / name, speech[: round(seconds * RATE)], codec, **options)
        yield compare(f"{count} x {seconds} s, {label}", [path] * count, usual, other)


def decoding(folder, speech):
    import soundfile

    def peer(path):
        samples = soundfile.read(path, dtype="float32")[0]
        return samples if samples.ndim == 1 else (samples[:, 0] + samples[:, 1]) / 2

    stereo = {"rate": 44100, "layout": "stereo"}
    for label, seconds, codec, options in [
        ("WAV", 0.3, "pcm_s16le", {}),
        ("FLAC", 8, "flac", {}),
        ("FLAC, 44.1 kHz stereo", 60, "flac", stereo),
        ("MP3, 48 kHz", 8, "mp3", {"rate": 48000}),
        ("MP3, 44.1 kHz stereo", 60, "mp3", stereo),
    ]:
        name = f"decoding.{label.split(',')[0].lower()}"
        path = write(folder / name, speech[: round(seconds * RATE)], codec, **options)
        paths = [path] * round(60 / seconds)
        rivals = {"ours": partial(read_audio, sample_rate=None), "peer": peer}
        calls = {key: partial(each, read, paths) for key, read in rivals.items()}
        ours, theirs = best_times(calls, budget=1).values()
        milliseconds = f"{1e3 * ours / len(paths):.3g}"
        yield f"{seconds} s, {label}", milliseconds, f"{theirs / ours:.2f}x"


def each(function, items):
    for item in items:
        function(item)


def scipy_power(signal, window, step, n_frames, n_fft):
    signal = np.concatenate([signal, np.zeros(len(window), np.float32)])
    frames = np.ndarray((n_frames, len(window)), "f4", signal, 0, (4 * step, 4))
    padded = np.zeros((n_frames, n_fft), np.float32)
    np.multiply(frames, window, out=padded[:, : len(window)])
    squares = np.square(scipy.fft.rfft(padded, overwrite_x=True).view(np.float32))
    return squares[:, ::2] + squares[:, 1::2]


def own_routines(folder, speech):
    """Time all of `MFCC` with a library call in the place of each routine of ours."""
    wav = write(folder / "own.wav", speech[: 8 * RATE], "pcm_s16le")
    flac = write(folder / "own.flac", speech[: 8 * RATE], "flac")

    def job(path, *replacement):
        with patch(*replacement) if replacement else nullcontext():
            MFCC().transform([path] * 30)

    for label, path, name, other in [
        ("FFT, on WAV", wav, "features._spectra.short_time_power", scipy_power),
        ("FFT, on FLAC", flac, "features._spectra.short_time_power", scipy_power),
        ("16-bit WAV", wav, "audio._decode.plain_wav_blocks", lambda *_: None),
        ("Short FLAC", flac, "audio._decode.short_flac_blocks", lambda *_: None),
    ]:
        theirs = partial(job, path, f"sklearn_pbsom.{name}", other)
        times = best_times({"ours": partial(job, path), "theirs": theirs}, budget=1)
        yield label, f"{times['theirs'] / times['ours']:.2f}x"


def two_threads(folder, speech):
    paths = [write(folder / "threads.flac", speech[: 8 * RATE], "flac")] * 200
    calls = {f"{n}": partial(MFCC(n_jobs=n).transform, paths) for n in (1, 2)}
    one, two = best_times(calls, budget=3).values()
    yield "200 x 8 s, FLAC", f"{one / two:.2f}x"


def identify(enrolled, speakers, tests):
    names, scores = np.unique(speakers), []
    starts = np.cumsum([0, *map(len, tests[:-1])])
    for name in names:
        own = np.vstack([enrolled[i] for i in np.flatnonzero(speakers == name)])
        mixture = GaussianMixture(32, covariance_type="diag", random_state=0).fit(own)
        scores.append(np.add.reduceat(mixture.score_samples(np.vstack(tests)), starts))
    return names[np.argmax(scores, axis=0)]


def activity():
    """Count the errors of one 32-component mixture a speaker, on each half."""
    for name, normalize in [("books", "mean"), ("digits", None)]:
        enroll, test = (load_speakers(CORPUS / name / s) for s in ("enroll", "test"))
        development = np.isin(test.target, np.unique(enroll.target)[::2])
        total = sum(map(len, MFCC(drop_silence=False).transform(test.data)))
        for drop_silence in (False, True):
            mfcc = MFCC(drop_silence=drop_silence, normalize=normalize)
            frames = mfcc.transform(test.data)
            names = identify(mfcc.transform(enroll.data), enroll.target, frames)
            wrong = names != test.target
            yield (
                f"`{name}`",
                drop_silence,
                f"{sum(map(len, frames)) / total:.0%}",
                f"{wrong.sum()} of {len(wrong)}",
                wrong[~development].sum(),
            )


def main():
    voices = make_speakers(2, n_recordings=3, n_clips=1, duration=10, random_state=0)
    speech = np.concatenate([read_audio(clip).samples for clip in voices.data])
    columns = ["ms a clip", "Against python_speech_features", "Against librosa"]
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        print_table(["3 hours of FLAC", "Measured"], long_recording(folder, speech))
        print_table(["Arrays", *columns], from_arrays(speech))
        print_table(["Files", *columns], from_files(folder, speech))
        print_table(["File", "ms", "Against soundfile"], decoding(folder, speech))
        print_table(["Routine", "Gain"], own_routines(folder, speech))
        print_table(["Files", "Speed-up at `n_jobs=2`"], two_threads(folder, speech))
    if CORPUS.is_dir() and "--speed" not in sys.argv:
        header = ["Corpus", "`drop_silence`", "Frames kept", "Errors", "Held-out half"]
        print_table(header, activity())


if __name__ == "__main__":
    main()
