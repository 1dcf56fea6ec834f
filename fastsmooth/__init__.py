"""Exact smoothing splines, local regression and additive models in linear time."""
