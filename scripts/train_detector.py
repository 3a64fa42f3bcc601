"""Train the speech detector that ships with the package, in about 5 minutes.

Usage: python scripts/train_detector.py CORPUS
"""

import sys
from pathlib import Path

import numpy as np
from _scenes import Stage
from numpy.random import Generator
from scipy.special import expit

from sklearn_pbsom._typing import Array
from sklearn_pbsom.features._cues import N_CUES
from sklearn_pbsom.features._network import DILATIONS, SHIPPED, forward

# The number of scenes of each length in frames. The short ones are single words.
SCENES = {24: 3000, 36: 4000, 56: 4000, 80: 4000, 200: 6000, 500: 13000}
N_SYNTHETIC_SOUNDS = 3000
WIDTH, N_UPDATES, BATCH_STEPS = 48, 16000, 2500
LEARNING_RATE, WEIGHT_DECAY, CUE_NOISE = 4e-3, 0.05, 0.15
# The rest of `sounds` is left for tests.
TRAINING_SOUNDS = "*/[123]-*.ogg", "music/sugar-plum.ogg"

Scenes = dict[int, tuple[Array, Array]]


def make_scenes(corpus: Path, rng: Generator) -> Scenes:
    """Return for each length the steps (n_scenes, n_steps, n_inputs) and labels."""
    sounds = [p for kind in TRAINING_SOUNDS for p in corpus.glob(f"sounds/{kind}")]
    speech = sorted(corpus.glob("background/*/*.flac"))
    stage = Stage(speech, sorted(sounds), N_SYNTHETIC_SOUNDS, rng)
    scenes = {}
    for length, count in SCENES.items():
        cues, labels = zip(*(stage.scene(length) for _ in range(count)), strict=True)
        scenes[length] = np.reshape(cues, (count, -1, 2 * N_CUES)), np.array(labels)
    return scenes


def gradients(steps: Array, labels: Array, weights: list[Array]) -> list[Array]:
    """Return the gradient of the mean cross entropy for each matrix."""
    trace: list[tuple[Array, Array]] = []
    errors = expit(forward(steps, weights, trace)) - labels
    errors *= np.float32([1, 0.5]) / np.float32(labels[..., 0].size)

    def back(errors: Array, layer: int) -> Array:
        inputs, flat = trace[layer][0], errors.reshape(-1, errors.shape[-1])
        found.append(np.vstack((inputs.reshape(len(flat), -1).T @ flat, flat.sum(0))))
        return (flat @ weights[layer][:-1].T).reshape(inputs.shape)

    found: list[Array] = []
    hidden = back(errors, -1)
    for layer, distance in reversed(list(enumerate(DILATIONS, 1))):
        before, own, after = np.split(
            back(hidden * (trace[layer][1] > 0), layer), 3, axis=-1
        )
        hidden += own
        hidden[:, :-distance] += before[:, distance:]
        hidden[:, distance:] += after[:, :-distance]
    back(hidden * (trace[0][1] > 0), 0)
    return found[::-1]


def train(scenes: Scenes, rng: Generator) -> list[Array]:
    """Fit the network by AdamW, with a learning rate that falls to zero."""
    shapes = [(2 * N_CUES, WIDTH), *[(3 * WIDTH, WIDTH)] * len(DILATIONS), (WIDTH, 2)]
    weights = [
        rng.normal(0, 0.5 / n_in**0.5, (n_in + 1, n_out)).astype(np.float32)
        for n_in, n_out in shapes
    ]
    means, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
    shares = np.array([len(scenes[length][0]) * length**0.5 for length in scenes])
    lengths = rng.choice(list(scenes), N_UPDATES, p=shares / shares.sum())
    noise = CUE_NOISE * rng.standard_normal(10**7, np.float32)
    for update, length in enumerate(lengths, 1):
        steps, labels = scenes[length]
        chosen = rng.integers(len(steps), size=min(BATCH_STEPS // steps.shape[1], 100))
        batch = steps[chosen].astype(np.float32)
        batch += noise[rng.integers(9 * 10**6) :][: batch.size].reshape(batch.shape)
        rate = LEARNING_RATE * min(update / 300, 1 - update / N_UPDATES)
        slopes = gradients(batch, labels[chosen].astype(np.float32), weights)
        for matrix, mean, square, slope in zip(
            weights, means, squares, slopes, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            matrix -= rate * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * matrix)
    return weights


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    scenes = make_scenes(Path(sys.argv[1]), np.random.default_rng(0))
    weights = train(scenes, np.random.default_rng(0))
    np.savez_compressed(SHIPPED, *(matrix.astype(np.float16) for matrix in weights))
    print(f"Wrote {SHIPPED}: {SHIPPED.stat().st_size / 1e3:.0f} kB")
