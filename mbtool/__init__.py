"""Bayesian few-shot learning: new classes from a few uneven examples, with honest confidence."""

__version__ = "0.3.0"
