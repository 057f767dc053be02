"""Bayesian few-shot learning: new classes from a few uneven examples, with honest confidence."""

import sys

from mbtool.moved import MovedModules

__version__ = "0.1.0"

sys.meta_path.append(MovedModules())
