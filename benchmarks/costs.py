"""The time and peak memory of a Python process."""

import os
import subprocess
import sys
import time
from pathlib import Path

# A child's peak starts at its parent's size, so a small process stands between.
GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def cost(
    *arguments: object, stdin: Path | None = None, python: str = sys.executable
) -> dict[str, float]:
    command = [sys.executable, "-c", GO_BETWEEN, python, *map(str, arguments)]
    start = time.perf_counter()
    with (stdin or Path(os.devnull)).open() as lines:
        peak = float(subprocess.check_output(command, stdin=lines))
    return {"seconds": time.perf_counter() - start, "peak_gigabytes": peak}
