"""Benchmarks against peers. `pytest bench` runs them and rewrites docs/benchmarks.md."""
