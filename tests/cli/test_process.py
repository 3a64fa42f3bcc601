import json
import os
import shlex
import sys
from pathlib import Path
from subprocess import PIPE, Popen, run
from threading import Timer

import pytest

from sklearn_pbsom import __version__, load
from sklearn_pbsom.cli._app import COMMANDS

PBSOM = [sys.executable, "-m", "sklearn_pbsom"]


@pytest.mark.parametrize("line", [["--help"], ["identify", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", *PBSOM[1:], *line]
    done = run(command, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "sklearn", "rich", "filelock"}


def test_identify_imports_no_more_than_it_needs(pbsom):
    line = [sys.executable, "-X", "importtime", *PBSOM[1:], "identify"]
    done = run(
        [*line, "m.pbsom", "ada.wav"], capture_output=True, text=True, check=True
    )
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    ours = {
        name.split(".")[1] for name in imported if name.startswith("sklearn_pbsom.")
    }
    assert "speaker" in ours
    assert not ours & {"evaluation", "search", "plot", "transcripts"}
    slow = "scipy.signal.", "matplotlib", "onnxruntime", "filelock", "pandas.core"
    assert not [name for name in imported if name.startswith(slow)]


def test_every_command_has_help(pbsom):
    assert __version__ in pbsom("--version").out
    for command in COMMANDS:
        assert command.__doc__.splitlines()[0] in pbsom(f"{command.__name__} -h").out


def test_two_enrollments_at_once_lose_neither(pbsom):
    lines = (["enroll", "x.pbsom", "--name", n, f"{n}.wav"] for n in ("ada", "bob"))
    running = [Popen([*PBSOM, *line]) for line in lines]
    assert [process.wait() for process in running] == [0, 0]
    assert load("x.pbsom").classes_.tolist() == ["ada", "bob"]


@pytest.mark.skipif(os.name != "posix", reason="broken pipes")
def test_a_reader_that_leaves_causes_no_noise(pbsom):
    line = [*PBSOM, "identify", "m.pbsom", "voices", "--json"]
    with Popen(line, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_traceback_on_request(pbsom, monkeypatch):
    monkeypatch.setenv("PBSOM_TRACEBACK", "1")
    with pytest.raises(FileNotFoundError):
        pbsom("info gone.pbsom")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("verify m.pbsom ada ada.wav >&-", 2),
        ("identify m.pbsom ada.wav >/dev/full", 2),
        ("--help >/dev/full", 2),
        ("rename m.pbsom ada eve >/dev/full", 0),
    ],
)
def test_a_result_that_cannot_be_printed(pbsom, line, code):
    done = run(f"{shlex.join(PBSOM)} {line}", shell=True, stderr=PIPE, text=True)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "cannot be printed" in message) == (code, True)
    assert ("eve" in load("m.pbsom").classes_) == (code == 0)


def test_listen_prints_a_change_while_the_pipe_is_open(pbsom):
    sound = Path("talk.wav").read_bytes()
    with Popen([*PBSOM, "listen", "m.pbsom", "-"], stdin=PIPE, stdout=PIPE) as process:
        guard = Timer(120, process.kill)
        guard.start()
        process.stdin.write(sound[: 44 + 2 * 2 * 16000])  # The header and 2 s.
        process.stdin.flush()
        first = process.stdout.readline()
        rest = process.communicate(sound[44 + 2 * 2 * 16000 :])[0]
        guard.cancel()
    changes = [json.loads(line) for line in (first, *rest.splitlines())]
    named = [one for one in changes if one["speaker"]]
    assert [one["speaker"] for one in named] == ["ada", "bob"]
    assert 4 < named[1]["time"] <= 6
    assert process.returncode == 0
