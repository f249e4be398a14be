"""Running independent work on several cores. The compiled kernels release the interpreter."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

CORES = os.cpu_count() or 1

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def one_blas_thread(function: Function) -> Function:
    """On small matrices, BLAS threads only wait for each other: for long, on a busy machine."""
    return threadpool_limits.wrap(1)(function)


def at_once(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """The jobs' results. All but the first run in threads that Ctrl-C does not wait for."""

    def run(job: Callable[[], Result], future: Future[Result]) -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    futures: list[Future[Result]] = [Future() for _ in jobs[1:]]
    for job, future in zip(jobs[1:], futures, strict=True):
        threading.Thread(target=run, args=(job, future), daemon=True).start()
    return [jobs[0](), *(future.result() for future in futures)]
