import runpy
from pathlib import Path

import pytest


def test_the_whole_analysis_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(Path(__file__).parents[2] / "examples" / "wage.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert "education has no events at level '1. < HS Grad'" in printed
    assert "df=6.82" in printed
    assert len(list(tmp_path.glob("wage_*.png"))) == 10


@pytest.mark.parametrize(("name", "tolerance"), [("road_deaths", 0.15), ("chick_growth", 0.005)])
def test_the_figures_are_near_those_of_mgcv(name, tolerance, tmp_path, monkeypatch, pyplot):
    monkeypatch.chdir(tmp_path)
    figures = runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py")["figures"]
    assert list(figures["fastsmooth"]) == pytest.approx(list(figures["mgcv"]), rel=tolerance)
    assert (tmp_path / f"{name}.png").exists()
