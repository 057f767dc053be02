"""SImBa: the method, and its generator and discriminator."""

from mbtool.methods.simba.method import Simba, complexity

__all__ = ["Simba", "complexity"]
