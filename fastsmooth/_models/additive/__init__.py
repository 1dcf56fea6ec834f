"""Smooth terms: exact backfitting, helped by a small dense model that couples the terms."""
