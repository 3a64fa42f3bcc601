"""A small convolutional network that hears speech, and what drowns it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from .._typing import Array
from ._cues import N_CUES, cues

SHIPPED = Path(__file__).with_name("detector.npz")
# The network answers once for this many frames.
STEP_FRAMES = 4
# Steps between the three that each layer joins. Together they reach 1.2 s each way.
DILATIONS = 1, 2, 4, 8, 16


@cache
def _shipped_weights() -> list[Array]:
    with np.load(SHIPPED) as arrays:
        return [arrays[name].astype(np.float32) for name in arrays.files]


def with_neighbors(hidden: Array, distance: int) -> Array:
    """Put beside each step the ones `distance` before and after it, or zeros."""
    width = hidden.shape[-1]
    joined = np.zeros((*hidden.shape[:-1], 3 * width), np.float32)
    joined[..., distance:, :width] = hidden[..., :-distance, :]
    joined[..., width:-width] = hidden
    joined[..., :-distance, -width:] = hidden[..., distance:, :]
    return joined


def _layer(inputs: Array, weights: Array) -> Array:
    """Apply a matrix whose last row is the bias, as one product for all scenes."""
    outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[:-1]
    outputs += weights[-1]
    return np.asarray(outputs.reshape(*inputs.shape[:-1], -1))


def forward(
    steps: Array,
    weights: Sequence[Array],
    trace: list[tuple[Array, Array]] | None = None,
) -> Array:
    """Turn steps (..., n_steps, 2 * N_CUES) into log odds (..., n_steps, 2).

    `trace` receives the input and the output of each layer, for training.
    """
    inputs, hidden = steps, np.zeros(1, np.float32)
    for matrix, distance in zip(weights, (*DILATIONS, 0), strict=False):
        outputs = np.maximum(_layer(inputs, matrix), 0)
        if trace is not None:
            trace.append((inputs, outputs))
        hidden = hidden + outputs
        inputs = with_neighbors(hidden, distance) if distance else hidden
    odds = _layer(inputs, weights[-1])
    if trace is not None:
        trace.append((inputs, odds))
    return odds


def log_odds(power: Array) -> Array:
    """Return for every fourth frame the odds of speech, and of a louder sound."""
    measured = cues(power)
    if len(measured) % 2:
        measured = np.concatenate((measured, measured[-1:]))
    return forward(measured.reshape(-1, 2 * N_CUES), _shipped_weights())
