import runpy
from pathlib import Path


def test_the_whole_analysis_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(Path(__file__).parents[2] / "examples" / "wage.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert "education has no events at level '1. < HS Grad'" in printed
    assert "df=6.82" in printed
    assert len(list(tmp_path.glob("wage_*.png"))) == 10
