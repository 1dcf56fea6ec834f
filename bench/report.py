"""The tables and the chart of docs/benchmarks.md."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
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
    shared_its_work: bool = False  # Among threads or processes.


BySize = dict[int, list[Result]]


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


def _speed_up(results: list[Result]) -> float | None:
    ours, peer = next((r for r in results if r.name == OURS), None), _fastest_peer(results)
    return peer.seconds / ours.seconds if ours and ours.seconds and peer else None


def _times(ratio: float) -> str:
    return f"**{ratio:,.{0 if ratio >= 9.95 else 1 if ratio >= 1 else 2}f}x**"


def _ratio(results: list[Result]) -> str:
    return _times(ratio) if (ratio := _speed_up(results)) else ""


def markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _full_table(job: Job, by_size: BySize) -> str:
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


def _brief_table(jobs: dict[str, BySize]) -> str:
    sizes = sorted({n for by_size in jobs.values() for n in by_size})
    rows = [[name, *(_brief_cell(jobs[name].get(n, [])) for n in sizes)] for name in jobs]
    return markdown([["Job", *(f"n = {n:,}" for n in sizes)], *rows])


def _shared_table(title: str, jobs: dict[str, BySize]) -> str:
    """A column for each contender, and in each cell a time for each size."""
    cells = defaultdict(list)
    for name, by_size in jobs.items():
        for result in chain(*by_size.values()):
            cells[name, result.name].append(
                duration(result.seconds) if result.seconds else result.note
            )
    columns = list(dict.fromkeys(contender for _, contender in cells))
    sizes = " · ".join(f"{n:,}" for n in next(iter(jobs.values())))
    header = [f"{title}, n = {sizes}", *(name.removeprefix(f"{OURS}, ") for name in columns)]
    rows = [
        [name.removeprefix(f"{title}: "), *(" · ".join(cells[name, c]) for c in columns)]
        for name in jobs
    ]
    return markdown([header, *rows])


def _range_table(jobs: Iterable[BySize]) -> str:
    ratios = defaultdict(list)
    for by_size in jobs:
        for n, results in by_size.items():
            if (row := results[0].job.range_of) and (ratio := _speed_up(results)):
                ratios[row, n].append(ratio)
    rows = [
        [row, f"{n:,}", str(len(found)), f"{_times(min(found))} to {_times(max(found))}"]
        for (row, n), found in ratios.items()
        if len(found) > 1
    ]
    return markdown([["Over the data", "n", "Cases", "Ratio"], *rows]) if rows else ""


def _section(results: list[Result]) -> str:
    jobs, timed = {r.job.name: r.job for r in results}, defaultdict(lambda: defaultdict(list))
    for result in results:
        timed[result.job.name][result.n].append(result)
    parts, brief, shared = [_range_table(timed.values())], {}, defaultdict(dict)
    for name, job in jobs.items():
        if job.table:
            shared[job.table][name] = timed[name]
        elif job.detailed:
            parts.append(_full_table(job, timed[name]))
        else:
            brief[name] = timed[name]
    parts += [_brief_table(brief)] if brief else []
    parts += [_shared_table(*table) for table in shared.items()]
    return "\n\n".join(filter(None, parts))


def tables(results: list[Result]) -> dict[str, str]:
    """The text of each section that `results` touch."""
    sections = dict.fromkeys(result.job.section for result in results)
    return {name: _section([r for r in results if r.job.section == name]) for name in sections}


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
    if charted := [r for r in whole if r.job.name == _CHARTED and not r.job.avx2]:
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
    figure.legend(loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(PAGE.with_name("spline-time-and-error.png"), dpi=110)
