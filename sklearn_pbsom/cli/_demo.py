"""A first run that needs no recordings: `demo`."""

import shlex
import wave
from pathlib import Path
from typing import Annotated, Any

import typer

from .._text import escaped
from ._evaluate import print_figures
from ._models import new_models
from ._options import System
from ._output import say, show

_N_SPEAKERS, _N_DAYS, _COMPONENTS = 12, 3, 16


def _write(recordings: Any, folder: Path) -> None:
    for number, ((samples, rate), _, group) in enumerate(zip(*recordings, strict=True)):
        (folder / group).mkdir(parents=True, exist_ok=True)
        with wave.open(str(folder / group / f"{number + 1:02}.wav"), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes((samples * (2**15 - 1)).astype("i2").tobytes())


def demo(
    write: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Also write the voices to a new folder, as WAV."
        ),
    ] = None,
) -> None:
    """Compare the systems on synthetic voices."""
    from ..datasets import make_speakers
    from ..evaluation import Recordings, evaluate_systems

    if write and write.exists() and any(write.iterdir()):
        raise ValueError(f"{str(write)!r} is not empty. Give the name of a new folder.")
    say(
        f"Enrolling {_N_SPEAKERS} synthetic voices from two days each, and identifying "
        "them on a third. The first run after an install takes longer: it compiles."
    )
    voices = Recordings.read(
        make_speakers(_N_SPEAKERS, n_recordings=_N_DAYS, n_clips=3, random_state=0)
    )
    last_day = dict(zip(voices.names, voices.groups, strict=True)).values()
    enrolled, tested = (
        voices.only(
            [i for i, day in enumerate(voices.groups) if (day in last_day) == last]
        )
        for last in (False, True)
    )
    models = new_models(list(System), _COMPONENTS, 0)
    print_figures(evaluate_systems(models, enrolled, tested).records())
    say(
        f"em, daem and soem fit {_COMPONENTS} Gaussians to each speaker. The voices "
        "are synthetic, so these figures say nothing about real speech."
    )
    if write:
        _write(enrolled, write / "enroll")
        _write(tested, write / "test")
        folder = escaped(shlex.quote(str(write)))
        show(f"\nNow try:\n  pbsom enroll voices.pbsom {folder}/enroll")
        show(f"  pbsom identify voices.pbsom {folder}/test")
    else:
        show("\nWith your own recordings, as voices/<speaker>/<file>:")
        show(
            "  pbsom enroll voices.pbsom voices\n  pbsom identify voices.pbsom call.m4a"
        )
