import io
import json
import pickle
import struct
import tracemalloc
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal

from sklearn_pbsom import EMMixture, load, save
from sklearn_pbsom.persistence import FORMAT_VERSION, ModelFileError, _archive

ROWS = np.random.default_rng(0).normal(size=(50, 2))


@pytest.fixture
def path(tmp_path):
    save(EMMixture(2, random_state=0).fit(ROWS), tmp_path / "model.pbsom")
    return tmp_path / "model.pbsom"


def rezip(path, members=(), method=ZIP_STORED):
    with ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w", method) as archive:
        for name, data in (content | dict(members)).items():
            archive.writestr(name, data)


def amend(path, **entries):
    with ZipFile(path) as archive:
        document = json.loads(archive.read("model.json"))
    rezip(path, {"model.json": json.dumps(document | entries)})


def refused_in_little_memory(path, words):
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match=words):
            load(path)
        return tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no model file.*nowhere"):
        load(tmp_path / "nowhere")
    with pytest.raises(ModelFileError, match="folder"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "empty"), (b"RIFF....WAVE", ""), (pickle.dumps(EMMixture()), "pickle")],
)
def test_foreign_files(path, content, words):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=rf"model\.pbsom' is not a .*{words}"):
        load(path)


@pytest.mark.parametrize("member", ["weights.npy", "model.json"])
def test_foreign_zips(path, member):
    with ZipFile(path, "w") as archive:
        archive.writestr(member, "{}")
    with pytest.raises(ModelFileError, match="is not a sklearn_pbsom model"):
        load(path)


def test_cut_at_any_length(path):
    whole = path.read_bytes()
    for length in range(4, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match="cut short"):
            load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, expected = path.read_bytes(), load(path).score_samples(ROWS)
    rng, n_refused = np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=400):
        changed = bytearray(whole)
        changed[place] ^= rng.integers(1, 256)
        path.write_bytes(changed)
        try:
            assert_array_equal(load(path).score_samples(ROWS), expected)
        except ModelFileError:
            n_refused += 1
    assert n_refused > 300


def test_newer_format(path):
    amend(path, format_version=FORMAT_VERSION + 1, written_by="9.0", objects=None)
    with pytest.raises(ModelFileError, match=r"newer sklearn_pbsom 9\.0.*Upgrade"):
        load(path)


def test_zipping_again_is_harmless(path):
    means = load(path).means_
    rezip(path, method=ZIP_DEFLATED)
    assert_array_equal(load(path).means_, means)
    rezip(path, method=ZIP_BZIP2)
    with pytest.raises(ModelFileError, match="another method"):
        load(path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_DOCUMENT_BYTES"])
def test_limits_hold_for_reading_and_writing(path, monkeypatch, limit):
    model, before = load(path), path.read_bytes()
    monkeypatch.setattr(_archive, limit, 100)
    with pytest.raises(ModelFileError, match="too large"):
        load(path)
    with pytest.raises(ModelFileError, match="too large"):
        save(model, path)
    assert path.read_bytes() == before


def test_a_zip_bomb_is_not_inflated_whatever_size_it_declares(path):
    rezip(path, {"model.json": b" " * 2**25}, ZIP_DEFLATED)
    assert refused_in_little_memory(path, "would inflate")
    sizes = (struct.pack("<I", size) for size in (2**25, 100))
    path.write_bytes(path.read_bytes().replace(*sizes))
    assert refused_in_little_memory(path, "damaged")


@pytest.mark.parametrize(
    ("dtype", "words"), [("<f8", "as long as"), ("|O", "not plain"), ("<U0", "not pl")]
)
def test_lying_array_headers(path, dtype, words):
    member = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": (10**9,)}
    npy.write_array_header_1_0(member, header)
    rezip(path, {"arrays/0.npy": member.getvalue()})
    assert refused_in_little_memory(path, words)


@pytest.mark.parametrize(
    ("name", "params", "state", "words"),
    [
        ("pathlib.Path", {}, {}, "not allowed"),
        ("Pipeline", {"steps": [], "memory": "."}, {}, "pickles"),
        ("EMMixture", {}, {"predict": 1}, "replaces EMMixture.predict"),
        ("EMMixture", {}, {"__class__": 1}, "replaces"),
        ("EMMixture", {"tol": {"object": 0}}, {}, "damaged"),
        ("EMMixture", {"tol": {"scalar": ["V999999999", 999999999]}}, {}, "no scalar"),
        ("EMMixture", {"tol": {"object_array": [[10**9], []]}}, {}, "damaged"),
        ("Real", {"low": 0, "high": 1}, {}, "no estimator"),
    ],
)
def test_only_plain_instances_of_listed_classes(path, name, params, state, words):
    record = {"class": name, "params": params, "state": state}
    amend(path, objects=[record], model={"object": 0})
    with pytest.raises(ModelFileError, match=words):
        load(path)


def test_deep_nesting(path):
    rezip(path, {"model.json": "[" * 10**5})
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)
