"""Reading ahead in a thread, which works while TensorFlow takes a step."""

from collections import deque
from collections.abc import Iterator
from typing import TypeVar

from mbtool.process.threads import thread_pool

Item = TypeVar("Item")


def prefetched(items: Iterator[Item], depth: int) -> Iterator[Item]:
    """Yield the items in order, reading `depth` ahead. An error is raised at its item's turn."""
    with thread_pool(1) as reader:
        ahead = deque(reader.submit(next, items, None) for _ in range(depth))
        while (item := ahead.popleft().result()) is not None:
            ahead.append(reader.submit(next, items, None))
            yield item
