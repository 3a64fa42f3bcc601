"""Labelled recordings from several sources, and the copies among them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..audio import Audio, Clip, SilentAudioError, describe_audio, map_recordings
from ..audio._each import ErrorHandler
from ..datasets import load_speakers
from ..features import passages
from ..speaker._record import entries_for


def _require_speech(audio: Audio) -> None:
    if not sum(1 for _ in passages(audio, name=describe_audio(audio))):
        raise SilentAudioError(
            f"There is no speech in {describe_audio(audio)}. Check the recording, or "
            "leave it out."
        )


class Recordings(NamedTuple):
    """Clips, with the speaker and the recording of each.

    Attributes
    ----------
    clips : list of audio
    names : list of labels
    groups : list of labels
        Equal for clips that were recorded together.
    """

    clips: list[Any]
    names: list[Any]
    groups: list[Any]

    @classmethod
    def read(cls, *sources: Any) -> Self:
        """Join folders, manifests, other `Recordings` and the loaders' results."""
        joined = cls([], [], [])
        for source in sources:
            if isinstance(source, str | os.PathLike):
                if source == "":
                    raise ValueError("A path is empty. For this folder, give '.'.")
                source = load_speakers(source)
            if isinstance(source, Mapping):
                names = np.asarray(source["target"]).tolist()
                groups = np.asarray(source.get("groups", names)).tolist()
                source = source["data"], names, groups
            for column, more in zip(joined, source, strict=True):
                column.extend(more)
        return joined

    def only(self, indices: Iterable[int]) -> Self:
        """Return some of the clips."""
        indices = list(indices)
        return type(self)(*([column[i] for i in indices] for column in self))

    def without_copies(self) -> Self:
        """Drop a speaker's repeated clips, which a split could put on both sides."""
        first: dict[object, int] = {}
        for index, entry in enumerate(entries_for(self.clips)):
            content = entry.digest or index, entry.start, entry.end
            first.setdefault((content, self.names[index]), index)
        return self.only(first.values())

    def usable(
        self,
        on_error: ErrorHandler | None,
        *,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Self:
        """Drop the clips that cannot be read or hold no speech; tell `on_error`."""
        progress = "Reading" if verbose else None
        heard = map_recordings(
            _require_speech,
            self.clips,
            on_error=on_error,
            n_jobs=n_jobs,
            progress=progress,
        )
        return self.only(index for index, _ in heard)

    def files_are_groups(self) -> bool:
        """Tell whether no folder or column says which files were recorded together."""
        files = (clip.path if isinstance(clip, Clip) else clip for clip in self.clips)
        return all(
            isinstance(file, str | os.PathLike)
            and Path(file).name == Path(str(group)).name
            for file, group in zip(files, self.groups, strict=True)
        )
