"""Train the background that ships with the package.

Usage: python scripts/train_background.py CORPUS/background
"""

import sys
from pathlib import Path

from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.speaker import train_background

SHIPPED = Path(__file__).parents[1] / "sklearn_pbsom" / "encoders" / "background.pbsom"

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    voices = load_speakers(sys.argv[1])
    background = train_background(
        voices.data, voices.target, random_state=0, verbose=True
    )
    background.write(SHIPPED)
    print(f"Wrote {SHIPPED}: {SHIPPED.stat().st_size / 1e6:.2f} MB")
