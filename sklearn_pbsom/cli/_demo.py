"""A first run that needs no recordings: `demo`."""

import shlex
import wave
from pathlib import Path
from typing import Annotated

import typer

from ._batch import Batch
from ._options import System
from ._output import escaped, say
from ._sources import Recordings
from ._speakers import Speakers, new_model
from ._trials import print_figures, run_trials

_N_SPEAKERS, _N_DAYS, _COMPONENTS = 12, 3, 16


def _write(recordings: Recordings, folder: Path) -> None:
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

    if write and write.exists() and any(write.iterdir()):
        raise ValueError(f"{str(write)!r} is not empty. Give the name of a new folder.")
    say(
        f"Enrolling {_N_SPEAKERS} synthetic voices from two days each, and identifying "
        "them on a third. The first run after an install takes longer: it compiles."
    )
    voices = Recordings.of(
        make_speakers(_N_SPEAKERS, n_recordings=_N_DAYS, n_clips=3, random_state=0)
    )
    last_day = dict(zip(voices.names, voices.groups, strict=True)).values()
    enrolled, tested = (
        voices.only(
            [i for i, day in enumerate(voices.groups) if (day in last_day) == last]
        )
        for last in (False, True)
    )
    batch = Batch(1)
    batch.shows_progress = False
    print(flush=True)
    models = (Speakers(new_model(system, _COMPONENTS)) for system in System)
    splits = [(enrolled, tested)]
    print_figures([run_trials(model, splits, batch).figures() for model in models])
    print()
    say(
        f"em, daem and soem fit {_COMPONENTS} Gaussians to each speaker. The voices "
        "are synthetic, so these figures say nothing about real speech."
    )
    if write:
        _write(enrolled, write / "enroll")
        _write(tested, write / "test")
        folder = escaped(shlex.quote(str(write)))
        print(f"\nNow try:\n  pbsom enroll voices.pbsom {folder}/enroll")
        print(f"  pbsom identify voices.pbsom {folder}/test")
    else:
        print("\nWith your own recordings, as voices/<speaker>/<file>:")
        print(
            "  pbsom enroll voices.pbsom voices\n  pbsom identify voices.pbsom call.m4a"
        )
