"""Plots. They take plain data, and import no result."""
