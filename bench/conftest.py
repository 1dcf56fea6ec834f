import pytest

from .report import publish, tables

_RESULTS = []


@pytest.fixture
def results():
    return _RESULTS


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("\n\n".join(tables(_RESULTS).values()))
    if rewritten := publish(_RESULTS):
        terminalreporter.write_line(f"Rewrote in docs/benchmarks.md: {', '.join(rewritten)}")
