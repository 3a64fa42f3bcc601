"""More cores, a busy machine, ten times the work, and a first run (Linux).

python -m benchmarks.scaling [cores] [busy] [growth] [first_run]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import (
    MFCC,
    EMMixture,
    SpeakerIdentifier,
    SpeakerRecognizer,
    read_audio,
)
from sklearn_pbsom.datasets import load_speakers

from ._common import CORPUS, ROOT, best_times, print_table
from .mixtures import overlapping_clusters, same_start


def jobs(n_jobs):
    """Return the main kinds of work, each ready to call."""
    data = load_speakers(CORPUS / "books" / "enroll")
    paths, names = data.data[:120], data.target[:120]
    arrays, frames = [read_audio(path) for path in paths], MFCC().transform(paths)
    X = overlapping_clusters(500_000, 39)
    identifier = SpeakerIdentifier(EMMixture(128), n_jobs=n_jobs, random_state=0)
    models = {
        "Identifier, frames": (identifier, frames),
        "Pipeline, FLAC": (
            make_pipeline(MFCC(n_jobs=n_jobs), clone(identifier)),
            paths,
        ),
        "Recognizer, arrays": (SpeakerRecognizer(n_jobs=n_jobs), arrays),
        "Recognizer, FLAC": (SpeakerRecognizer(n_jobs=n_jobs), paths),
    }
    work = {}
    for name, (model, clips) in models.items():
        model.fit(clips, names).predict(clips[:1])
        work[f"{name}: enroll"] = partial(clone(model).fit, clips, names)
        work[f"{name}: identify"] = partial(model.predict, clips)
    large = EMMixture(**same_start(X, 256, n_iter=2), n_jobs=n_jobs)
    return {**work, "One fit, 500,000 x 39 x 256": partial(large.fit, X)}


def cores():
    """Speed-up of `n_jobs=2` over one thread."""
    one, two = jobs(1), jobs(2)

    def row(name):
        alone, shared = best_times({1: one[name], 2: two[name]}, budget=3).values()
        return name, f"{alone:.2f}", f"{alone / shared:.2f}"

    print_table(["", "Seconds, one thread", "Speed-up"], map(row, one))


def busy():
    """Time with another process spinning, over the time of one undisturbed thread."""
    work = {n_jobs: jobs(n_jobs) for n_jobs in (None, -1)}
    quiet = best_times(work[None], rounds=2)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            loaded = [best_times(each, rounds=1) for each in work.values()]
        finally:
            spinner.kill()
    print_table(
        ["", "Default", "`n_jobs=-1`"],
        ([name, *(f"{t[name] / quiet[name]:.2f}" for t in loaded)] for name in quiet),
    )


def growth():
    """Time of ten times the work, over the time of the work."""
    paths = load_speakers(CORPUS / "books" / "test").data
    clips = [(samples[:32_000], rate) for samples, rate in map(read_audio, paths)] * 2
    frames, X = MFCC().transform(clips), overlapping_clusters(500_000, 19)
    identifier = SpeakerIdentifier(EMMixture(16), random_state=0)
    recognizer = SpeakerRecognizer()
    sound = np.concatenate([samples for samples, _ in clips])

    def enroll(model, items, n):
        return partial(clone(model).fit, items[:n], range(n))

    def identify(model, items, n_speakers, n_clips):
        return partial(enroll(model, items, n_speakers)().predict, items[:n_clips])

    cases = {
        "Rows of a fit": lambda n: partial(
            EMMixture(**same_start(X, 128, n_iter=3)).fit, X[: 625 * n]
        ),
        "Length of a clip, `MFCC`": lambda n: partial(
            MFCC().transform, [(sound[: 32_000 * n], 16000)]
        ),
    }
    for name, model, items in [
        ("identifier", identifier, frames),
        ("recognizer", recognizer, clips),
    ]:
        cases[f"Speakers enrolled, {name}"] = partial(enroll, model, items)
        cases[f"Speakers scored, {name}"] = partial(identify, model, items, n_clips=50)
        cases[f"Clips scored, {name}"] = partial(identify, model, items, 40)

    def row(name):
        small, large = best_times(
            {n: cases[name](n) for n in (80, 800)}, budget=2
        ).values()
        return name, f"{large / small:.1f}"

    print_table(["Ten times the", "Time"], map(row, cases))


def first_run():
    """Seconds that a first run spends compiling."""
    scripts = {
        "`pbsom demo`": "from sklearn_pbsom.cli import main; main()",
        "`EMMixture.fit`": "import numpy, sklearn_pbsom as p; "
        "p.EMMixture(2).fit(numpy.eye(9))",
    }

    def row(name):
        with tempfile.TemporaryDirectory() as folder:
            package = Path(folder, "sklearn_pbsom")
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / package.name, package, ignore=ignore)
            env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
            times = []
            for _ in range(2):
                start = time.perf_counter()
                command = [sys.executable, "-c", scripts[name], "demo"]
                subprocess.run(
                    command, cwd=folder, env=env, check=True, capture_output=True
                )
                times.append(time.perf_counter() - start)
        return name, *(f"{t:.1f}" for t in (*times, times[0] - times[1]))

    print_table(["", "First run", "Second run", "Compiling"], map(row, scripts))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in cores, busy, growth, first_run:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{section.__doc__}")
            section()
