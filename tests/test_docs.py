"""The manual's code runs as written, and its sources stay fit to publish."""

import json
import re
import shutil
import sys
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

import av
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.io import wavfile

import sklearn_pbsom
from sklearn_pbsom.datasets import make_speakers

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
NOTEBOOKS = sorted((DOCS / "examples").glob("*.ipynb"))
# A block fenced as "py" is highlighted alike, and is not run.
BLOCK = re.compile(r"^( *)```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
SPEAKERS, DAYS = ("ada", "bob", "cyd", "dev"), ("monday", "tuesday", "friday")
RATE = 16000


def python_blocks(page):
    """Yield the blocks, padded so that tracebacks point to lines of the page."""
    text = page.read_text(encoding="utf-8")
    for match in BLOCK.finditer(text):
        code = re.sub(f"^{match[1]}", "", match[2], flags=re.MULTILINE)
        yield "\n" * text.count("\n", 0, match.start(2)) + code


def run_page(page, monkeypatch):
    module = ModuleType("page")  # A module lets a page define dataclasses, and pickle.
    monkeypatch.setitem(sys.modules, "page", module)
    for code in python_blocks(page):
        exec(compile(code, page, "exec"), vars(module))
    return module


def write_audio(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".wav":
        wavfile.write(path, RATE, np.round(samples * 32767).astype(np.int16))
        return
    with av.open(path, "w") as container:
        stream = container.add_stream("aac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Write the synthetic recordings that the pages may name."""
    folder = tmp_path_factory.mktemp("recordings")
    voices = make_speakers(5, n_recordings=5, n_clips=4, random_state=0)
    # Indexed by speaker, day and clip. Two days and one speaker stay out of voices/.
    clips = np.reshape([samples for samples, _ in voices.data], (5, 5, 4, -1))
    for speaker, days in zip(SPEAKERS, clips, strict=False):
        for day, takes in zip(DAYS, days, strict=False):
            for number, samples in enumerate(takes[:2], 1):
                write_audio(folder / f"voices/{speaker}/{day}/{number}.wav", samples)
    ada, bob, stranger = clips[0], clips[1], clips[4]
    turns = ada[4, :2], bob[4, :2], ada[4, 2:], bob[4, 2:]
    write_audio(folder / "interview.m4a", np.ravel(turns))
    write_audio(folder / "call.m4a", ada[3, :2].ravel())
    write_audio(folder / "new1.wav", ada[3, 2])
    write_audio(folder / "new2.wav", ada[3, 3])
    write_audio(folder / "stranger.wav", stranger[0, :2].ravel())
    return folder


PAGES = [
    pytest.param(page, id=page.relative_to(ROOT).as_posix())
    for page in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
    if "_build" not in page.relative_to(ROOT).parts and any(python_blocks(page))
]


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_page_runs_as_written(page, recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recordings, tmp_path / "work"))
    pyplot.switch_backend("agg")
    try:
        run_page(page, monkeypatch)
    finally:
        pyplot.close("all")


def test_blocks_share_names_and_fail_at_their_line(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    text = "```python\nx = 1\n```\n```py\nx = 5\n```\n"
    text += "- item\n  ```python\n  x += 1\n  ```\n"
    page.write_text(text)
    assert run_page(page, monkeypatch).x == 2

    page.write_text(text + "```python\nx / 0\n```\n")
    with pytest.raises(ZeroDivisionError) as error:
        run_page(page, monkeypatch)
    assert error.traceback[-1].lineno + 1 == 12


def test_reference_lists_every_package():
    listed = (DOCS / "api.md").read_text(encoding="utf-8").split()
    modules = iter_modules(sklearn_pbsom.__path__, "sklearn_pbsom.")
    packages = {module.name for module in modules if module.ispkg}
    assert packages - set(listed) <= {"sklearn_pbsom.cli"}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebook_is_stored_without_outputs(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    assert notebook["metadata"]["kernelspec"]["name"] == "python3"
    for cell in notebook["cells"]:
        for key in "outputs", "execution_count", "metadata":
            assert not cell.get(key), f"Clear the {key} of cell {cell['id']}."
