"""The child process that runs one Python contender: `python -m bench.serve MODULE JOB NAME N OUT`.

It warms up on a small input and answers "ready". Then, for each line that asks for some calls, it
answers with the seconds they took. The line "0" saves the last result to OUT.
"""

import os
import sys
import time
import warnings
from contextlib import suppress

import numpy as np

from .job import all_jobs

_WARM_UP_ROWS = 2_000


def main(module: str, job_name: str, name: str, n: str, out: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Some peers print.
    warnings.simplefilter("ignore")
    job = all_jobs(module)[module, job_name]
    contender = job.contenders[name]
    with suppress(Exception):  # If it fails at the real size too, that is reported.
        contender.run(contender.prepare(job.data(min(int(n), _WARM_UP_ROWS))))
    data = contender.prepare(job.data(int(n)))
    print("ready", file=answers)
    result = None
    for line in sys.stdin:
        if int(line) == 0:
            np.asarray(result, np.float64).tofile(out)
        start = time.perf_counter()
        for _ in range(int(line)):
            result = None  # So that the peak of memory is that of one call.
            result = contender.run(data)
        print(time.perf_counter() - start, file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
