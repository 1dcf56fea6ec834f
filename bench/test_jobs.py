"""Times every contender of every job, and checks its answer."""

import functools
from contextlib import closing

import numpy as np
import pytest

from .job import OURS, all_jobs
from .report import Result
from .worker import NoResult, Worker

JOBS = all_jobs()
_ROUND_SECONDS, _TOTAL_SECONDS, _SLOW_SECONDS, _ROUNDS = 0.02, 1.0, 1.5, (3, 9)

CASES = [
    pytest.param(key, n, name, id=f"{key[0]}-{key[1]}-{n}-{name}".replace(" ", "_"))
    for key, job in JOBS.items()
    for n in job.sizes
    for name in job.contenders
]


@functools.lru_cache(maxsize=1)
def _reference(key, n):
    data = JOBS[key].data(n)
    right = np.ravel(JOBS[key].reference(data))
    y = np.asarray(data.get("y", right), float)
    return right, JOBS[key].pick(data), np.nanmax(y) - np.nanmin(y)


def _error(key, n, values):
    if JOBS[key].reference is None:
        return None
    right, picked, spread = _reference(key, n)
    return float(np.max(np.abs(values[picked] - right)) / spread)


def _time(benchmark, worker):
    """The median time. A slow contender's one call is all that is timed."""
    seconds, peak = worker.first_run()
    if seconds > _SLOW_SECONDS:
        return seconds, peak
    seconds = worker.run(1) if seconds < _ROUND_SECONDS else seconds
    calls = max(1, int(_ROUND_SECONDS / max(seconds, 1e-6)))
    rounds = int(np.clip(_TOTAL_SECONDS / max(seconds, _ROUND_SECONDS), *_ROUNDS))
    benchmark.pedantic(worker.run, (calls,), rounds=rounds)
    return benchmark.stats["median"], peak


@pytest.mark.benchmark(timer=Worker.clock)
@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")
@pytest.mark.parametrize(("key", "n", "name"), CASES)
def test_job(key, n, name, benchmark, results, tmp_path):
    job = JOBS[key]
    benchmark.group = f"{job.name}, n = {n:,}"
    try:
        with closing(Worker(key[0], job, name, n, tmp_path)) as worker:
            seconds, peak = _time(benchmark, worker)
            values = worker.result()
    except NoResult as reason:
        results.append(Result(job, n, name, note=str(reason)))
        (pytest.fail if name == OURS else pytest.skip)(str(reason))
    result = Result(job, n, name, seconds, peak, _error(key, n, values))
    benchmark.extra_info.update(peak_bytes=peak, error=result.error)
    results.append(result)
