import os
import subprocess
import sys

import pytest

from sklearn_pbsom._kernels import _NOTICE

IMPORT = "from sklearn_pbsom._kernels import kernel\n"
FILES = {
    "constants": "OFFSET = 1\n",
    "inner": IMPORT + "@kernel()\ndef scale(x): return 2 * x\n",
    "outer": IMPORT
    + "from .constants import OFFSET\nfrom .inner import scale\n"
    + "@kernel()\ndef job(x): return scale(x) + OFFSET\n",
}


@pytest.fixture
def package(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    return tmp_path / "toy"


def run(package, before="", env=(), stderr=None):
    """Return the kernel's answer, and whether it came from the cache."""
    code = (
        before + "from toy.outer import job; print(job(10), len(job.stats.cache_hits))"
    )
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", before + code],
        cwd=package.parent,
        env=os.environ | {"NUMBA_CACHE_DIR": ""} | dict(env),
        stderr=stderr,
    )
    return tuple(map(int, output.split()))


def test_the_cache_follows_callees_and_constants_in_other_files(package):
    assert run(package) == (21, False)
    (package / "constants.py").write_text("OFFSET = 1\nUNUSED = 5\n")
    assert run(package) == (21, True)
    (package / "inner.py").write_text(FILES["inner"].replace("2 *", "3 *"))
    assert run(package) == (31, False)
    (package / "constants.py").write_text("OFFSET = 2\n")
    assert run(package) == (32, False)


def test_a_kernel_runs_with_nowhere_to_cache(package):
    (package / "__pycache__").touch()  # A file here stops even root from writing.
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    assert run(package, env=homes) == (21, False)


@pytest.mark.skipif(os.name != "posix", reason="needs limits on file size")
def test_a_kernel_runs_on_a_full_disk(package):
    full = "import numba, resource as r; r.setrlimit(r.RLIMIT_FSIZE, (0, 0)); "
    assert run(package, full) == (21, False)
    assert not list(package.rglob("*.nbc"))


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_is_told_once_while_kernels_compile(package):
    screen, terminal = os.openpty()
    run(package, stderr=terminal)
    run(package, stderr=terminal)
    os.close(terminal)
    assert os.read(screen, 1000).decode().strip() == _NOTICE
    os.close(screen)
