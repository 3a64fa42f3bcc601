import os
from pathlib import Path

import pytest

DEFAULT_CORPUS = Path(__file__).parents[2] / "shared" / "corpus"


@pytest.fixture(scope="session")
def corpus():
    """Return the folder of real speech, or skip the test where it is absent."""
    folder = Path(os.environ.get("PBSOM_CORPUS", DEFAULT_CORPUS))
    if not (folder / "books").is_dir():
        pytest.skip("no speech corpus: set PBSOM_CORPUS")
    return folder
