"""Running one job for each of many items, in threads and under a progress bar."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


@dataclass(frozen=True)
class Workers:
    """A runner of parallel jobs, which uses threads.

    `jobs` is how many jobs run at once. `progress` turns on a progress bar.
    """

    jobs: int = 1
    progress: bool = False
    # This runs one job and returns its result. A cluster supplies a function that first picks a worker for the job.
    place: Callable[[Callable[[], Any]], Any] = lambda job: job()

    def results(
        self, job: Callable[[Item], Output], items: Sequence[Item], title: str, abort: Callable[[], None] = lambda: None
    ) -> Generator[Output, None, None]:
        """Call `job` on each item, and yield each result as soon as it is ready.

        `title` labels the progress bar.

        The run stops early if a job raises or the caller closes the generator. The waiting jobs are then cancelled, and
        `abort` is called. `abort` must make the running jobs return.
        """
        from tqdm import tqdm

        # With `disable=None`, tqdm shows the bar only on a terminal.
        bar = tqdm(total=len(items), desc=title, unit="", disable=None if self.progress else True)
        with bar, ThreadPoolExecutor(self.jobs) as pool:
            try:
                # No variable holds the list of futures, so that each result can be freed once it has been used.
                for future in as_completed([pool.submit(self.place, partial(job, item)) for item in items]):
                    yield future.result()
                    bar.update()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                abort()
                raise
