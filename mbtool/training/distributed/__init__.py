"""Sharing a step among several devices or machines."""
