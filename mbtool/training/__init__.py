"""The outer training loop, which every method shares."""
