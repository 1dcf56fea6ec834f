"""Threads, child processes and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsmooth as fs
from fastsmooth.kernels._threads import share


def smooth(seed):
    """Large enough that each call starts threads of its own."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(size=(2, 200_000))
    fits = fs.spline(x, y, df=9), fs.loess(x, y, span=0.3), fs.spline(x[:500], y.reshape(500, -1))
    return np.concatenate([fit.fitted.ravel() for fit in fits])


@pytest.mark.parametrize("start", ["thread", "fork", "spawn"])
def test_callers_in_threads_and_children_get_the_same_answers(start):
    expected = [smooth(seed) for seed in range(4)]
    if start == "thread":
        pool = ThreadPoolExecutor(4)
    else:
        pool = ProcessPoolExecutor(2, multiprocessing.get_context(start))
    with pool:
        assert_array_equal(list(pool.map(smooth, range(4), timeout=200)), expected)


def test_processes_can_compile_into_one_empty_cache(tmp_path):
    code = "import fastsmooth as fs; print(fs.spline(range(6), [1, 3, 2, 5, 4, 9], lam=99).df)"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    together = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(2)]
    answers = [process.communicate(timeout=200)[0] for process in together]
    answers.append(subprocess.run([sys.executable, "-c", code], check=True, **options).stdout)
    assert {float(df) for df in answers} == {fs.spline(range(6), range(6), lam=99).df}


FORK_DURING = """
import os, signal, sys, threading, time
import numpy as np
import fastsmooth as fs
from numba.core.compiler_lock import global_compiler_lock

x, begun = np.arange(50.0), threading.Event()

def dawdle():
    if not begun.is_set():
        begun.set()
        time.sleep(0.3)

{call}
def first_call():
    sys.setprofile(lambda frame, event, _: {moment} and dawdle())
    call()

thread = threading.Thread(target=first_call)
thread.start()
assert begun.wait(200)
if not (child := os.fork()):
    signal.alarm(200)
    call()
    os._exit(0)
thread.join()
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize(
    ("call", "moment"),
    [
        ("fs.spline(x, x * x, lam=1)", "global_compiler_lock.is_locked()"),
        ("fs.spline(x, x * x, lam=1).residuals", "frame.f_code.co_name == 'residuals'"),
        ("fs.spline(x, [None, *x[1:]], lam=1)", "frame.f_globals.get('__name__') == 'pandas'"),
    ],
    ids=["compiling", "caching a result", "importing"],
)
def test_a_fork_during_another_threads_first_call(call, moment):
    code = FORK_DURING.format(call=f"call = lambda: {call}", moment=moment)
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_piece_is_done_once():
    done, before = [], fs.set_threads(8)
    try:
        share(lambda first, last: done.extend(range(first, last)), 20_000, 1e13)
    finally:
        fs.set_threads(before)
    assert sorted(done) == list(range(20_000))


def test_ctrl_c_abandons_the_work_that_has_not_started(request):
    former = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    started, interrupted = [], threading.Event()

    def work(first, last):
        started.append(first)
        if threading.current_thread() is threading.main_thread():
            try:
                signal.raise_signal(signal.SIGINT)
            finally:
                threading.Timer(0.2, interrupted.set).start()
        interrupted.wait(60)

    with pytest.raises(KeyboardInterrupt):
        share(work, 10_000, 1e13)
    assert len(started) <= os.cpu_count()


def test_the_thread_limit_is_kept():
    threads, before = set(), fs.set_threads(1)
    try:
        share(lambda first, last: threads.add(threading.get_ident()), 100, 1e10)
    finally:
        assert fs.set_threads(before) == 1
    assert threads == {threading.get_ident()}
    with pytest.raises(ValueError, match="count is 0"):
        fs.set_threads(0)
