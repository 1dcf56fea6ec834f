"""The compiled parts of regression and additive models."""
