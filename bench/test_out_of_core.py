"""One series that is larger than its workers' memory, from Zarr to Zarr, with a worker lost."""

import os
import signal
import time

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster, as_completed, futures_of

import fastsmooth as fs

from .report import duration, markdown, rewrite

ROWS, CHUNK = 200_000_000, 2_000_000
LAM = 1e-9 * ROWS


def write_input(folder):
    rng = np.random.default_rng(0)
    x, y = (
        zarr.create_array(
            folder / name, shape=(ROWS,), chunks=(CHUNK,), dtype="f8", compressors=None
        )
        for name in "xy"
    )
    for start in range(0, ROWS, CHUNK):
        part = slice(start, start + CHUNK)
        x[part] = values = (np.arange(start, start + CHUNK) + rng.uniform(size=CHUNK)) / ROWS
        y[part] = np.sin(40 * values) + 0.3 * rng.standard_normal(CHUNK)
    return x, y


def test_zarr_to_zarr_survives_a_lost_worker(tmp_path):
    x, y = write_input(tmp_path)
    out = zarr.create_array(
        tmp_path / "fitted", shape=(ROWS,), chunks=(CHUNK,), dtype="f8", compressors=None
    )
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        start = time.perf_counter()
        fit = fs.spline(da.from_zarr(x), da.from_zarr(y), lam=LAM)
        writing = client.persist(da.store(fit.fitted, out, lock=False, compute=False))
        for done, _ in enumerate(as_completed(futures_of(writing))):
            if done == ROWS // CHUNK // 3:
                os.kill(victim, signal.SIGKILL)
        client.gather(futures_of(writing))
        seconds = time.perf_counter() - start
        assert victim not in client.run(os.getpid).values()
    right = fs.spline(x[:], y[:], lam=LAM).fitted  # This takes 7 GB.
    error = max(
        np.abs(out[at : at + CHUNK] - right[at : at + CHUNK]).max() for at in range(0, ROWS, CHUNK)
    )
    assert error < 1e-9
    header = [
        "Rows",
        "Workers",
        "Time, with one worker killed",
        "Largest difference from the fit in memory",
    ]
    rewrite(
        "Beyond memory",
        markdown([header, [f"{ROWS:,}", "2 of 1 GB", duration(seconds), f"{error:.0e}"]]),
    )
