"""Kernels that tell what noise a series has: shared by neighbours, or of unequal variance."""
