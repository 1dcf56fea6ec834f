"""Penalised regression on blocks, the choice of their smoothness, and their exact refinement."""
