"""Train on 50 million frames, 7.8 GB, with two Dask workers of 2 GB each (Linux).

Each worker makes its blocks anew for every pass, as it would read them from disk.
python -m benchmarks.cluster
"""

import re
import time
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

from sklearn_pbsom import EMMixture

from ._common import print_table

N_FRAMES, N_FEATURES, N_COMPONENTS = 50_000_000, 39, 256
BLOCK_FRAMES = 1_000_000
CENTERS = np.random.default_rng(0).normal(size=(N_COMPONENTS, N_FEATURES)).astype("f4")


def read_block(block_id=None):
    rng = np.random.Generator(np.random.SFC64(block_id[0]))
    block = rng.random((BLOCK_FRAMES, N_FEATURES), np.float32)
    block += CENTERS[rng.integers(N_COMPONENTS, size=BLOCK_FRAMES)]
    return block


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def measured(call):
    """Return the seconds of a call, and the bytes that crossed the loopback."""
    sent, start = psutil.net_io_counters(pernic=True)["lo"].bytes_sent, time.time()
    call()
    after = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    return np.array([time.time() - start, after - sent])


def main():
    chunks = (BLOCK_FRAMES,) * (N_FRAMES // BLOCK_FRAMES), (N_FEATURES,)
    X = da.map_blocks(read_block, chunks=chunks, meta=CENTERS[:0])
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        warnings.catch_warnings(action="ignore"),
    ):
        mixture = EMMixture(N_COMPONENTS, max_iter=1, tol=0, random_state=0)
        first = measured(lambda: mixture.fit(X))
        # With its regularization given, a warm start makes nothing but iterations.
        mixture.set_params(warm_start=True, max_iter=2, reg_covar=1e-6)
        seconds, sent = measured(lambda: mixture.fit(X)) / 2
        peak = max(client.run(peak_megabytes).values())

    more = 1000 * 3600 * 100 / N_FRAMES
    print_table(
        ["", "Seconds", "MB sent"],
        (
            (name, f"{duration:.0f}", f"{size / 1e6:.1f}")
            for name, duration, size in [
                ("The start and one iteration", *first),
                ("Each further iteration", seconds, sent),
                ("Projected to 1,000 hours, an iteration", seconds * more, sent * more),
            ]
        ),
    )
    print(f"\nPeak memory of a worker: {peak:.0f} MB (limit 2,000)")


if __name__ == "__main__":
    main()
