"""Learners: what a method adapts to a task, on top of a backbone."""
