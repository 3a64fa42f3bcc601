"""Figure 7 of Bouziane et al. 2018, rerun on `books`.

python -m benchmarks.paper
"""

import warnings
from dataclasses import replace

import matplotlib.pyplot as plt
from sklearn.exceptions import ConvergenceWarning

from sklearn_pbsom import DAEMMixture, EMMixture, SOEMMixture
from sklearn_pbsom.evaluation import compare_mixtures
from sklearn_pbsom.plot import ComparisonDisplay

from ._common import CORPUS, IMAGES, print_table

KINDS = {"EM": EMMixture, "DAEM": DAEMMixture, "SOEM": SOEMMixture}
SETTINGS = {
    "paper": lambda kind: kind.from_paper(1),
    "defaults": lambda kind: kind(),
    "floor": lambda kind: kind(variance_floor=0.4),
}
SIZES, LENGTHS = (8, 32, 128), (10, None)


def print_errors(comparison):
    """Print each system's errors, and its gain over EM with the same settings."""
    rows = []
    for settings in SETTINGS:
        records = comparison.records(baseline=f"EM, {settings}")
        for training in KINDS:
            own = [one for one in records if one["system"] == f"{training}, {settings}"]
            gain = "{reduction:z.0%} ({reduction_low:z.0%} to {reduction_high:z.0%})"
            gain = "" if training == "EM" else gain.format(**own[-1])
            errors = (f"{one['errors']:.0f}" for one in own)
            rows.append([settings, training, *errors, gain])
    cells = [f"{f'{s} s' if s else 'All'}, {n}" for s in LENGTHS for n in SIZES]
    print_table(["Settings", "Training", *cells, "Fewer than EM at all, 128"], rows)


def plot(comparison):
    figure, axes = plt.subplots(
        2, 3, figsize=(10, 6), sharex=True, sharey="row", layout="constrained"
    )
    for column, settings in enumerate(SETTINGS):
        own = slice(3 * column, 3 * column + 3)
        part = replace(comparison, systems=list(KINDS), wrong=comparison.wrong[own])
        ComparisonDisplay.from_comparison(part, ax=axes[:, column])
        for ax in axes[:, column]:
            ax.set_title(f"{ax.get_title()}: {settings}")
    figure.savefig(IMAGES / "paper_figure7.png", dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    comparison = compare_mixtures(
        CORPUS / "books" / "enroll",
        CORPUS / "books" / "test",
        mixtures={
            f"{training}, {settings}": make(kind)
            for settings, make in SETTINGS.items()
            for training, kind in KINDS.items()
        },
        n_components=SIZES,
        enroll_seconds=LENGTHS,
        n_seeds=1,
    )
    print_errors(comparison)
    plot(comparison)
