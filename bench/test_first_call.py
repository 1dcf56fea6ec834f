"""What a new process waits for: the import and a first call, with and without a cache."""

import compileall
import os
import subprocess
import sys
import time

import numpy as np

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


def run(program, **variables):
    """The seconds that it takes."""
    start, command = time.perf_counter(), [sys.executable, "-c", program]
    subprocess.run(command, env=os.environ | variables, cwd=SCRATCH.parent, check=True)
    return time.perf_counter() - start


def test_first_calls(tmp_path):
    table = [["Python's start, the import and this call", "New install", "After that"]]
    for number, call in enumerate(CALLS):
        cache = str(tmp_path / str(number))
        cold, warm = (run(SETUP + call, NUMBA_CACHE_DIR=cache) for _ in range(2))
        assert list((tmp_path / str(number)).rglob("*.nbc")), "nothing was cached"
        table.append([f"`{call}`", duration(cold), duration(warm)])
    rewrite("First calls", markdown(table))


def test_a_whole_process():
    """Each is run in turn, so that both meet the same moods of the machine."""
    # An install has its bytecode, as the peer does; a checkout may not.
    compileall.compile_dir(SCRATCH.parent / "fastsmooth", quiet=1)
    compileall.compile_dir(SCRATCH.parent / "fastsmooth" / "kernels", quiet=1)
    setup = "import numpy as np; x = np.linspace(0, 1, 100_000); y = np.sin(9 * x); "
    programs = {
        "fastsmooth": "import fastsmooth as fs; fs.spline(x, y, df=12).fitted",
        "scatter-smooth": "from scatter_smooth import SplineSmoother as S; "
        "s = S(x, df=12); s.smooth(y); s.predict(x)",
    }
    times = np.array([[run(setup + program) for program in programs.values()] for _ in range(12)])
    ours, peer = np.median(times[1:], axis=0)
    row = ["Python's start, the import and a fit", duration(ours), duration(peer)]
    table = [["100,000 rows, df = 12", *programs, "Ratio"], [*row, f"**{peer / ours:.2f}x**"]]
    rewrite("Whole process", markdown(table))


def test_the_compile_command_leaves_the_manual_nothing_to_compile(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def cached_after(*command):
        subprocess.run(
            [sys.executable, "-m", *command], env=variables, cwd=SCRATCH.parent, check=True
        )
        return {path.name for path in tmp_path.rglob("*.nbc")}

    ahead = cached_after("fastsmooth", "compile")
    assert cached_after("pytest", "-q", "tests/test_manual.py") == ahead
