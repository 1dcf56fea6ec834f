"""Kernels for local regression. `curve.py` is the way in for one predictor."""
