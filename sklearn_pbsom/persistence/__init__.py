"""The model file: plain arrays and JSON, which run no code when opened."""

from ._archive import ModelFileError
from ._model_file import FORMAT_VERSION, ModelFile, load, save

__all__ = ["FORMAT_VERSION", "ModelFile", "ModelFileError", "load", "save"]
