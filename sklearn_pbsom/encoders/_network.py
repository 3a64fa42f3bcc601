"""Neural voice encoders in ONNX files, as sherpa-onnx describes them."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .._typing import Array
from ..features import Passage, log_mel_energies
from ._stretches import samples_of

_EXTRA = "Neural encoders need the extra 'neural': pip install '.[neural]' in a clone."
# The network's own padding makes a shorter input meaningless, so such one is repeated.
_FEWEST_FRAMES = 20


class HubFile(NamedTuple):
    """Where a network is on the Hugging Face hub, and what its bytes have to be."""

    repository: str
    revision: str
    filename: str
    sha256: str


HUB_FILES = {
    "campplus": HubFile(
        "csukuangfj/speaker-embedding-models",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    )
}


def _fetch(name: str) -> Path:
    """Return the cached file of a named network, downloading it the first time."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ImportError(_EXTRA) from error
    repository, revision, filename, _ = HUB_FILES[name]
    try:
        return Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # The hub's errors share no base with its client's.
        raise OSError(
            f"The encoder {name!r} is not on this machine and cannot be downloaded "
            f"({type(error).__name__}). Go online once, or fetch {filename} from "
            f"https://huggingface.co/{repository} and give its path as the encoder."
        ) from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Session(NamedTuple):
    """A loaded network, and what its metadata say of its input."""

    runtime: Any
    input_name: str
    n_filters: int
    full_scale: np.float32
    removes_mean: bool


def _start_runtime(content: bytes, name: str) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError(_EXTRA) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `n_jobs` shares out recordings instead.
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base.
        raise ValueError(
            f"{name!r} is not an ONNX network, or is damaged. Give a speaker encoder "
            "as sherpa-onnx exports it."
        ) from error


@lru_cache(maxsize=4)
def _open(source: str, sha256: str) -> _Session:
    path = _fetch(source) if source in HUB_FILES else Path(source)
    if not path.is_file():
        raise FileNotFoundError(
            f"The model's encoder is no longer at {source!r}. Say where it is now, "
            "with use_encoder(PATH) or --encoder PATH."
        )
    content = path.read_bytes()
    if (found := hashlib.sha256(content).hexdigest()) != sha256:
        raise ValueError(
            f"{str(path)!r} is not the encoder that is expected: its SHA-256 begins "
            f"{found[:12]}, and not {sha256[:12]}. Delete it and fetch the right one."
        )
    runtime = _start_runtime(content, source)
    facts, inputs = runtime.get_modelmeta().custom_metadata_map, runtime.get_inputs()
    framework, rate = facts.get("framework"), facts.get("sample_rate")
    width = inputs[0].shape[-1] if len(inputs) == 1 else None
    supported = framework in ("3d-speaker", "wespeaker") and rate == "16000"
    if not (supported and isinstance(width, int)):
        raise ValueError(
            f"{source!r} has framework={framework!r} and sample_rate={rate!r} in its "
            "metadata. Give sherpa-onnx's export of a 3d-speaker or wespeaker network "
            "for 16000 Hz, or wrap another one in a scikit-learn transformer."
        )
    return _Session(
        runtime,
        inputs[0].name,
        width,
        np.float32(2**15 if facts.get("normalize_samples") == "0" else 1),
        facts.get("feature_normalize_type") == "global-mean",
    )


@dataclass(frozen=True)
class Network:
    """A neural encoder, which is loaded on first use and only with this digest.

    Attributes
    ----------
    source : str
        A name in `HUB_FILES`, or an absolute path.
    sha256 : str
        The digest of its file.
    """

    source: str
    sha256: str

    @classmethod
    def named(cls, name: str | os.PathLike[str]) -> Self:
        """Find a network by its name or the path of its file."""
        if isinstance(name, str) and name in HUB_FILES:
            return cls(name, HUB_FILES[name].sha256)
        path = Path(name).expanduser().absolute()
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no encoder {os.fspath(name)!r}. Give 'classical', "
                f"{', '.join(map(repr, HUB_FILES))} or the path of an ONNX file."
            )
        return cls(str(path), _sha256(path))

    @property
    def name(self) -> str:
        """Its name, or that of its file."""
        return Path(self.source).name

    @property
    def identity(self) -> object:
        """Its digest."""
        return self.sha256

    def embed(self, passage: Passage, frames: Array) -> Array:
        """Return the embedding, (n_dimensions,), of these frames of a passage."""
        session = _open(self.source, self.sha256)
        frames = np.resize(frames, max(len(frames), _FEWEST_FRAMES))
        # Only the stretch in use is scaled and padded, with a frame to spare each side.
        first = max(int(frames.min()) - 1, 0)
        samples = samples_of(passage, first, int(frames.max()))
        energies = log_mel_energies(
            samples * session.full_scale, frames - first, session.n_filters
        )
        if session.removes_mean:
            energies -= energies.mean(axis=0)
        outputs = session.runtime.run(None, {session.input_name: energies[None]})
        return np.asarray(outputs[0], np.float32).ravel()
