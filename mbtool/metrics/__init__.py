"""Scores that are computed from arrays of predictions."""
