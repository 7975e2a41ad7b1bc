"""Sharing two cores among visitors: frames go first come, first served, and long jobs give way to them."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from eqyolo.errors import EqyoloError
from eqyolo.progress import Progress

MAX_VISITORS = 20  # who asked for something within the last ACTIVE_SECONDS
ACTIVE_SECONDS = 10
JOB_THREADS = 4
GIVE_WAY_SECONDS = 0.4  # the longest that a job's step waits for frames, so that it too moves on
FRAME_GAP_SECONDS = 0.06  # between one frame of a drag and the next
REPORT_SECONDS = 0.1

Result = TypeVar("Result")
Job = Callable[[Progress, Callable[[str], None]], Any]


class Crowded(EqyoloError):
    pass


class _Cancelled(Exception):
    pass


def unexpected(error: BaseException) -> str:
    """Log a fault of our own, and return a line for the page."""
    logging.getLogger("eqyolo").error("A request failed", exc_info=error)
    return f"Something went wrong ({type(error).__name__}). The app's terminal has the details."


class Scheduler:
    def __init__(self) -> None:
        self._frames = ThreadPoolExecutor(1, "frame")  # one frame's two models fill the cores
        self._jobs = ThreadPoolExecutor(JOB_THREADS, "job")
        self._last_seen: dict[str, float] = {}
        self._frames_waiting = 0
        self._frame_ended = 0.0
        self._closing = threading.Event()

    def admit(self, visitor: str) -> None:
        now = time.monotonic()
        self._last_seen = {each: seen for each, seen in self._last_seen.items() if now - seen < ACTIVE_SECONDS}
        if visitor not in self._last_seen and len(self._last_seen) >= MAX_VISITORS:
            raise Crowded(f"{MAX_VISITORS} visitors are using this app, which is its limit. Try again in a moment.")
        self._last_seen[visitor] = now

    async def frame(self, work: Callable[[], Result]) -> Result:
        self._frames_waiting += 1
        try:
            return await asyncio.wrap_future(self._frames.submit(work))
        finally:
            self._frames_waiting -= 1
            self._frame_ended = time.monotonic()

    def _give_way(self) -> None:
        deadline = time.monotonic() + GIVE_WAY_SECONDS
        while (now := time.monotonic()) < deadline and (
            self._frames_waiting or now - self._frame_ended < FRAME_GAP_SECONDS
        ):
            time.sleep(0.01)

    async def stream(self, job: Job) -> AsyncIterator[str]:
        """Yield lines of JSON: progress, then a result or an error. If the reader leaves, the job stops."""
        cancelled, status = threading.Event(), dict[str, Any](progress=0.0, messages=[])

        def progress(done: int, total: int) -> None:
            status["progress"] = done / max(total, 1)
            if done < total:
                self._give_way()
            if cancelled.is_set() or self._closing.is_set():
                raise _Cancelled

        def run() -> str:
            try:
                return json.dumps({"result": job(progress, status["messages"].append)}, allow_nan=False)
            except _Cancelled:
                return json.dumps({"error": "The app is shutting down."})
            except EqyoloError as error:
                return json.dumps({"error": str(error), "kind": type(error).__name__})
            except Exception as error:
                return json.dumps({"error": unexpected(error)})

        running = asyncio.wrap_future(self._jobs.submit(run))
        try:
            while not (await asyncio.wait([running], timeout=REPORT_SECONDS))[0]:
                yield json.dumps(status) + "\n"
            yield running.result() + "\n"
        finally:
            cancelled.set()
            running.cancel()

    def stop_jobs(self) -> None:
        self._closing.set()

    def close(self) -> None:
        self.stop_jobs()
        for pool in (self._frames, self._jobs):
            pool.shutdown(cancel_futures=True)
