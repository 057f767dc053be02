"""The devices that --device asks for. They are checked here, before TensorFlow loads."""

import re
from typing import NamedTuple

from mbtool.errors import UsageError

MOST_CPUS = 64


class DeviceRequest(NamedTuple):
    kind: str | None = None  # "CPU" or "GPU"; None takes a GPU if there is one
    numbers: tuple[int, ...] | None = (0,)  # None for all that there are
    deterministic: bool = False


def parse_devices(text: str) -> DeviceRequest:
    """Parse a value of --device: auto, cpu, gpu, gpu:1, gpu:0,1 or gpu:all."""
    if text.lower() == "auto":
        return DeviceRequest()
    found = re.fullmatch(r"(CPU|GPU)(?::(ALL|\d{1,3}(?:,\d{1,3})*))?", text.upper())
    if not found or found.groups() == ("CPU", "ALL"):
        raise UsageError(
            f"'{text}' names no device.", "Write auto, cpu, gpu, gpu:1, gpu:0,1 or gpu:all."
        )
    kind, listed = found[1], found[2] or "0"
    numbers = None if listed == "ALL" else tuple(sorted({int(each) for each in listed.split(",")}))
    if kind == "CPU" and numbers and len(numbers) > MOST_CPUS:
        raise UsageError(f"'{text}' names too many devices.", f"Name at most {MOST_CPUS}.")
    return DeviceRequest(kind, numbers)
