"""Models from options and from files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

from ._options import DEFAULT_COMPONENTS, System
from ._output import tell

if TYPE_CHECKING:
    from ..speaker import SpeakerSystem


def new_models(
    systems: Sequence[System],
    components: int | None,
    seed: int,
    encoder: str | None = None,
    no_fuse: bool = False,
) -> dict[str, Any]:
    """Return unfitted systems by name. Refuse an option that none of them would use."""
    from ..speaker import make_system

    if components and set(systems) == {System.RECOGNIZER}:
        raise ValueError(
            "The recognizer takes no --components. Add --system em, daem or soem."
        )
    if (encoder or no_fuse) and System.RECOGNIZER not in systems:
        raise ValueError("Only the recognizer takes --encoder and --no-fuse.")
    if no_fuse and encoder in (None, "classical"):
        raise ValueError("--no-fuse needs a network. Add --encoder.")
    return {
        system.value: make_system(
            system.value,
            encoder=encoder or "classical",
            fuse=not no_fuse,
            n_components=components or DEFAULT_COMPONENTS,
            random_state=seed,
        )
        for system in systems
    }


def editing(
    path: str, *, create: bool = False, keep_notes: bool = True
) -> AbstractContextManager[Any]:
    """Lock a model file for a change."""
    from ..persistence import ModelFile

    waiting = partial(tell, f"Waiting for another program that is changing {path}.")
    return ModelFile.edit(path, create=create, keep_notes=keep_notes, on_wait=waiting)


def recognizer_of(system: "SpeakerSystem", ability: str) -> Any:
    """Return the recognizer, or say that only it has this ability."""
    if system.name != System.RECOGNIZER:
        raise ValueError(
            f"The model's system is {system.name}, and only the recognizer {ability}. "
            "Enroll into a new model file, without --system."
        )
    return system.classifier


def system_of(model: Any, encoder: str | None = None, **work: Any) -> "SpeakerSystem":
    """Return the view of a model that takes audio, with its network at `encoder`."""
    from ..speaker import SpeakerSystem

    system = SpeakerSystem(model, **work)
    system.check_takes_audio()
    if encoder:
        recognizer = recognizer_of(system, "takes --encoder")
        if hasattr(recognizer, "classes_"):
            recognizer.use_encoder(encoder)
        else:
            recognizer.set_params(encoder=encoder)
    return system


def require_somebody(system: "SpeakerSystem", path: str) -> None:
    """Refuse a model without speakers."""
    if not system.speakers:
        raise ValueError(f"Nobody is enrolled in {path!r}. Run 'pbsom enroll' first.")


def open_model(
    path: str, encoder: str | None = None, false_accept_rate: float | None = None
) -> "SpeakerSystem":
    """Load a model to listen with."""
    from ..persistence import load

    system = system_of(load(path), encoder)
    require_somebody(system, path)
    if false_accept_rate is not None:
        system.classifier.set_params(false_accept_rate=false_accept_rate)
    return system


def set_strangers(system: "SpeakerSystem", closed_set: bool) -> Any:
    """Give a recognizer a label for strangers that nobody has, or None; return it."""
    last = max(system.speakers)
    label = None if closed_set else last + ("?" if isinstance(last, str) else 1)
    system.classifier.set_params(unknown_label=label)
    return label
