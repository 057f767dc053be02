"""Bayesian TAML: the method, its inference network, and that network's set encoder."""

from mbtool.methods.taml.method import Taml, draw

__all__ = ["Taml", "draw"]
