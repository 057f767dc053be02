"""Comparisons of runs, what a run has learned, and the papers' tables."""
