import stat
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_pbsom import VoiceEncoder
from sklearn_pbsom.evaluation import compare_recordings
from sklearn_pbsom.metrics import equal_error_rate, min_detection_cost


def test_compare(pbsom):
    strict = "--false-accept-rate 1e-6"  # Synthetic voices are much alike.
    for other, same in (("voices/ada/day0/1.wav", True), ("bob.wav", False)):
        done = pbsom(f"compare ada.wav {other} --json {strict}")
        match = compare_recordings(other, "ada.wav", false_accept_rate=1e-6)
        assert done.records == [{"first": "ada.wav", "second": other} | match._asdict()]
        assert (done.code, match.same) == (0, same)
    assert pbsom(f"compare ada.wav bob.wav {strict}").out.startswith("Different people")


def test_embed_writes_the_vectors_of_the_encoder(pbsom):
    Path("bob.wav").rename("b b.wav")
    files = ["ada.wav", "b b.wav"]
    expected = VoiceEncoder().transform(files)
    assert pbsom("embed -o v.npz broken.wav", *files).code == 3
    with np.load("v.npz") as saved:
        assert saved["files"].tolist() == files
        assert_array_equal(saved["vectors"], expected)
    assert stat.S_IMODE(Path("v.npz").stat().st_mode) == 0o600
    text = pbsom("embed", *files).out
    rows = np.array([line.split() for line in text.splitlines()])
    assert rows[:, [0, 1, -1]].tolist() == [
        [k, "[", "]"] for k in ("ada.wav", "b%20b.wav")
    ]
    assert_array_equal(rows[:, 2:-1].astype(np.float32), expected)
    assert pbsom("embed -o v.txt", *files).code == 0
    assert Path("v.txt").read_text() == text


def test_embed_replaces_only_vectors_and_only_by_force(pbsom):
    np.savez("mine.npz", x=[1])
    Path("mine.txt").write_text("my notes")
    for name in ("mine.npz", "mine.txt"):
        before = Path(name).read_bytes()
        assert pbsom(f"embed ada.wav -o {name} --force").code == 2
        assert Path(name).read_bytes() == before
        line = f"embed ada.wav -o new{Path(name).suffix}"
        assert [pbsom(line + end).code for end in ("", "", " --force")] == [0, 2, 0]


def test_score_prints_cosines_and_their_figures(pbsom):
    files = sorted(p.relative_to("voices") for p in Path("voices").rglob("0.wav"))
    vectors = VoiceEncoder().transform([Path("voices", file) for file in files])
    pairs = list(combinations(range(6), 2))
    truth = [i // 2 == j // 2 for i, j in pairs]
    truth[1] = True  # A wrong label, so that the figures are not 0.
    cosines = [vectors[i] @ vectors[j] for i, j in pairs]
    lines = [
        f"{t:d} {files[i]} {files[j]}" for t, (i, j) in zip(truth, pairs, strict=True)
    ]
    Path("list.txt").write_text("\n".join(lines))

    records = pbsom("score list.txt --audio voices --json").records
    assert [one["target"] for one in records] == truth
    assert_allclose([one["score"] for one in records], cosines, atol=1e-4)
    eer, cost = (
        equal_error_rate(truth, cosines),
        min_detection_cost(truth, cosines, p_target=0.3),
    )
    line = "score list.txt --audio voices --p-target 0.3"
    (figures,) = pbsom(f"{line} --summary --json").records
    assert (figures["eer"], figures["min_dcf"]) == pytest.approx((eer, cost))
    assert eer > 0

    Path("voices", files[-1]).write_text("damaged")
    done = pbsom(line)
    *scored, summary = done.out.splitlines()
    assert (done.code, len(scored), done.err.count("Error")) == (3, 10, 1)
    assert scored[0] == f"{files[0]} {files[1]} {records[0]['score']:.6f}"
    assert summary.startswith("# 10 trials, without 5 of unusable recordings: EER")
