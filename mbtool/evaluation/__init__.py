"""Run a method over episodes, and score what it predicts."""
