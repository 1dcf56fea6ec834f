"""The tables and the chart of docs/benchmarks.md."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from .job import BARE, OURS, Job, all_jobs

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_CHARTED = "Spline, fixed lam"


@dataclass
class Result:
    job: Job
    n: int
    name: str
    seconds: float | None = None
    peak: int = 0
    error: float | None = None
    note: str = ""


def duration(seconds: float) -> str:
    unit, size = (
        ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 9.995e-4 else ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"


def _cell(result: Result | None, memory: bool = True) -> str:
    if result is None or result.seconds is None:
        return result.note if result else ""
    parts = [duration(result.seconds), *[f"{result.peak / 1e6:.0f} MB"] * memory]
    return " · ".join(parts + ([] if result.error is None else [f"{result.error:.0e}"]))


def _fastest_peer(results: list[Result]) -> Result | None:
    peers = [r for r in results if r.seconds is not None and not r.name.startswith(OURS)]
    return min(peers, key=lambda r: r.seconds, default=None)


def _ratio(results: list[Result]) -> str:
    ours, peer = next((r for r in results if r.name == OURS), None), _fastest_peer(results)
    if not (ours and ours.seconds and peer):
        return ""
    ratio = peer.seconds / ours.seconds
    return f"**{ratio:,.{0 if ratio >= 9.95 else 1 if ratio >= 1 else 2}f}x**"


def markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _full_table(job: Job, by_size: dict[int, list[Result]]) -> str:
    rows = [[job.name, *(f"n = {n:,}" for n in by_size)]]
    for name in job.contenders:
        cells = [next((r for r in results if r.name == name), None) for results in by_size.values()]
        rows.append([name, *map(_cell, cells)])
    ratios = [_ratio(results) for results in by_size.values()]
    return markdown(rows + [["Ratio to the fastest peer", *ratios]] * any(ratios))


def _brief_cell(results: list[Result]) -> str:
    ours, peer = next((r for r in results if r.name == OURS), None), _fastest_peer(results)
    against = f"<br>{_ratio(results)} {peer.name}, {_cell(peer, False)}" if peer else ""
    bare = next((r for r in results if r.name == BARE), None)
    if bare and bare.seconds and ours and ours.seconds:
        against += f"<br>{ours.seconds / bare.seconds:.1f} times the bare kernel"
    return _cell(ours, memory=not against) + against


def tables(results: list[Result]) -> dict[str, str]:
    """The text of each section that `results` touch."""
    grouped = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for result in results:
        grouped[result.job.section][result.job.name][result.n].append(result)
    jobs, texts = {result.job.name: result.job for result in results}, {}
    for section, by_job in grouped.items():
        parts = [_full_table(jobs[name], by_job[name]) for name in by_job if jobs[name].detailed]
        if brief := [name for name in by_job if not jobs[name].detailed]:
            sizes = sorted({n for name in brief for n in by_job[name]})
            rows = [[name, *(_brief_cell(by_job[name][n]) for n in sizes)] for name in brief]
            parts.append(markdown([["Job", *(f"n = {n:,}" for n in sizes)], *rows]))
        texts[section] = "\n\n".join(parts)
    return texts


def rewrite(section: str, text: str) -> None:
    """Replace what stands between a section's two markers, or add the section."""
    block = f"<!-- {section} -->\n{text}\n<!-- end -->"
    pattern = re.compile(f"<!-- {re.escape(section)} -->.*?<!-- end -->", re.DOTALL)
    page, found = pattern.subn(lambda match: block, PAGE.read_text())
    PAGE.write_text(page if found else f"{page}\n## {section}\n\n{block}\n")


def publish(results: list[Result]) -> list[str]:
    """Rewrite the sections that were run whole, so that every ratio comes from one run."""
    missing = Counter()
    for job in all_jobs().values():
        missing[job.section] += len(job.sizes) * len(job.contenders)
    missing.subtract(result.job.section for result in results)
    whole = [result for result in results if not missing[result.job.section]]
    for section, text in (texts := tables(whole)).items():
        rewrite(section, text)
    if charted := [result for result in whole if result.job.name == _CHARTED]:
        _chart(charted)
    return list(texts)


def _chart(results: list[Result]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.7), layout="constrained")
    time, error = figure.subplots(
        1, 2, subplot_kw={"xscale": "log", "yscale": "log", "xlabel": "rows"}
    )
    for name in results[0].job.contenders:
        done = [r for r in results if r.name == name and r.seconds]
        style = {"color": "#c2410c", "linewidth": 2.5} if name == OURS else {"linewidth": 1.2}
        n = [r.n for r in done]
        time.plot(n, [r.seconds for r in done], "o-", markersize=4, label=name, **style)
        error.plot(n, [r.error for r in done], "o-", markersize=4, **style)
    time.set(title="Time of a spline fit at fixed lam", ylabel="seconds")
    error.set(title="Error against a high-precision solve", ylabel="largest error / range of y")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(PAGE.with_name("spline-time-and-error.png"), dpi=110)
