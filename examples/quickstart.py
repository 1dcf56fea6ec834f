"""Smooth a million noisy rows, with the smoothness chosen by exact leave-one-out validation."""

import time

import numpy as np

import fastsmooth as fs

rng = np.random.default_rng(0)
x = rng.uniform(0, 1, 1_000_000)
y = np.sin(3 / (x + 0.12)) * np.sqrt(x) + 0.3 * rng.standard_normal(x.size)

print("Loading the kernels; a new install compiles them first, once.")
fs.spline(x[:100], y[:100])

start = time.perf_counter()
fit = fs.spline(x, y)
print(f"{fit.n:,} rows: df {fit.df:.1f}, in {time.perf_counter() - start:.2f} s")

figure = fit.plot(kind="prediction").figure
figure.set_size_inches(9, 2.8)
figure.savefig("quickstart.png", dpi=100)
print("Saved quickstart.png")
