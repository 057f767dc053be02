"""The running process: its devices, threads, signals and progress."""
