"""From what a user calls an encoder to the encoder."""

import os
from functools import lru_cache
from typing import Any, TypeAlias

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from ._background import Background
from ._classical import ClassicalEncoder
from ._embeddings import EmbeddingEncoder
from ._fusion import FusedEncoder
from ._network import Network
from ._transformer import Transformer

AnyEncoder: TypeAlias = ClassicalEncoder | EmbeddingEncoder | FusedEncoder
EncoderChoice: TypeAlias = str | os.PathLike[str] | Any

_encoder_of_network = lru_cache(maxsize=4)(EmbeddingEncoder.of)


def _classical(background: Background | None) -> ClassicalEncoder:
    if not isinstance(background, Background | None):
        raise TypeError(
            f"background has to be None or a Background, got {background!r}. Make "
            "one with train_background, or open one with Background.read."
        )
    return ClassicalEncoder(background or Background.shipped())


def as_encoder(
    choice: EncoderChoice,
    *,
    background: Background | None = None,
    fuse: bool = False,
    X: Any = None,
    y: Any = None,
) -> AnyEncoder:
    """Return the `Encoder` that an `encoder` parameter stands for.

    Parameters
    ----------
    choice : "classical", "campplus", path or transformer
        A path is that of an ONNX file. "campplus" is downloaded the first time.
    background : Background, default=None
        That of the classical encoder; None for the shipped one.
    fuse : bool, default=False
        Whether to join a network with the classical encoder.
    X, y : iterable of audio, and its labels, default=None
        What a clone of a transformer is fitted to. Without X it is used as it is.

    Returns
    -------
    Encoder
    """
    from ._voice_encoder import VoiceEncoder

    if isinstance(choice, VoiceEncoder):  # Its encoder knows more than its vectors.
        return as_encoder(choice.encoder, background=choice.background)
    if isinstance(choice, str) and choice == "classical":
        return _classical(background)
    if isinstance(choice, str | os.PathLike):
        neural = _encoder_of_network(Network.named(choice))
        return FusedEncoder(_classical(background), neural) if fuse else neural
    if not hasattr(choice, "transform"):
        raise TypeError(
            "encoder has to be 'classical', 'campplus', the path of an ONNX file or a "
            f"transformer from audio to vectors, got {choice!r}."
        )
    if X is not None and not isinstance(choice, FrozenEstimator):
        choice = clone(choice).fit(list(X), y)
    return EmbeddingEncoder.of(Transformer(choice))


def relocated(encoder: AnyEncoder, choice: EncoderChoice) -> AnyEncoder:
    """Return `encoder` with its network where `choice` says; refuse another encoder."""
    choice = getattr(choice, "encoder", choice)
    neural = encoder.neural if isinstance(encoder, FusedEncoder) else encoder
    source = getattr(neural, "source", None)
    if not isinstance(choice, str | os.PathLike):
        if isinstance(source, Transformer):
            return encoder
    elif isinstance(encoder, ClassicalEncoder):
        if choice == "classical":
            return encoder
    elif choice != "classical":
        network = Network.named(choice)
        if network.identity == neural.identity:
            return encoder.with_network(network)
    digest = f" (SHA-256 {source.sha256[:12]})" if isinstance(source, Network) else ""
    raise ValueError(
        f"The speakers were enrolled with the encoder {encoder.name!r}{digest}, and "
        f"{str(choice)!r} is another. Use the same one, or enroll everybody anew."
    )
