"""What each part of SpeakerRecognizer adds: python -m benchmarks.recognizer_parts.

Each row leaves one part out, or swaps it. The wide band is trained again for every
row, so the whole takes some minutes.
"""

from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from sklearn_pbsom import (
    DAEMMixture,
    EMMixture,
    SOEMMixture,
    SpeakerRecognizer,
    Supervectors,
)
from sklearn_pbsom.speaker import (
    Background,
    _gallery,
    _passages,
    _takes,
    _training,
)

from ._common import print_table
from .recognizer import Trials, at_8_khz, split, two_seconds

WIDE = _takes.VIEWS[1]
N_ALIGNING = sum(WIDE.aligning_widths)
FITTING = {"variance_floor": 0.02, "tol": 5e-3}


def retrained(takes, views=WIDE, columns=slice(None), **settings):
    """Return the shipped background with another wide band."""
    model = Supervectors(
        EMMixture(256, **FITTING),
        n_aligning=sum(views.aligning_widths),
        n_channel_directions=100,
        n_voice_directions=24,
        random_state=0,
    ).set_params(**settings)
    takes = [take._replace(frames=[take.frames[1][:, columns]]) for take in takes]
    model.fit([take.frames[0] for take in takes], [take.voice for take in takes])
    shipped = Background.shipped()
    return replace(
        shipped,
        views=(shipped.views[0], views),
        spaces=(shipped.spaces[0], _training._centered(model.space_, takes, 0)),
    )


def books_row(name, background):
    model = SpeakerRecognizer(background=background).fit(*split("books/enroll"))
    tests, impostors = (Trials.run(model, f"books/{n}") for n in ("test", "impostor"))
    short = Trials.run(model, "books/test", two_seconds)
    return (
        name,
        tests.errors,
        short.errors,
        f"{tests.eer:.1%}",
        f"{tests.open_set_eer(impostors):.1%}",
    )


def model_rows():
    takes = _takes.make_takes(*split("background"), np.random.RandomState(0))
    takes = [take for take in takes if len(take.frames) > 1]
    natural = [take for take in takes if take.stretch == 100]
    variants = {
        "Everything": {},
        "Everything, another seed": {"random_state": 1},
        "No separate aligning features": {
            "views": replace(WIDE, aligning_widths=(0,)),
            "columns": slice(N_ALIGNING, None),
        },
        "No deltas in the description": {
            "views": replace(WIDE, describing_widths=WIDE.describing_widths[:1]),
            "columns": slice(N_ALIGNING + WIDE.describing_widths[0]),
        },
        "No tempering (`beta=1`)": {"beta": 1},
        "No compression (`exponent=1`)": {"exponent": 1},
        "No channel directions": {"n_channel_directions": 0},
        "No voice directions": {"n_voice_directions": 0},
        "No voices at other speeds": {"takes": natural},
        "64 components": {"background": EMMixture(64, **FITTING)},
        "Trained by DAEM": {"background": DAEMMixture(256, **FITTING)},
        "Trained by SOEM": {"background": SOEMMixture(256, **FITTING)},
    }
    for name, settings in variants.items():
        yield books_row(name, retrained(**{"takes": takes} | settings))


def scoring_rows():
    variants = {
        "Everything": [],
        "No raw spectra": [patch.object(_gallery, "SENTENCE_FRAMES", 0)],
        "No telephone band": [
            patch.object(_passages.Passage, "is_wide", lambda _: True)
        ],
    }
    for name, patches in variants.items():
        with ExitStack() as stack:
            for one in patches:
                stack.enter_context(one)
            model = SpeakerRecognizer().fit(*split("books/enroll"))
            books = [
                Trials.run(model, "books/test", c) for c in (two_seconds, at_8_khz)
            ]
            digits = Trials.run(model.fit(*split("digits/enroll")), "digits/test")
        yield name, *(trials.errors for trials in (*books, digits))


if __name__ == "__main__":
    print_table(
        ["", "Errors of 400", "At 2 s", "Verification EER", "Open-set EER"],
        model_rows(),
    )
    print_table(["", "Errors at 2 s", "At 8 kHz", "`digits` errors"], scoring_rows())
