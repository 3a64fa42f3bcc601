"""The sweep's cases for audio, speakers, the search, files and commands."""

import subprocess
import sys
from copy import copy
from functools import cache, partial
from pathlib import Path

import numpy as np
import soundfile
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_pbsom import (
    MFCC,
    Clip,
    EMMixture,
    FrameWise,
    SFLASearchCV,
    SpeakerIdentifier,
    SpeakerRecognizer,
    Supervectors,
    load,
    metrics,
    read_audio,
    save,
)
from sklearn_pbsom.datasets import load_speakers, make_speakers

from ._common import CORPUS, NETWORK, Case
from ._peers import SherpaOnnx, UsualRecipe

RATE = 16000
NOTE_PEAK = """
import atexit, re
status = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: open("peak", "w").write(status()))
"""
COMMAND = NOTE_PEAK + "from sklearn_pbsom.cli import main; main()"


@cache
def speech():
    """Return paths, names and samples of speech that no setting was tuned on."""
    data = load_speakers(CORPUS / "books" / "impostor")
    return data.data, data.target, [read_audio(path)[0] for path in data.data]


@cache
def recording(minutes):
    """Write that speech, round and round, to one FLAC file."""
    path, samples = Path(f"{minutes}.flac"), np.concatenate(speech()[2])
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for start in range(0, minutes * 60 * RATE, len(samples)):
            file.write(samples[: minutes * 60 * RATE - start])
    return path


def words(n_clips, seconds=0.3):
    """Cut the loudest short stretches out of that speech."""
    size = int(seconds * RATE)
    pieces = np.concatenate(speech()[2])[: 3500 * 4800 // size * size].reshape(-1, size)
    loudest = np.argsort(-pieces.std(axis=1))[: len(pieces) // 2]
    return [(pieces[i], RATE) for i in np.resize(loudest, n_clips)]


def librosa_mfcc(clips):
    import librosa

    for clip in clips:
        samples = clip[0] if isinstance(clip, tuple) else librosa.load(clip, sr=RATE)[0]
        options = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 26}
        librosa.feature.mfcc(y=samples, sr=RATE, n_mfcc=20, **options)


def audio():
    """Audio to frames and vectors."""
    paths, _, samples = speech()
    for name, path in ("8 s", paths[0]), ("10 minutes", recording(10)):
        peer = {"soundfile": partial(soundfile.read, path, dtype="float32")}
        yield Case(f"`read_audio`, {name} of FLAC", partial(read_audio, path), peer)
    late = Clip(recording(180), 10_000, 10_008)
    yield Case("`read_audio`, 8 s late in 3 hours", partial(read_audio, late))
    for name, clips in {
        "3,000 arrays of 0.3 s": words(3000),
        "132 arrays of 8 s": [(one, RATE) for one in samples],
        "132 FLAC files of 8 s": paths,
    }.items():
        peers = {
            "python_speech_features": lambda c=clips: [*map(UsualRecipe().features, c)],
            "librosa": partial(librosa_mfcc, clips),
        }
        yield Case(f"`MFCC`, {name}", partial(MFCC().transform, clips), peers)
    yield Case("`MFCC`, 3 hours of FLAC", partial(MFCC().transform, [recording(180)]))

    frames, tiny = MFCC().transform(paths), MFCC().transform(words(3000))
    for step in FrameWise(PCA(11)), Supervectors(random_state=0):
        name = type(step).__name__
        yield Case(f"`{name}.fit`, 132 x 8 s", partial(step.fit, frames))
        yield Case(f"`{name}.transform`, 132 x 8 s", partial(step.transform, frames))
        yield Case(f"`{name}.transform`, 3,000 x 0.3 s", partial(step.transform, tiny))


def enroll_and_name(model, clips, names):
    return model.fit(clips[::2], names[::2]).predict(clips[1::2])


@cache
def encoder():
    return SherpaOnnx(NETWORK)


def speakers():
    """Both classifiers. The identifier has 32-component EM mixtures."""
    paths, names, _ = speech()
    identifier = SpeakerIdentifier(EMMixture(32), random_state=0)
    job = partial(enroll_and_name, clips=paths[:40], names=names[:40])
    usual = {"usual recipe": partial(job, UsualRecipe(32))}
    pipeline = make_pipeline(MFCC(), identifier)
    yield Case("Pipeline: enroll and name 40 files", partial(job, pipeline), usual)
    neural = {"sherpa-onnx": lambda: job(encoder())}
    yield Case("Recognizer: the same", partial(job, SpeakerRecognizer()), neural)
    fused = partial(job, SpeakerRecognizer(encoder=NETWORK))
    yield Case("Recognizer with CAM++: the same", fused, neural)

    seconds, tiny = words(5000, 1.5), words(2000)
    frames = MFCC(drop_silence=False).transform(seconds)
    one = MFCC().transform(paths[:1])
    for count in 1, 50, 5000:
        fit = partial(identifier.fit, frames[:count], range(count))
        yield Case(f"Identifier: `fit`, {count:,} enrolled from 1.5 s", fit)
        peer = GaussianMixture(32, covariance_type="diag").fit(frames[0])
        loop = {
            "scikit-learn": lambda n=count, m=peer: [m.score(*one) for _ in range(n)]
        }
        yield Case("Identifier: `predict`, 8 s", partial(identifier.predict, one), loop)
    identifier.fit(frames[:50], range(50))
    yield Case(
        "Identifier: `score_frames`, 50 speakers", partial(identifier.score_frames, one)
    )
    short = MFCC().transform(tiny)
    yield Case(
        "Identifier: `predict`, 2,000 x 0.3 s", partial(identifier.predict, short)
    )

    model = SpeakerRecognizer(unknown_label=-1)
    heard = model.fit(paths[:1], [0]).score_speakers(seconds)[:, 0] > -100
    seconds = [seconds[i] for i in np.resize(np.flatnonzero(heard), 5000)]
    for count in 1, 5000, 50:
        fit = partial(model.fit, seconds[:count], range(count))
        yield Case(f"Recognizer: `fit`, {count:,} enrolled from 1.5 s", fit)
        yield Case("Recognizer: `predict`, 8 s", partial(model.predict, paths[:1]))
        yield Case(
            "Recognizer: `enroll`, 8 s", lambda: copy(model).enroll(paths[1:2], 0)
        )
        yield Case("Recognizer: `save`", partial(save, model, "model.pbsom"))
        yield Case("Recognizer: `load`", partial(load, "model.pbsom"))
    minute = read_audio(recording(1)).samples
    for name, call in {
        "`predict_proba`, 8 s": partial(model.predict_proba, paths[:1]),
        "`verify`, 8 s": partial(model.verify, paths[:1], 0),
        "`forget`": lambda: copy(model).forget(0),
        "`calibrate`, 50 x 1.5 s": partial(
            copy(model).calibrate, seconds[50:100], range(50)
        ),
        "`predict`, 2,000 x 0.3 s": partial(model.predict, tiny),
        "`predict`, 3 hours": partial(model.predict, [recording(180)]),
        "`segment`, 10 minutes": partial(model.segment, recording(10)),
        "`stream`, a minute": lambda: model.stream(RATE).feed(minute),
    }.items():
        yield Case(f"Recognizer: {name}", call)


def tools():
    """Search, loaders and metrics."""
    X, y = load_iris(return_X_y=True)
    space = {"max_depth": range(1, 30), "min_samples_leaf": range(1, 30)}
    ours, theirs = (
        partial(
            kind(DecisionTreeClassifier(), space, n_iter=60, random_state=0).fit, X, y
        )
        for kind in (SFLASearchCV, RandomizedSearchCV)
    )
    yield Case("`SFLASearchCV`, 60 quick candidates", ours, {"random search": theirs})
    yield Case(
        "`load_speakers`, 400 files", partial(load_speakers, CORPUS / "books/test")
    )
    yield Case("`make_speakers`, 48 x 3 s", partial(make_speakers, random_state=0))
    rng = np.random.default_rng(0)
    trials = rng.uniform(size=1_000_000) < 0.02
    scores = rng.normal(3 * trials)
    for name in "equal_error_rate", "min_detection_cost", "det_points", "cllr":
        yield Case(
            f"`{name}`, a million trials",
            partial(getattr(metrics, name), trials, scores),
        )
    truth = rng.integers(500, size=10_000)
    interval = partial(
        metrics.error_rate_interval, truth, truth * (scores[:10_000] < 1)
    )
    yield Case("`error_rate_interval`, 10,000 tests", interval)


def commands():
    """Commands, from the start of Python to its end, with 33 speakers enrolled."""
    folder, clip = CORPUS / "books" / "impostor", speech()[0][0]

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)], capture_output=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode())

    def pbsom(*arguments):
        run("-c", COMMAND, *arguments)

    def enroll():
        Path("m.pbsom").unlink(missing_ok=True)
        pbsom("enroll", "m.pbsom", folder)

    def forget():
        Path("less.pbsom").write_bytes(Path("m.pbsom").read_bytes())
        pbsom("forget", "less.pbsom", speech()[1][0])

    def peak():
        return int(Path("peak").read_text()) * 1024

    yield Case(
        '`python -c "import sklearn"`',
        partial(run, "-c", NOTE_PEAK + "import sklearn"),
        peak=peak,
    )
    for name, call in {
        "--help": partial(pbsom, "--help"),
        "demo": partial(pbsom, "demo"),
        "enroll, 132 files": enroll,
        "info": partial(pbsom, "info", "m.pbsom"),
        "identify, one file": partial(pbsom, "identify", "m.pbsom", clip),
        "identify, 132 files": partial(pbsom, "identify", "m.pbsom", folder),
        "identify, 3 hours": partial(pbsom, "identify", "m.pbsom", recording(180)),
        "verify": partial(pbsom, "verify", "m.pbsom", speech()[1][0], clip),
        "forget": forget,
        "calibrate, 240 files": partial(
            pbsom, "calibrate", "less.pbsom", folder.with_name("enroll")
        ),
        "segment, 10 minutes": partial(pbsom, "segment", "m.pbsom", recording(10)),
        "diarize, 10 minutes": partial(pbsom, "diarize", recording(10)),
        "group, 132 files": partial(pbsom, "group", folder),
        "evaluate, 132 files": partial(pbsom, "evaluate", folder),
        "tune, 5 candidates": partial(
            pbsom, "tune", "t.pbsom", folder, "--candidates", 5, "--force"
        ),
    }.items():
        command, *size = name.split(", ")
        yield Case(", ".join([f"`pbsom {command}`", *size]), call, peak=peak)
