"""The systems that we measure ourselves against, behind one small interface.

A clip is the path of a mono file, or ``(samples, rate)``. The peers decode with
soundfile, as their users do. Resemblyzer installs with ``--no-deps`` beside
webrtcvad-wheels, librosa and a CPU build of torch.
"""

import warnings

import numpy as np
import python_speech_features
import soundfile
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize


def _samples_and_rate(clip):
    return clip if isinstance(clip, tuple) else soundfile.read(clip)


class _Peer:
    def fit(self, clips, labels):
        self.classes_, indices = np.unique(labels, return_inverse=True)
        features = [self.features(clip) for clip in clips]
        self.models_ = [
            self.model(np.vstack([features[i] for i in np.flatnonzero(indices == k)]))
            for k in range(len(self.classes_))
        ]
        return self

    def predict(self, clips):
        return self.classes_[self.score_speakers(clips).argmax(axis=1)]


class UsualRecipe(_Peer):
    """python_speech_features, and one scikit-learn GaussianMixture a speaker."""

    def __init__(self, n_components=128):
        self.n_components = n_components

    def features(self, clip):
        return python_speech_features.mfcc(
            *_samples_and_rate(clip), numcep=20, preemph=0.95, winfunc=np.hamming
        )[:, 1:]

    def model(self, frames):
        mixture = GaussianMixture(
            self.n_components, covariance_type="diag", random_state=0
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.fit(frames)

    def score_speakers(self, clips):
        return np.array(
            [
                [mixture.score(frames) for mixture in self.models_]
                for frames in map(self.features, clips)
            ]
        )


class Resemblyzer(_Peer):
    """A pretrained neural encoder; the score is the cosine to the mean embedding."""

    def __init__(self):
        with warnings.catch_warnings(action="ignore"):
            import resemblyzer
            import torch

        torch.set_num_threads(1)
        self.preprocess = resemblyzer.preprocess_wav
        self.encoder = resemblyzer.VoiceEncoder("cpu", verbose=False)

    def features(self, clip):
        samples, rate = _samples_and_rate(clip)
        speech = self.preprocess(np.asarray(samples, dtype=np.float32), rate)
        return self.encoder.embed_utterance(speech)

    def model(self, embeddings):
        return embeddings.mean(axis=0)

    def score_speakers(self, clips):
        embeddings = np.array([self.features(clip) for clip in clips])
        return embeddings @ normalize(self.models_).T


class SherpaOnnx(_Peer):
    """sherpa-onnx on one thread; the score is the cosine to the mean embedding."""

    def __init__(self, network):
        import sherpa_onnx

        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(network), 1)
        self.extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def features(self, clip):
        samples, rate = _samples_and_rate(clip)
        stream = self.extractor.create_stream()
        stream.accept_waveform(rate, np.asarray(samples, dtype=np.float32))
        stream.input_finished()
        return normalize([self.extractor.compute(stream)])[0]

    def model(self, embeddings):
        return embeddings.mean(axis=0)

    def score_speakers(self, clips):
        embeddings = np.array([self.features(clip) for clip in clips])
        return embeddings @ normalize(self.models_).T
