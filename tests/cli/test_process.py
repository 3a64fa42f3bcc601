import os
import sys
from subprocess import PIPE, Popen, run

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
