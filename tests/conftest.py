import os
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest
from scipy.signal import resample_poly

from sklearn_pbsom.datasets import make_speakers

DEFAULT_CORPUS = Path(__file__).parents[2] / "shared" / "corpus"


def pytest_addoption(parser):
    parser.addoption(
        "--every", type=int, default=1, help="run only every Nth test of each file"
    )


def pytest_collection_modifyitems(config, items):
    seen, kept, dropped = Counter(), [], []
    for item in items:
        (dropped if seen[item.path] % config.getoption("every") else kept).append(item)
        seen[item.path] += 1
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_terminal_summary(terminalreporter):
    """Say how many tests were skipped, and why, also in a quiet run."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(
        report.longrepr[2].removeprefix("Skipped: ") for report in skipped
    )
    if reasons:
        terminalreporter.section(f"{len(skipped)} tests did not run", yellow=True)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:4} skipped: {reason}")


@pytest.fixture(scope="session")
def corpus():
    """Return the folder of real speech, or skip the test where it is absent."""
    folder = Path(os.environ.get("PBSOM_CORPUS", DEFAULT_CORPUS))
    if not (folder / "books").is_dir():
        pytest.skip(
            "they need real speech, which is not in the repository. Set PBSOM_CORPUS "
            "to its folder, which docs/benchmarks/index.md describes."
        )
    return folder


@pytest.fixture(scope="session")
def speech():
    """Four seconds of one voice at 16 kHz."""
    voices = make_speakers(1, n_recordings=1, n_clips=1, duration=4, random_state=0)
    samples = voices.data[0].samples
    samples.flags.writeable = False
    return samples


def _add_picture(container, codec, cover):
    stream = container.add_stream(codec, rate=5, width=32, height=32)
    stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    if cover:
        stream.disposition = av.stream.Disposition.attached_pic
    return stream


def _state_lame_delay(path):
    """Mend the header: up to 24 kHz, FFmpeg 9 writes 47 for LAME's delay of 576."""
    data = bytearray(path.read_bytes())
    at = data.index(b"Info") + 141
    data[at : at + 2] = (576 << 4 | data[at + 1] & 15).to_bytes(2)
    path.write_bytes(data)


@pytest.fixture
def encode(tmp_path):
    """Write 16 kHz samples, 1-D or (n_channels, n), to a file and return its path."""

    def write(samples, name="a.wav", codec="pcm_s16le", rate=16000, picture=None):
        path = tmp_path / name
        with av.open(str(path), "w") as container:
            video = picture and _add_picture(container, picture, name.endswith("mp3"))
            sound = None
            if samples is not None:
                samples = resample_poly(np.atleast_2d(samples), rate, 16000, axis=1)
                layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(samples)]
                sound = container.add_stream(codec, rate=rate, layout=layout)
                sound.codec_context.bit_rate = 96000
                if codec == "vorbis":
                    sound.codec_context.options = {"strict": "experimental"}
            if video:
                image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                container.mux(video.encode(image) + video.encode(None))
            if sound:
                packed = samples.T.reshape(1, -1).astype(np.float32)
                frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
                frame.sample_rate, frame.pts = rate, 0
                container.mux(sound.encode(frame) + sound.encode(None))
        if codec == "libmp3lame" and name.endswith("mp3"):
            _state_lame_delay(path)
        return path

    return write


@pytest.fixture(scope="session")
def campplus(corpus):
    """Return the path of CAM++, or skip the test where it is absent."""
    path = corpus.parent / "models" / "campplus.onnx"
    if not path.is_file():
        pytest.skip("no neural encoder: put models/campplus.onnx beside the corpus")
    return path


@pytest.fixture(scope="session")
def make_network(tmp_path_factory):
    """Write a small random encoder with sherpa-onnx's metadata, and return its path."""
    from onnx import TensorProto, helper, numpy_helper, save

    def write(seed=0, **metadata):
        weights = np.random.default_rng(seed).normal(size=(80, 192)).astype("f4")
        graph = helper.make_graph(
            [
                helper.make_node("MatMul", ["feats", "weights"], ["mixed"]),
                helper.make_node("Abs", ["mixed"], ["sizes"]),
                helper.make_node(
                    "ReduceMean", ["sizes"], ["out"], axes=[1], keepdims=0
                ),
            ],
            "encoder",
            [helper.make_tensor_value_info("feats", TensorProto.FLOAT, ["N", "T", 80])],
            [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["N", 192])],
            [numpy_helper.from_array(weights - weights.mean(axis=0), "weights")],
        )
        opsets = [helper.make_opsetid("", 13)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        usual = {
            "framework": "3d-speaker",
            "language": "English",
            "sample_rate": "16000",
            "output_dim": "192",
            "normalize_samples": "1",
        }
        helper.set_model_props(model, usual | metadata)
        save(model, path := tmp_path_factory.mktemp("network") / "small.onnx")
        return path

    return write
