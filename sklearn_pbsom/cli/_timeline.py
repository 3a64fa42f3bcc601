"""Where the turns of `segment` and `diarize` go: tables, data, pictures and audio."""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._text import escaped, listed
from ._batch import Batch
from ._output import (
    Format,
    clock,
    print_records,
    print_table,
    say,
    show,
    show_data,
    tell,
)

if TYPE_CHECKING:
    from ..diarization import Turn

_PICTURES = (".png", ".pdf", ".svg")
_FOR_MANY = (".csv", ".json", ".jsonl", ".rttm")
_NAME = "{name}"  # In a path, the name of each recording.
_TIME_FIELDS = "voice", "seconds", "share", "turns"


def _own(path: str, file: str) -> Path:
    return Path(path.replace(_NAME, Path(file).stem))


def _time_records(turns: list["Turn"]) -> list[dict[str, Any]]:
    from ..diarization import talking_times

    times, n_turns = talking_times(turns), Counter(turn.voice for turn in turns)
    total = sum(times.values())
    rows = ((who, own, own / total, n_turns[who]) for who, own in times.items())
    return [dict(zip(_TIME_FIELDS, row, strict=True)) for row in rows]


def _print_times(turns: list["Turn"]) -> None:
    print_table(
        {"Talking time": ">", "Share": ">", "Turns": ">", "Speaker": "<"},
        (
            (clock(one["seconds"]), f"{one['share']:.0%}", one["turns"], one["voice"])
            for one in _time_records(turns)
        ),
    )


def _draw(turns: list["Turn"], path: Path, file: str) -> None:
    from matplotlib.figure import Figure

    from ..plot import TimelineDisplay, save_figure

    height = 1.5 + 0.32 * len({turn.voice for turn in turns})
    figure = Figure((10, height), layout="constrained")
    TimelineDisplay.from_predictions(
        turns,
        unknown_label=next((t.speaker for t in turns if t.speaker != t.voice), None),
        name=Path(file).name,
        ax=figure.add_subplot(),
    )
    save_figure(figure, path)


@dataclass
class Timelines:
    """The output options of a command that finds turns.

    `formats` tells for each format of stdout whether it was asked for.
    """

    formats: dict[str, bool]
    only_times: bool
    outputs: list[str]
    transcript: str | None
    voices: Path | None
    force: bool
    format: str | None = field(default=None, init=False)
    several: bool = field(default=False, init=False)

    def _content(self, path: str) -> str:
        """Tell what a file gets, from its extension."""
        suffix = Path(path).suffix.lower()
        if suffix in (".srt", ".vtt") and not self.transcript:
            raise ValueError(f"{path!r} needs the text. Give --transcript FILE.")
        if self.transcript and suffix in (".srt", ".vtt", ".json", ".txt"):
            return "transcript"
        kinds = dict.fromkeys((*_FOR_MANY, ".txt"), "turns") | {".html": "report"}
        kinds |= dict.fromkeys(_PICTURES, "picture")
        if suffix not in kinds:
            raise ValueError(
                f"The extension of {path!r} names no format. Use one of "
                f"{', '.join(kinds)}, .srt or .vtt; .txt is for Audacity labels."
            )
        return kinds[suffix]

    def _holds_all(self, path: str) -> bool:
        shared = _NAME not in path and Path(path).suffix.lower() in _FOR_MANY
        return self.several and shared and self._content(path) == "turns"

    def check(self, files: list[str], several: bool, *inputs: str) -> None:
        """Refuse, before the long work, what cannot or should not be written."""
        from ..transcripts import read_transcript

        self.several = several
        self._choose_format()
        self._check_room_for(files)
        read = {Path(path).resolve() for path in (*files, *inputs)}
        for file in files if self.transcript else ():
            read_transcript(text := _own(self.transcript or "", file))
            read.add(text.resolve())
        for path in self.outputs:
            for target in {_own(path, file) for file in files}:
                self._check_target(target, self._content(path), read)

    def _choose_format(self) -> None:
        asked = [name for name, chosen in self.formats.items() if chosen]
        if len(asked) > 1:
            raise ValueError(
                "Give only one of --json, --csv, --rttm, --audacity and --text. For "
                "several formats, repeat --output."
            )
        self.format = next(iter(asked), None)
        if self.only_times and self.format not in (None, "jsonl", "csv"):
            raise ValueError("--talking-times prints a table, --json or --csv.")
        if self.format == "txt" and not self.transcript:
            raise ValueError("--text needs the text. Give --transcript FILE.")

    def _check_room_for(self, files: list[str]) -> None:
        """Refuse outputs in which the recordings would be mixed up."""
        from ..transcripts import format_turns

        suffixes = {Path(path).suffix.lower()[1:] for path in self.outputs}
        for kind in {self.format, *suffixes} & {"rttm", "audacity"}:
            format_turns(dict.fromkeys(files, ()), kind or "")
        paths = [path for path in self.outputs if not self._holds_all(path)]
        paths += filter(None, (self.transcript, _NAME if self.voices else None))
        for path in paths:
            if len({_own(path, file) for file in files}) < len(files):
                raise ValueError(
                    f"Each recording needs a file of its own for {path!r}. Put {_NAME} "
                    "in the path, and give recordings with different names."
                )

    def _check_target(self, path: Path, content: str, read: set[Path]) -> None:
        from ..transcripts import check_output

        if path.resolve() in read:
            raise ValueError(
                f"{str(path)!r} is the model or the recording, or its transcript. Give "
                "another name."
            )
        Batch.check_output(path, self.force)
        if content == "picture":
            from ..plot import check_figure_path

            check_figure_path(path)
        else:
            check_output(path, content)

    def deliver(
        self, results: Iterable[tuple[str, list["Turn"]]], batch: Batch
    ) -> None:
        """Write and print the turns of each recording as they come."""
        from ..transcripts import label_transcript, write_turns

        found: dict[str, Any] = {}
        written: list[Path] = []
        for file, turns in results:
            if not turns:
                tell(f"There is no speech in {file!r}.")
            text = self.transcript and label_transcript(
                _own(self.transcript, file), turns
            )
            written += self._write(file, batch.audio(file), turns, text)
            self._print(file, turns, text, is_first=not found)
            found[file] = turns
        for path in filter(self._holds_all, self.outputs if found else ()):
            write_turns(found, path)
            written.append(Path(path))
        if written:
            tell(f"Wrote {listed(written, 20)}.")

    def _write(
        self, file: str, audio: Any, turns: list["Turn"], text: Any
    ) -> list[Path]:
        from ..diarization import write_voices
        from ..transcripts import write_report, write_turns

        written: list[Any] = []
        if self.voices:
            prefix = f"{Path(file).stem} " * self.several
            options: Any = {"prefix": prefix, "overwrite": self.force}
            written += write_voices(audio, turns, self.voices, **options).values()
        for path in self.outputs:
            if self._holds_all(path):
                continue
            written.append(target := _own(path, file))
            match self._content(path):
                case "turns":
                    write_turns(turns, target, recording=file)
                case "transcript":
                    text.save(target)
                case "report":
                    write_report(turns, target, recording=file, transcript=text)
                case "picture":
                    _draw(turns, target, file)
        return written

    def _print(self, file: str, turns: list["Turn"], text: Any, is_first: bool) -> None:
        from ..transcripts import Cue, format_turns

        form = {"jsonl": Format.JSON, "csv": Format.CSV}.get(self.format or "")
        if self.several and self.format in (None, "txt"):
            show(end="" if is_first else "\n")
            say(f"{file}:")
        if form and (self.only_times or text is not None):
            fields = _TIME_FIELDS if self.only_times else Cue._fields
            rows = _time_records(turns) if self.only_times else map(Cue._asdict, text)
            records = ({"file": file} | row for row in rows)
            print_records(form, ("file",) * self.several + fields, records, is_first)
        elif self.format and self.format != "txt":
            given: Any = {file: turns} if self.several else turns
            data = format_turns(given, self.format, recording=file)
            has_header = form is Format.CSV
            show_data(data.partition("\n")[2] if has_header and not is_first else data)
        elif text is not None and not self.only_times:
            data = text.to_string(self.format)
            on_terminal = sys.stdout.isatty()
            show_data(
                "\n".join(map(escaped, data.split("\n"))) if on_terminal else data
            )
        elif turns:
            if not self.only_times:
                print_table(
                    {"Start": ">", "End": ">", "Score": ">", "Speaker": "<"},
                    (
                        (clock(t.start), clock(t.end), f"{t.score:.2f}", t.voice)
                        for t in turns
                    ),
                )
                show()
            _print_times(turns)
            return
        if turns and sys.stderr.isatty() and not self.only_times:
            with redirect_stdout(sys.stderr):
                _print_times(turns)
