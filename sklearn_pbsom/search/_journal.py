"""The record of a search's fits, from which another search goes on.

It is JSON, a line each: a header, then one fit a line. A checkpoint is that text in a
file, and a fitted search keeps it for `warm_start`.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._files import check_replaceable, replacing, starts_with
from ._dimensions import identity_of
from ._fingerprint import fingerprint
from ._fits import Fit
from ._space import Candidate, Space

_FORMAT = "sklearn_pbsom search checkpoint"
_VERSION = 1
_KIND = "a search checkpoint"
_SIGNATURE = f'{{"format": "{_FORMAT}"'
_is_checkpoint = starts_with(_SIGNATURE.encode(), _SIGNATURE.encode("utf-8-sig"))


@dataclass
class Past:
    """What an earlier search recorded, and where, for messages."""

    source: str
    remedy: str
    seeds: list[int]  # Of the search, and of a splitter that has none.
    fingerprints: dict[str, str | None]
    records: list[tuple[dict[str, Any], int, Fit]] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str, source: str, remedy: str) -> "Past":
        """Read a journal. A last line that a kill cut short is left out."""
        try:
            header, *lines = map(json.loads, filter(None, text.split("\n")[:-1]))
            version = header["version"]
            if version == _VERSION:
                search_seed, split_seed = map(int, header["seeds"])
                records = [
                    (dict(line["candidate"]), int(line["fold"]), Fit.of(line["fit"]))
                    for line in lines
                ]
                seeds, prints = [search_seed, split_seed], dict(header["fingerprints"])
                return cls(source, remedy, seeds, prints, records)
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
            raise ValueError(f"{source} is damaged. {remedy}") from None
        raise ValueError(
            f"{source} has format {version!r}, which needs a newer release."
        )

    @classmethod
    def read(cls, path: Path) -> "Past | None":
        """Read a checkpoint, if there is one; refuse a file of another kind."""
        check_replaceable(path, _KIND, _is_checkpoint)
        text = path.read_text("utf-8-sig", "replace") if path.exists() else ""
        remedy = "Give another path, or delete the file to start afresh."
        source = f"The checkpoint {str(path)!r}"
        return cls.parse(text, source, remedy) if text else None

    def check(self, fingerprints: dict[str, str | None]) -> None:
        """Refuse scores that were not measured as this search would measure them."""
        for part, present in fingerprints.items():
            if present is None or present != self.fingerprints.get(part):
                doubt = "" if present else ", or cannot be pickled to be compared"
                raise ValueError(
                    f"{self.source} is of another search: the {part} changed{doubt}. "
                    f"{self.remedy}"
                )


class Journal:
    """Every fit so far, by candidate and fold, with the text that restores them."""

    def __init__(
        self, space: Space, seeds: list[int], fingerprints: dict[str, str | None]
    ) -> None:
        self._space = space
        self._fingerprints = fingerprints
        header = {"format": _FORMAT, "version": _VERSION, "seeds": seeds}
        self._lines = [json.dumps(header | {"fingerprints": fingerprints}) + "\n"]
        self._fits: dict[object, dict[int, Fit]] = {}
        self._file: IO[bytes] | None = None
        self.candidates: list[Candidate] = []  # In the order of their first fits.
        self.clock = 0.0  # Seconds of searching at the last fit.

        # A choice that JSON cannot hold, such as an estimator, goes by its digest.
        self._labels: dict[object, str] = {}
        self._choices: dict[str, Any] = {}
        n_alike: Counter[str | None] = Counter()
        for choice in space.listed():
            if not _is_plain(choice) and identity_of(choice) not in self._labels:
                digest = fingerprint(choice)
                label = f"{digest}.{n_alike[digest]}"
                n_alike[digest] += 1
                self._labels[identity_of(choice)] = label
                if digest:
                    self._choices[label] = choice

    @property
    def text(self) -> str:
        """The whole journal."""
        return "".join(self._lines)

    def fits_of(self, candidate: Candidate) -> dict[int, Fit]:
        """Return a candidate's fits by fold; `add` fills the same dict."""
        return self._fits.setdefault(identity_of(candidate), {})

    def add(self, candidate: Candidate, fold: int, fit: Fit) -> None:
        """Record a fit, in the checkpoint too."""
        fits = self.fits_of(candidate)
        if fold in fits:
            return
        if not fits:
            self.candidates.append(candidate)
        fits[fold], self.clock = fit, max(self.clock, fit.clock)
        plain = {name: self._to_plain(value) for name, value in candidate.items()}
        record = {"candidate": plain, "fold": fold, "fit": asdict(fit)}
        self._lines.append(json.dumps(record) + "\n")
        if self._file:
            self._file.write(self._lines[-1].encode())
            self._file.flush()

    def restore(self, past: Past) -> None:
        """Take over the fits of those earlier candidates that lie in the space."""
        for plain, fold, fit in past.records:
            with suppress(KeyError, TypeError, ValueError):
                given = {name: self._from_plain(value) for name, value in plain.items()}
                self.add(self._space.locate(given)[1], fold, fit)

    @contextmanager
    def kept_in(self, path: Path) -> Iterator[None]:
        """Put the journal in a file, whole or not at all, then append to that."""
        for part, digest in self._fingerprints.items():
            if digest is None:
                raise ValueError(
                    f"A checkpoint has to recognize the {part} of its search, which "
                    "cannot be pickled. Leave checkpoint out."
                )
        with replacing(path, _KIND, _is_checkpoint) as draft:
            # Read under the lock, since another search may have begun it just now.
            if past := Past.read(path):
                past.check(self._fingerprints)
            draft.write(self.text.encode())
        with path.open("ab") as self._file:
            try:
                yield
            finally:
                os.fsync(self._file.fileno())
                self._file = None

    def _to_plain(self, value: Any) -> Any:
        if _is_plain(value):
            return value.item() if isinstance(value, np.generic) else value
        if label := self._labels.get(identity_of(value)):
            return {"choice": label}
        return np.asarray(value, dtype=np.float64).tolist()

    def _from_plain(self, value: Any) -> Any:
        if isinstance(value, dict):
            return self._choices[value["choice"]]
        return tuple(value) if isinstance(value, list) else value


def _is_plain(value: Any) -> bool:
    value = value.item() if isinstance(value, np.generic) else value
    return value is None or type(value) in (bool, int, float, str)
