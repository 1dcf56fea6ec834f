"""The code in the README, the docs and the quickstart runs, and the links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, pyplot):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"__name__": "manual"}
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        padding = "\n" * text.count("\n", 0, block.start(1))  # Errors then give the page's line.
        exec(compile(padding + block[1], page, "exec"), names)
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def test_quickstart(tmp_path, monkeypatch, capsys, pyplot):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    assert "1,000,000 rows: df 121.8" in capsys.readouterr().out
    assert (tmp_path / "quickstart.png").exists()
