"""What a new process waits for: the import and a first call, with and without a cache."""

import os
import subprocess
import sys
import time

from .job import SCRATCH
from .report import duration, markdown, rewrite

SETUP = """
import numba, numpy as np, fastsmooth as fs
x, z, noise = np.random.default_rng(0).uniform(size=(3, 1000))
y = np.sin(9 * x) + noise
data = {"x": x, "y": y, "z": z}
"""
CALLS = [
    "fs.spline(x, y).fitted",
    "fs.spline(x, y).band(z)",
    "fs.spline(x, np.outer(y, z[:50])).fitted",
    "fs.loess(x, y, span=0.3).fitted",
    "fs.loess(x, y).band(z)",
    "fs.loess(np.c_[x, z], y, span=0.3).fitted",
    'fs.gam("y ~ ns(x, 4) + z", data).summary()',
    'fs.gam("y ~ s(x) + s(z)", data).summary()',
    "numba.njit(lambda x, y: fs.kernels.spline_auto(x, y).df)(x, y)",
]


def seconds(call, cache):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", SETUP + call], env=variables, cwd=SCRATCH.parent, check=True
    )
    return time.perf_counter() - start


def test_first_calls(tmp_path):
    table = [["Python's start, the import and this call", "New install", "After that"]]
    for number, call in enumerate(CALLS):
        cold, warm = (seconds(call, tmp_path / str(number)) for _ in range(2))
        assert list((tmp_path / str(number)).rglob("*.nbc")), "nothing was cached"
        table.append([f"`{call}`", duration(cold), duration(warm)])
    rewrite("First calls", markdown(table))


def test_the_compile_command_leaves_the_manual_nothing_to_compile(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def cached_after(*command):
        subprocess.run(
            [sys.executable, "-m", *command], env=variables, cwd=SCRATCH.parent, check=True
        )
        return {path.name for path in tmp_path.rglob("*.nbc")}

    ahead = cached_after("fastsmooth", "compile")
    assert cached_after("pytest", "-q", "tests/test_manual.py") == ahead
