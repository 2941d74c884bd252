"""Work on the next photos in threads, while the caller is busy with the present one."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
AHEAD_PHOTOS, AHEAD_PIXELS = 8, 16_000_000


def read_ahead(jobs: Iterator[Callable[[], T]], pixels_of: Callable[[T], int], threads: int) -> Iterator[T]:
    """The jobs' results in order. Those waiting, judged by the latest, stay within AHEAD_PIXELS."""
    ahead: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def keep_ahead(depth: int) -> None:
            ahead.extend(map(pool.submit, islice(jobs, max(0, depth - len(ahead)))))

        keep_ahead(1)
        while ahead:
            result = ahead.popleft().result()
            if pixels := pixels_of(result):
                keep_ahead(min(AHEAD_PHOTOS, AHEAD_PIXELS // pixels))
            yield result
            del result  # or its photo would stay in memory while the next is decoded
            keep_ahead(1)
