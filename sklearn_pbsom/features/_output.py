"""scikit-learn's `set_output`, for transformers that return a table per utterance."""

from importlib import import_module
from typing import Any, Self

from .._typing import Array

_LIBRARIES = ("default", "pandas", "polars")


class FrameOutputMixin:
    """Lets each utterance come out as a DataFrame."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the kind of table in which `transform` returns each utterance.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            Arrays, or DataFrames with named columns. None changes nothing.

        Returns
        -------
        self
        """
        if transform is not None:
            if transform not in _LIBRARIES:
                raise ValueError(
                    f"transform has to be one of {_LIBRARIES}, got {transform!r}."
                )
            # `clone` carries over the attribute of this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_tables(self, utterances: list[Array], index: Any = None) -> list[Any]:
        """Return the utterances as `set_output` asked; `index` is for pandas."""
        library = getattr(self, "_sklearn_output_config", {}).get(
            "transform", "default"
        )
        if library == "default":
            return utterances
        names = [f"x{i}" for i in range(utterances[0].shape[1])]
        if hasattr(self, "get_feature_names_out"):
            names = list(self.get_feature_names_out())
        table = import_module(library).DataFrame
        if library == "polars":
            return [table(frames, schema=names, orient="row") for frames in utterances]
        return [table(frames, index, names, copy=False) for frames in utterances]
