"""A progress bar is for a person who is watching, and can never stop a fit."""

import io
import os
import pty
import subprocess
import sys
import threading
import time

import pytest

from fastsmooth import _progress
from fastsmooth.kernels._threads import share


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Failing(Terminal):
    def write(self, text):
        raise OSError(28, "No space left on device")


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.fixture
def run_with(monkeypatch):
    def run(stream, total=4):
        monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0.0)
        monkeypatch.setattr(_progress, "_CLOSING_SECONDS", 60.0)
        monkeypatch.setattr(sys, "stderr", stream)
        threads = set(threading.enumerate())
        with _progress.progress(total, "Smoothing", "series") as bar:
            share(lambda first, last: bar.update(last - first), 4, 1e9)
        assert set(threading.enumerate()) <= threads
        return stream

    return run


@pytest.mark.parametrize("total", [4, None])
@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_it_shows_where_someone_watches_and_leaves_no_line(run_with, kind, total):
    *drawn, last, end = run_with(kind(), total).getvalue().split("\r")
    assert drawn[1].startswith("Smoothing")
    assert not last.strip() + end


def test_logs_get_no_bar(run_with):
    assert not run_with(io.StringIO()).getvalue()


@pytest.mark.parametrize("stream", [None, object(), closed(), Failing()])
def test_a_broken_stream_costs_only_its_own_bar(run_with, stream):
    run_with(stream)
    assert run_with(Terminal()).getvalue()


def test_a_short_run_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    with _progress.progress(4, "Smoothing", "series") as bar:
        bar.update()
    assert not sys.stderr.getvalue()


@pytest.mark.parametrize("is_stalled", [False, True])
def test_a_real_terminal_even_if_stalled_leaves_the_process_as_it_was(is_stalled):
    code = f"""
import multiprocessing, termios, time
from fastsmooth import _progress
termios.tcflow(2, termios.TCOOFF if {is_stalled} else termios.TCOON)
_progress._DELAY_SECONDS = 0
with _progress.progress(2, "Smoothing", "series") as bar:
    bar.update()
    time.sleep(0.3)
    bar.update()
multiprocessing.set_start_method("spawn")
"""
    screen, terminal = pty.openpty()
    try:
        subprocess.run([sys.executable, "-c", code], stderr=terminal, check=True, timeout=200)
        assert is_stalled or b"Smoothing" in os.read(screen, 999)
    finally:
        os.close(screen)
        os.close(terminal)
