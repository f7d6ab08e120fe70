"""Long calls: their progress on a terminal, and Ctrl-C."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import TypeVar

from ._library import Error, ProgressCallback, text

T = TypeVar("T")


class Progress:
    """Follows one long call. `callback` is for the library."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_over = self._is_shown = False
        self._cancel: Callable[[], None] | None = None
        self.callback = ProgressCallback(self._report)

    def _report(self, _: int, activity: bytes, done: int, total: int) -> bool:
        with self._lock:
            if not self._is_over and sys.stderr and sys.stderr.isatty():
                self._is_shown = True
                self._show(f"clfuse: {text(activity)} {done}/{total}")
            return self._is_over

    def _show(self, line: str) -> None:
        print(f"\r{line}\033[K", end="", file=sys.stderr, flush=True)

    def raise_if_cancelled(self) -> None:
        if self._is_over:
            raise Error("cancelled", "cancelled")

    @contextmanager
    def cancelled_by(self, cancel: Callable[[], None]) -> Iterator[None]:
        """Has Ctrl-C call `cancel` while the block runs, for work that makes no reports."""
        with self._lock:
            self.raise_if_cancelled()
            self._cancel = cancel
        try:
            yield
        finally:
            with self._lock:
                self._cancel = None

    def follow(self, task: Callable[[], T]) -> T:
        """Runs a task on a thread of its own.

        Python handles no signal during a call into C, and a driver's compiler cannot be stopped.
        So Ctrl-C ends the wait here at once, and the task at its next report.
        """
        outcome: futures.Future[T] = futures.Future()

        def work() -> None:
            try:
                outcome.set_result(task())
            except BaseException as error:  # noqa: BLE001
                outcome.set_exception(error)

        try:
            # As a daemon, it could be in the compiler while exit handlers take that apart.
            threading.Thread(target=work, name="clfuse", daemon=False).start()
            while not outcome.done():  # Windows interrupts no wait.
                futures.wait([outcome], timeout=0.1)
            return outcome.result()
        finally:
            with self._lock:
                self._is_over = True
                if self._cancel:
                    self._cancel()
                if self._is_shown:
                    self._show("")
