"""Checking an installation, and clearing a workspace of what can be made again."""
