"""Labelled recordings from arguments, and which of them a model has heard."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from ._output import counted, listed, tell


class Recordings(NamedTuple):
    """Clips, with the speaker and the recording of each."""

    clips: list[Any]
    names: list[str]
    groups: list[str]

    @classmethod
    def of(cls, *bunches: Any) -> Self:
        """Join what the functions of `datasets` return."""
        return cls(
            [clip for one in bunches for clip in one.data],
            [name for one in bunches for name in one.target.tolist()],
            [group for one in bunches for group in one.groups.tolist()],
        )

    @classmethod
    def read(cls, *sources: str) -> Self:
        """List the recordings of folders and manifests."""
        from ..datasets import load_speakers

        for source in sources:
            if not source:
                raise ValueError("A path is empty. For this folder, give '.'.")
        return cls.of(*map(load_speakers, sources))

    def files_are_groups(self) -> bool:
        """Tell whether no folder or column says which files were recorded together."""
        return all(
            Path(stretch_of(clip)[0]).name == Path(group).name
            for clip, group in zip(self.clips, self.groups, strict=True)
        )

    def without_copies(self) -> Self:
        """Drop a speaker's repeated clips, which a split could put on both sides."""
        first: dict[tuple[object, str], int] = {}
        for index, one in enumerate(fingerprints(self.clips)):
            first.setdefault((one or index, self.names[index]), index)
        if n_copies := len(self.clips) - len(first):
            tell(f"Left out {counted(n_copies, 'duplicate clip')}.")
        return self.only(list(first.values()))

    def only(self, indices: Sequence[int]) -> Self:
        """Return some of the clips."""
        return type(self)(*([column[i] for i in indices] for column in self))


def stretch_of(clip: Any) -> tuple[str, float, float | None]:
    """Return the path, the start and the end of a path or a `Clip`."""
    return (
        (clip, 0.0, None)
        if isinstance(clip, str)
        else (clip.path, clip.start, clip.end)
    )


def _digest(path: str) -> str | None:
    with suppress(OSError, ValueError):  # Decoding it will tell why.
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None


def fingerprints(clips: Sequence[Any]) -> list[str | None]:
    """Return "digest start end" of each clip, whatever its path; None if unreadable."""
    digest = cache(_digest)
    return [
        digest(path) and f"{digest(path)} {start:.3f} {end or 0:.3f}"
        for path, start, end in map(stretch_of, clips)
    ]


def files_of(prints: Iterable[str | None]) -> list[str]:
    """Return the digest of the file in each fingerprint."""
    return [one.split()[0] for one in prints if one]


def editing(model: str, *, create: bool = False) -> AbstractContextManager[Any]:
    """Lock a model file for a change. The caller keeps its `Ledger` up to date."""
    from ..persistence import ModelFile

    waiting = partial(tell, f"Waiting for another program that is changing {model}.")
    return ModelFile.edit(model, create=create, keep_notes=True, on_wait=waiting)


class Ledger:
    """The fingerprints of each speaker's clips, kept in the notes of a model file.

    Speech that was enrolled twice would count twice.
    """

    def __init__(self, notes: dict[str, Any]) -> None:
        self._by_speaker: dict[Any, list[str]] = notes.setdefault("enrolled_clips", {})

    def heard(self) -> set[str]:
        """Return the fingerprints of all enrolled clips."""
        return {one for own in self._by_speaker.values() for one in own}

    def unheard(self, prints: Sequence[str | None], labels: Sequence[Any]) -> list[int]:
        """Return the indices of the clips that are new to their speakers."""
        owners: dict[str | None, set[Any]] = {}
        for label, own in self._by_speaker.items():
            for heard in own:
                owners.setdefault(heard, set()).add(label)
        new, sharing = [], set()
        for index, (one, label) in enumerate(zip(prints, labels, strict=True)):
            others = owners.setdefault(one, set()) if one else set()
            if label not in others:
                new.append(index)
                others.add(label)
                sharing |= others if len(others) > 1 else set()
        if sharing:
            tell(
                "Warning: The same audio is given for several speakers: "
                f"{listed(sorted(sharing))}. Check their names."
            )
        if n_heard := len(prints) - len(new):
            tell(f"Left out {counted(n_heard, 'clip')} enrolled already.")
        return new

    def add(self, prints: Sequence[str | None], labels: Sequence[Any]) -> None:
        """Note that these clips are enrolled."""
        for one, label in zip(prints, labels, strict=True):
            if one:
                self._by_speaker.setdefault(label, []).append(one)

    def forget(self, label: Any) -> None:
        """Drop a speaker's entries."""
        self._by_speaker.pop(label, None)
