"""Sharing the cores among visitors: frames go first come, first served, and long jobs give way to them."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from ..messages import Superseded

GIVE_WAY_SECONDS = 0.4  # the longest that a job waits for frames, so that it too moves on
WORK_SECONDS = 0.12  # how long a job works between two such waits
FRAME_GAP_SECONDS = 0.06  # between one frame of a drag and the next

Result = TypeVar("Result")


class Scheduler:
    """The app's threads."""

    def __init__(self) -> None:
        self.passes = ThreadPoolExecutor(2, "pass")  # one frame's two models fill the cores
        self.views = ThreadPoolExecutor(12, "view")  # so that a quick view does not queue behind others' long ones
        self.audits = ThreadPoolExecutor(2, "audit")
        self.closed = False
        self._frames: set[object] = set()
        self._frame_ended = 0.0

    @contextmanager
    def frame(self) -> Iterator[None]:
        """Have jobs give way while a frame is computed."""
        self._frames.add(token := object())
        try:
            yield
        finally:
            self._frames.discard(token)
            self._frame_ended = time.monotonic()

    def give_way(self) -> None:
        """Wait while frames are being computed, for at most `GIVE_WAY_SECONDS`."""
        deadline = time.monotonic() + GIVE_WAY_SECONDS
        while (now := time.monotonic()) < deadline and (self._frames or now - self._frame_ended < FRAME_GAP_SECONDS):
            time.sleep(0.01)

    def close(self) -> None:
        """Drop waiting work, and have running jobs stop at their next step."""
        self.closed = True
        for pool in (self.passes, self.views, self.audits):
            pool.shutdown(wait=False, cancel_futures=True)


class Job(Generic[Result]):
    """Long work in a thread, which can be watched and cancelled.

    Attributes:
        share: How much of it is done, from 0 to 1.
        preface: What it can say at once, if anything.
        partial: The latest thing that it has to show before its result, if anything.
        future: Its result or error.
    """

    def __init__(self, scheduler: Scheduler, pool: ThreadPoolExecutor, work: "Callable[[Job[Result]], Result]") -> None:
        self.share = 0.0
        self.preface: Any = None
        self.partial: Any = None
        self.cancelled = False
        self.started = self._worked_since = time.monotonic()
        self._scheduler = scheduler
        self.future: Future[Result] = pool.submit(work, self)

    def progress(self, done: int, total: int) -> None:
        """The work's `Progress` callback."""
        self.share = done / max(total, 1)
        if done < total and time.monotonic() - self._worked_since > WORK_SECONDS:
            self._scheduler.give_way()
            self._worked_since = time.monotonic()
        # Python waits for its pools' threads before it exits, so a job must end with the main thread.
        if self.cancelled or self._scheduler.closed or not threading.main_thread().is_alive():
            raise Superseded

    def cancel(self) -> None:
        """Drop the job, or have it stop at its next step."""
        self.cancelled = True
        self.future.cancel()
