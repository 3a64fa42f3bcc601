"""Figure 7 of Bouziane et al. 2018, rerun on `books`.

python -m benchmarks.paper [errors] [normalized] [times] [recipe]
"""

import json
import subprocess
import sys
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sklearn_pbsom import MFCC, DAEMMixture, EMMixture, SOEMMixture, SpeakerIdentifier
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.metrics import speaker_bootstrap_interval

from ._common import CORPUS, IMAGES, print_table

SIZES = 8, 16, 32, 64, 128, 256
SEEDS = range(5)
BASELINE = "paper", "EM"
SYSTEMS = {
    BASELINE: EMMixture.from_paper,
    ("paper", "DAEM"): DAEMMixture.from_paper,
    ("paper", "SOEM"): SOEMMixture.from_paper,
    ("defaults", "EM"): EMMixture,
    ("defaults", "DAEM"): DAEMMixture,
    ("defaults", "SOEM"): SOEMMixture,
    ("tuned", "EM"): lambda size: EMMixture(size, variance_floor=0.4),
    ("tuned", "SOEM"): lambda size: (
        SpeakerIdentifier().set_params(mixture__n_components=size).mixture
    ),
}


class Books:
    def __init__(self, **mfcc):
        enroll, test = (load_speakers(CORPUS / "books" / p) for p in ("enroll", "test"))
        self.enroll = MFCC(**mfcc).transform(enroll.data), enroll.target
        self.tests, self.truth = MFCC(**mfcc).transform(test.data), test.target
        self.held_out = np.isin(self.truth, np.unique(self.truth)[1::2])

    def run(self, mixture):
        """Return which tests each seed gets wrong, and the tests' log-likelihood."""
        wrong, likelihoods = [], []
        for seed in SEEDS:
            model = SpeakerIdentifier(mixture, random_state=seed).fit(*self.enroll)
            scores = model.score_speakers(self.tests)
            wrong.append(model.decide(scores) != self.truth)
            likelihoods.append(scores[self.truth[:, None] == model.classes_].mean())
        return np.array(wrong), np.mean(likelihoods)

    def compare(self, results):
        """Print each system at one size beside the paper's EM."""
        baseline = results[BASELINE][0].mean(axis=0)

        def row(system, wrong, likelihood):
            gain = speaker_bootstrap_interval(
                lambda ours, theirs: 1 - ours.sum() / theirs.sum(),
                wrong.mean(axis=0),
                baseline,
                speakers=self.truth,
            )
            return (
                *system,
                mean_and_spread(wrong),
                mean_and_spread(wrong[:, self.held_out]),
                f"{gain.estimate:.0%} ({gain.low:.0%} to {gain.high:.0%})",
                f"{likelihood:.2f}",
            )

        header = ["Settings", "Training", "Errors of 400", "Held-out half, of 200"]
        header += ["Fewer than the paper's EM", "Log-likelihood of the tests"]
        print_table(header, (row(name, *result) for name, result in results.items()))


def mean_and_spread(wrong):
    counts = wrong.sum(axis=1)
    return f"{counts.mean():.1f} ± {counts.std(ddof=1):.1f}"


def plot(results):
    colors = {"EM": "C0", "DAEM": "C1", "SOEM": "C2"}
    columns = {
        "paper": "The paper's settings",
        "defaults": "Defaults",
        "tuned": "Tuned",
    }
    figure, axes = plt.subplots(
        2, 3, figsize=(9, 5.5), sharex=True, sharey="row", layout="constrained"
    )
    for settings, training in SYSTEMS:
        wrong, likelihoods = zip(
            *(results[size][settings, training] for size in SIZES), strict=True
        )
        counts = np.sum(wrong, axis=2)
        top, bottom = axes[:, list(columns).index(settings)]
        style = {"color": colors[training], "marker": "o", "label": training}
        top.errorbar(SIZES, counts.mean(1), counts.std(1, ddof=1), capsize=3, **style)
        bottom.plot(SIZES, likelihoods, **style)
        top.set_title(columns[settings])
        bottom.set(xscale="log", xlabel="Components")
        bottom.set_xticks(SIZES, SIZES)
        bottom.minorticks_off()
    for ax in axes.flat:
        ax.grid(alpha=0.3)
    axes[0, 0].set_ylabel("Errors of 400")
    axes[1, 0].set_ylabel("Test log-likelihood (nats a frame)")
    axes[1, 0].legend()
    figure.savefig(IMAGES / "paper_figure7.png", dpi=110)


def errors():
    """Errors by number of components, and 128 components in detail."""
    books = Books()
    results = {
        size: {name: books.run(make(size)) for name, make in SYSTEMS.items()}
        for size in SIZES
    }
    print_table(
        ["Settings", "Training", *map(str, SIZES)],
        (
            [*name, *(mean_and_spread(results[size][name][0]) for size in SIZES)]
            for name in SYSTEMS
        ),
    )
    books.compare(results[128])
    plot(results)


def normalized():
    """128 components, with each clip's mean removed."""
    books = Books(normalize="mean")
    books.compare({name: books.run(make(128)) for name, make in SYSTEMS.items()})


def times():
    """Seconds to train the 40 speakers, on one thread."""
    books = Books()

    def seconds(mixture):
        start = time.perf_counter()
        SpeakerIdentifier(mixture, random_state=0).fit(*books.enroll)
        return f"{time.perf_counter() - start:.1f}"

    seconds(SOEMMixture(4))  # Compile.
    print_table(
        ["Settings", "Training", *map(str, SIZES)],
        ([*name, *(seconds(make(n)) for n in SIZES)] for name, make in SYSTEMS.items()),
    )


def recipe():
    """`pbsom evaluate` with EM, in a process of its own, beside the usual recipe."""
    from ._peers import UsualRecipe

    folders = [CORPUS / "books" / part for part in ("enroll", "test")]
    command = [sys.executable, "-m", "sklearn_pbsom", "evaluate", *folders]
    start = time.perf_counter()
    output = subprocess.check_output([*command, "--system=em", "--jobs=1", "--json"])
    ours, result = time.perf_counter() - start, json.loads(output)

    enroll, test = map(load_speakers, folders)
    with threadpool_limits(1):
        start = time.perf_counter()
        names = UsualRecipe().fit(enroll.data, enroll.target).predict(test.data)
        theirs = time.perf_counter() - start
    rows = [
        ("The usual recipe", np.sum(names != test.target), theirs),
        ("Ours, as the command reports it", result["errors"], result["seconds"]),
        ("Ours, with Python's start and imports", result["errors"], ours),
    ]
    print_table(
        ["", "Errors of 400", "Seconds", "Speed-up"],
        ((name, n, f"{took:.1f}", f"{theirs / took:.1f}") for name, n, took in rows),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for section in errors, normalized, times, recipe:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{section.__doc__}")
            section()
