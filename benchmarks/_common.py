"""What every benchmark needs: the corpus, fair timing and a table."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[1]
CORPUS = Path(os.environ.get("PBSOM_CORPUS", ROOT.parent / "shared" / "corpus"))
NETWORK = CORPUS.parent / "models" / "campplus.onnx"
IMAGES = ROOT / "docs" / "images"


def best_times(
    rivals: Mapping[str, Callable[[], object]], rounds: int = 5, budget: float = 5.0
) -> dict[str, float]:
    """Return each rival's best seconds a call.

    Rivals take turns, so that noise hits all alike. Rounds stop early once `budget`
    seconds are spent; warm up anything that compiles before calling this.
    """
    best = dict.fromkeys(rivals, float("inf"))
    deadline = time.perf_counter() + budget
    for _ in range(rounds):
        for name, call in rivals.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


@dataclass
class Case:
    """A row of the sweep: our call, the peers' calls, and the bare matrix products."""

    name: str
    call: Callable[[], object]
    peers: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    bare: Callable[[], object] | None = None
    peak: Callable[[], int] | None = None  # Bytes, where they cannot be traced.
