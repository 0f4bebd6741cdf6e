"""Running one job for each of many items, under a progress bar."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    progress: bool = False
    place: Callable[[Callable[[], Any]], Any] = lambda job: job()  # does one job, on whichever machine

    def results(
        self, job: Callable[[T], R], items: Sequence[T], doing: str, abort: Callable[[], None] = lambda: None
    ) -> Generator[R, None, None]:
        """As they finish. If the caller stops early, `abort` must make the running jobs return."""
        from tqdm import tqdm

        bar = tqdm(total=len(items), desc=doing, unit="", disable=None if self.progress else True)
        with bar, ThreadPoolExecutor(self.jobs) as pool:
            try:
                for future in as_completed([pool.submit(self.place, partial(job, item)) for item in items]):
                    yield future.result()
                    bar.update()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                abort()
                raise
