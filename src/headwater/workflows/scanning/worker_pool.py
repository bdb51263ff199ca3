"""Works through a scan's tables, a few at a time, leaving to other scanners those that they hold."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from headwater.store.database import Leases

_T = TypeVar("_T")
_PAUSE_SECONDS = 1


def work_through(names: Sequence[str], work: Callable[[str], _T], leases: Leases, workers: int) -> dict[str, _T]:
    """A table that is held is come back to: by then it has been scanned, or its holder has died."""
    done: dict[str, _T] = {}

    def attempt(name: str) -> None:
        if leases.take(name):
            done[name] = work(name)
            leases.release(name)

    pool = ThreadPoolExecutor(workers)
    try:
        while True:
            list((pool.map if workers > 1 else map)(attempt, [name for name in names if name not in done]))
            if len(done) == len(names):
                return {name: done[name] for name in names}
            time.sleep(_PAUSE_SECONDS)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
