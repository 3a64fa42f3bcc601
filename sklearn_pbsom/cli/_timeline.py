"""Turns as a table, and in the formats that other programs read."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ._output import Format, csv_cell, escaped, print_records, print_table

if TYPE_CHECKING:
    from ..speaker import Turn


def _unlike(word: str, taken: Collection[str]) -> str:
    while word in taken:
        word += "_"
    return word


def _clock(seconds: float) -> str:
    """Return such as 1:02:03.45."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def _rttm_word(text: str) -> str:
    """Return one field that readers neither split, unquote nor take for missing."""
    word = re.sub(r'[\s";]', "_", escaped(re.sub(r"\s", "_", text)))
    missing = re.fullmatch(r"(?i)|<na>|#?n/?a|-?nan|null|none|-?1\.#.*", word)
    return f"{word}_" if missing else str(csv_cell(word))


class Timeline(NamedTuple):
    """The turns of a recording, in which a stranger's speaker is None.

    `stranger` is what to call one: a word that is no enrolled speaker's name.
    """

    recording: str
    turns: Sequence["Turn"]
    stranger: str

    @classmethod
    def of(
        cls, recording: str, turns: Iterable["Turn"], enrolled: Collection[Any]
    ) -> "Timeline":
        """Take the turns of speakers who are not `enrolled` for strangers'."""
        known = set(enrolled)
        turns = [t if t.speaker in known else t._replace(speaker=None) for t in turns]
        return cls(recording, turns, _unlike("unknown", set(map(str, known))))

    def named(self) -> list["Turn"]:
        """Return the turns with text for every speaker."""
        return [
            turn._replace(
                speaker=self.stranger if turn.speaker is None else str(turn.speaker)
            )
            for turn in self.turns
        ]

    def print_turns(self) -> None:
        """Print a table of the turns."""
        print_table(
            {"Start": ">", "End": ">", "Score": ">", "Speaker": "<"},
            (
                (_clock(start), _clock(end), f"{score:.2f}", speaker)
                for start, end, speaker, score in self.named()
            ),
        )

    def print_talking_times(self) -> None:
        """Print a table of the speakers, the most talkative first."""
        lengths: dict[str, list[float]] = {}
        for start, end, speaker, _ in self.named():
            lengths.setdefault(speaker, []).append(end - start)
        total = sum(map(sum, lengths.values()))
        print_table(
            {"Talking time": ">", "Share": ">", "Turns": ">", "Speaker": "<"},
            (
                (_clock(sum(own)), f"{sum(own) / total:.0%}", len(own), speaker)
                for speaker, own in sorted(lengths.items(), key=lambda x: -sum(x[1]))
            ),
        )

    def _print_records(self, form: Format) -> None:
        fields = "start", "end", "speaker", "score"
        print_records(form, fields, (turn._asdict() for turn in self.turns))

    def print_csv(self) -> None:
        """Print CSV, in which a stranger's name is empty."""
        self._print_records(Format.CSV)

    def print_json_lines(self) -> None:
        """Print one object a line, in which a stranger's name is null."""
        self._print_records(Format.JSON)

    def print_json(self) -> None:
        """Print the same objects as one array."""
        print(json.dumps([turn._asdict() for turn in self.turns], indent=2))

    def print_rttm(self) -> None:
        """Print NIST's Rich Transcription Time Marked lines."""
        turns, recording = self.named(), _rttm_word(Path(self.recording).stem)
        words: dict[str, str] = {}
        # "a b" and "a_b" have to stay two people, and the second keeps its name.
        for name in sorted(
            {t.speaker for t in turns}, key=lambda n: (_rttm_word(n) != n, n)
        ):
            words[name] = _unlike(_rttm_word(name), words.values())
        for start, end, speaker, _ in turns:
            times = f"{start:.3f} {end - start:.3f}"
            print(f"SPEAKER {recording} 1 {times} <NA> <NA> {words[speaker]} <NA> <NA>")

    def print_labels(self) -> None:
        """Print a label track for Audacity."""
        for start, end, speaker, _ in self.named():
            print(f"{start:.6f}\t{end:.6f}\t{csv_cell(speaker)}")

    def write(self, path: Path) -> None:
        """Write a file in the format that its extension stands for."""
        if printer := PRINTERS.get(path.suffix.lower()):
            with path.open("w", encoding="utf-8") as file, redirect_stdout(file):
                printer(self)
        else:
            self._draw(path)

    def _draw(self, path: Path) -> None:
        from matplotlib.figure import Figure

        from ..plot import TimelineDisplay

        n_rows = len({turn.speaker for turn in self.turns})
        figure = Figure((10, 1.5 + 0.32 * n_rows), layout="constrained")
        TimelineDisplay.from_predictions(
            self.named(),
            unknown_label=self.stranger,
            name=Path(self.recording).name,
            ax=figure.add_subplot(),
        )
        figure.savefig(path, dpi=150)


PRINTERS: dict[str, Callable[[Timeline], None]] = {
    ".csv": Timeline.print_csv,
    ".json": Timeline.print_json,
    ".jsonl": Timeline.print_json_lines,
    ".rttm": Timeline.print_rttm,
    ".txt": Timeline.print_labels,
}
PICTURES = (".png", ".pdf", ".svg")
