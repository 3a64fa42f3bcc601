"""Whether the arrays of a model fit together. Compiled kernels check no bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..mixture import Gaussians

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def _expect(fits: object, name: str) -> None:
    if not fits:
        raise ValueError(f"{name} does not fit the rest")


def _is_plain(array: Any, shape: tuple[int, ...], dtypes: Any = _FLOATS) -> bool:
    """Tell whether `array` has this shape, one of these dtypes, and finite values."""
    return (
        type(array) in (np.ndarray, np.memmap)
        and array.shape == shape
        and array.dtype in dtypes
        and (array.dtype.kind != "f" or bool(np.isfinite(array).all()))
    )


def _floats(owner: Any, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        _expect(_is_plain(getattr(owner, name), shape), name)


def _numbers(owner: Any, *names: str) -> None:
    for name in names:
        _expect(0 <= getattr(owner, name) < np.inf, name)


def _mixture(mixture: Any) -> None:
    if "means_" not in vars(mixture):
        return
    size, spreads = len(mixture.means_), mixture.covariances_.shape
    _floats(mixture, means_=(size, mixture.n_features_in_), counts_=(size,))
    _floats(mixture, weights_=(size,), covariances_=spreads)
    _floats(mixture, precisions_cholesky_=spreads)
    layout = Gaussians.of(mixture).covariances.shape
    for name in ("reg_covar_", "variance_floor_"):
        if vars(mixture).get(name) is not None:
            _floats(mixture, **{name: (mixture.n_features_in_,)})
    if "stage_values_" in vars(mixture):
        stages = (max(len(mixture.stage_values_), 1),)
        for name, dtype in (("stage_n_iter_", np.int_), ("stage_converged_", np.bool_)):
            _expect(_is_plain(getattr(mixture, name), stages, [dtype]), name)
    if "positions_" in vars(mixture):
        _floats(mixture, positions_=(size, 2))
    if "row_means_" in vars(mixture):
        shape = mixture.means_.shape
        _floats(mixture, row_means_=shape, row_covariances_=layout)
        _expect(mixture.background_.means_.shape == shape, "background_")


def _gallery(gallery: Any) -> None:
    labels = gallery.labels
    _expect(labels.shape == (len(gallery.models),), "labels")
    _expect(np.array_equal(labels, np.unique(labels)), "labels")
    if gallery.calibration is not None:
        _calibration(gallery.calibration)
    for clip in (clip for model in gallery.models for clip in model.clips):
        _expect(type(clip.name) is type(clip.digest) is str, "clips")
        _expect(0 <= clip.start <= (clip.end or np.inf) and clip.seconds >= 0, "clips")


def _identifier(identifier: Any) -> None:
    if "gallery_" not in vars(identifier):
        return
    _gallery(identifier.gallery_)
    kept = identifier.selected_features_
    known = np.isin(kept, range(identifier.n_features_in_)).all()
    _expect(kept.ndim == 1 and kept.dtype.kind == "i" and known, "selected_features_")
    if identifier.feature_weights_ is not None:
        _floats(identifier, feature_weights_=kept.shape)
    shared, width = identifier.gallery_.background, len(kept)
    if shared is not None:
        n_views, size = shared.weights.shape
        shape = n_views, size, 2 * width
        _floats(shared, center=(width,), scale=(width,), weights=shape[:2])
        _floats(shared, means=shape, variances=shape, whitener=(width, width))
        _floats(shared, common=(len(shared.common), shared.means.size))
        _numbers(shared, "relevance", "compensation")
        _expect(min(shared.variances.min(), shared.scale.min()) > 0, "background")
    for model in identifier.gallery_.models:
        _expect(model.mixture.n_features_in_ == width, "models")
        _expect(model.prior is None or 0 < model.prior < np.inf, "prior")
        _numbers(model, "n_frames")
        if identifier.relevance_ or model.statistics is not None:
            own = (size if identifier.relevance_ else 1), width
            _floats(model.statistics, counts=own[:1], means=own, variances=own)
        if identifier.compensation_ or model.sounds is not None:
            count = n_views * size if shared is not None else 0
            _floats(model.sounds, counts=(count,), means=(count, 2 * width))
            _floats(model.sounds, scatter=(width, width))


def _aligner(aligner: Any) -> None:
    size, width = aligner.means.shape
    spreads, form = aligner.covariances, aligner.covariance_type
    _floats(aligner, weights=(size,), means=(size, width), covariances=spreads.shape)
    _expect(aligner.n_aligning in (0, width), "n_aligning")
    Gaussians.from_arrays(aligner.weights, aligner.means, spreads, form)


def _space(space: Any) -> None:
    _aligner(space.aligner)
    shape = len(space.aligner.weights), space.centers.shape[-1]
    count, size = len(space.directions), space.centers.size
    _floats(space, centers=shape, scales=shape, origin=(size,))
    _floats(space, shares=(count,), voice_variances=(count,))
    _numbers(space, "relevance", "exponent")
    _expect(_is_plain(space.directions, (count, size), [np.int8]), "directions")


def _calibration(calibration: Any) -> None:
    shape = (len(calibration.rates),)
    _floats(calibration, rates=shape, thresholds=shape)
    _numbers(calibration, "sharpness")
    _expect(shape[0], "rates")


def _background(background: Any) -> None:
    _expect(0 < len(background.views) == len(background.spaces), "spaces")
    for views, space in zip(background.views, background.spaces, strict=True):
        _space(space)
        for view, widths, total in (
            (views.aligning, views.aligning_widths, space.aligner.n_aligning),
            (views.describing, views.describing_widths, space.centers.shape[1]),
        ):
            _expect(max(widths) <= view.n_mfcc and sum(widths) == total, "views")
    _floats(background, raw_moments=(background.raw_view.n_mfcc + 1,) * 2)
    _numbers(background.spread, "half_frames", "chance", "likeness")
    _calibration(background.calibration)


def _supervectors(transformer: Any) -> None:
    if "space_" in vars(transformer):
        _space(transformer.space_)


def _recognizer(recognizer: Any) -> None:
    if "gallery_" not in vars(recognizer):
        return
    gallery, encoder = recognizer.gallery_, recognizer.gallery_.encoder
    _gallery(gallery)
    neural = getattr(encoder, "neural", encoder)
    if hasattr(neural, "outsiders"):
        _floats(neural, outsiders=(len(neural.outsiders), encoder.n_dimensions))
    _expect(encoder.n_dimensions, "encoder")
    for one in gallery.models:
        _expect(len(one.parts) == len(one.clips) and one.packed(), "parts")
        _numbers(one, "seconds")
        # Bytes are checked as they are unpacked. Floats come from format 1.
        for packed in one.packed():
            _expect(_is_plain(packed, (packed.size,), [np.uint8, np.float32]), "parts")
            _expect(
                packed.dtype.kind == "u" or encoder.unpack(packed).n_frames, "parts"
            )


# Each may rely on the checks of the objects that it holds.
_CHECKS: dict[str, Callable[[Any], None]] = {
    "Background": _background,
    "DAEMMixture": _mixture,
    "EMMixture": _mixture,
    "MAPMixture": _mixture,
    "SOEMMixture": _mixture,
    "SpeakerIdentifier": _identifier,
    "SpeakerRecognizer": _recognizer,
    "Supervectors": _supervectors,
}


def check_arrays(instance: Any) -> None:
    """Raise a `ValueError` if the fitted state of an object is not of one piece."""
    name = type(instance).__name__
    if name in _CHECKS:
        try:
            _CHECKS[name](instance)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"in the {name}, {error}") from error
