"""The run folder: settings, checkpoints and the log."""
