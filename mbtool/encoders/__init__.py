"""Pretrained encoders: a file for each family, their weights, and the cache of their features."""
