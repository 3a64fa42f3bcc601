import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import EMMixture, SpeakerIdentifier, VoiceEncoder, read_audio
from sklearn_pbsom.audio import AudioError
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.encoders._network import Network
from sklearn_pbsom.features import log_mel_energies, passages


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def sherpa_embedding(network, samples):
    sherpa = pytest.importorskip("sherpa_onnx")
    config = sherpa.SpeakerEmbeddingExtractorConfig(str(network), 1)
    extractor = sherpa.SpeakerEmbeddingExtractor(config)
    stream = extractor.create_stream()
    stream.accept_waveform(16000, samples)
    stream.input_finished()
    return np.array(extractor.compute(stream))


def whole_embedding(network, samples):
    (passage,) = passages((samples, 16000))
    return Network.named(network).embed(passage, np.arange(len(passage.active)))


def test_the_filter_bank_is_kaldis(speech):
    kaldi = pytest.importorskip("kaldi_native_fbank")
    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, False
    options.mel_opts.num_bins, options.mel_opts.high_freq = 80, -400
    bank = kaldi.OnlineFbank(options)
    bank.accept_waveform(16000, speech + 0.1)
    bank.input_finished()
    frames = np.arange(bank.num_frames_ready)
    expected = np.array([bank.get_frame(t) for t in frames])
    assert_allclose(log_mel_energies(speech + 0.1, frames), expected, atol=0.02)


@pytest.mark.parametrize(
    "metadata",
    [
        {"feature_normalize_type": "global-mean"},
        {"framework": "wespeaker", "normalize_samples": "0"},
    ],
)
def test_metadata_are_read_as_sherpa_onnx_reads_them(make_network, speech, metadata):
    network = make_network(**metadata)
    expected = sherpa_embedding(network, speech)
    assert_allclose(whole_embedding(network, speech), expected, rtol=0.03)


def test_campplus_gives_the_embeddings_of_sherpa_onnx(campplus, corpus):
    for path in sorted(corpus.glob("books/test/*/*"))[::200]:
        samples = read_audio(path).samples
        expected = sherpa_embedding(campplus, samples)
        assert cosine(whole_embedding(campplus, samples), expected) > 0.999
        assert cosine(VoiceEncoder(campplus).transform(path)[0], expected) > 0.95


@pytest.mark.parametrize("kind", ["classical", "network"])
def test_vectors_and_windows_work_in_pipelines(make_network, kind):
    encoder = make_network() if kind == "network" else kind
    voices = make_speakers(3, n_recordings=1, n_clips=3, duration=4, random_state=0)
    table = (
        VoiceEncoder(encoder).set_output(transform="pandas").fit_transform(voices.data)
    )
    assert_allclose(np.linalg.norm(table, axis=1), 1, rtol=1e-5)
    cosines = table.to_numpy() @ table.to_numpy().T - 2 * np.eye(9)
    assert (voices.target[cosines.argmax(axis=1)] == voices.target).all()

    windowed = VoiceEncoder(encoder, window=1.0)
    assert windowed.transform(voices.data[0])[0].shape in [
        (n, table.shape[1]) for n in (3, 4)
    ]
    if kind == "network":
        model = make_pipeline(
            windowed, SpeakerIdentifier(EMMixture(1, covariance_type="spherical"))
        )
        model.fit(voices.data[::3] + voices.data[1::3], [0, 1, 2] * 2)
        assert model.predict(voices.data[2::3]).tolist() == [0, 1, 2]


def test_bad_encoders_and_silence_are_explained(make_network, tmp_path):
    (text := tmp_path / "notes.onnx").write_text("no network")
    for encoder, error, words in (
        ("camplus", FileNotFoundError, "Give 'classical', 'campplus' or the path"),
        (text, ValueError, "not an ONNX network"),
        (make_network(framework="nemo"), ValueError, "framework='nemo'"),
        (3, TypeError, "encoder has to be"),
    ):
        with pytest.raises(error, match=words):
            VoiceEncoder(encoder).fit()
    for window in (None, 1):
        with pytest.raises(AudioError, match="no speech"):
            VoiceEncoder(window=window).transform((np.zeros(16000), 16000))


HUB = """
import hashlib, os, sys, threading
from http.server import BaseHTTPRequestHandler, HTTPServer

content, requests = open(sys.argv[1], "rb").read(), []

class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        requests.append(f"{self.command} {self.path}")
        self.send_response(404 if "gone" in self.path else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", '"tag"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(content)

server = HTTPServer(("127.0.0.1", 0), Hub)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"

from sklearn_pbsom import VoiceEncoder
from sklearn_pbsom.encoders import _network

def attempt(name, digest):
    place = f"own/{name}", "a" * 40, "f.onnx"
    _network.HUB_FILES[name] = _network.HubFile(*place, digest)
    try:
        _network._open(name, digest)
        return VoiceEncoder(name).get_feature_names_out()[-1]
    except (OSError, ValueError) as error:
        return error

digest = hashlib.sha256(content).hexdigest()
print(attempt("good", digest))
print(attempt("forged", "0" * 64))
print(attempt("gone", digest))
_network._open.cache_clear()
requests.clear()
print(attempt("good", digest), [one for one in requests if "own/" in one])
"""


def test_a_named_network_is_fetched_once_and_checked(make_network, tmp_path):
    local = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
    command = [sys.executable, "-c", HUB, make_network()]
    output = subprocess.check_output(command, env=os.environ | local, text=True)
    fetched, forged, gone, cached = output.splitlines()
    assert fetched == "voice191"
    assert "its SHA-256 begins" in forged
    assert "cannot be downloaded" in gone
    assert cached == "voice191 []"


def test_set_output_gives_one_table_or_one_for_each_recording(make_network):
    clips = make_speakers(2, n_recordings=1, n_clips=1, random_state=0).data
    encoder = VoiceEncoder(make_network()).set_output(transform="pandas")
    assert encoder.transform(clips).columns[0] == "voice0"
    tables = encoder.set_params(window=1.0).fit_transform(clips)
    arrays = encoder.set_output(transform="default").transform(clips)
    for table, array in zip(tables, arrays, strict=True):
        assert (table.to_numpy() == array).all()
