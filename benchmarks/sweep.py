"""Time every public method and command, beside the fastest peer that is installed.

python -m benchmarks.sweep [mixtures] [methods] [audio] [speakers] [tools] [commands]

Everything runs on one core (Linux). Memory is the peak of arrays and objects that a
call allocates; for a command, the peak of its process.

Targets: fits 3 times as fast as the fastest peer; `--help` in 0.3 s; `identify` of one
file in 1.2 times the import of scikit-learn.
"""

import os
import sys
import tempfile
import time
import tracemalloc
import warnings
from contextlib import chdir

from threadpoolctl import threadpool_limits

from ._common import best_times, print_table
from ._sweep_mixtures import methods, mixtures
from ._sweep_speech import audio, commands, speakers, tools


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def contenders(peers):
    """Run each peer once, which compiles it; drop the absent and the hopeless."""
    first = {}
    for name, call in peers.items():
        try:
            start = time.perf_counter()
            call()
            first[name] = time.perf_counter() - start
        except ImportError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    bar = 3 * min(first.values(), default=0) + 1
    return {n: peers[n] for n, seconds in first.items() if seconds < bar or n == "gmmx"}


def measure(case):
    case.call()
    rivals = {"ours": case.call, **contenders(case.peers)}
    if case.bare:
        rivals["bare"] = case.bare
    times = best_times(rivals, rounds=9, budget=0.5)
    ours, bare = times.pop("ours"), times.pop("bare", None)
    peer = min(times, key=times.get, default=None)
    return (
        case.name,
        f"{ours * 1e3:,.{2 if ours < 0.01 else 0}f}",
        f"{(case.peak() if case.peak else peak_bytes(case.call)) / 1e6:,.1f}",
        f"{times[peer] / ours:.1f} ({peer})" if peer else "",
        f"{ours / bare:.2f}" if bare else "",
    )


def main(names):
    sections = mixtures, methods, audio, speakers, tools, commands
    header = ["Case", "ms", "MB", "Speed-up over the fastest peer"]
    header += ["Time over the bare products"]
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, chdir(folder):
        for section in sections:
            if section.__name__ in names or not names:
                print(f"\n{section.__doc__}")
                print_table(header, map(measure, section()))


if __name__ == "__main__":
    main(sys.argv[1:])
