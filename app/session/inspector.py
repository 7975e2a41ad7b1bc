"""The view beside the panels: computing it without holding up the slider, keeping it up to date, and saving it."""

import asyncio
import hashlib
import time
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from typing import Any

from eqyolo.data.dataset import Dataset
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.catalogue import VIEWS
from eqyolo.figures.views.options import Choices, ViewOptions, choices_for, fit_options

from ..messages import Superseded, explain_error
from ..settings import Settings
from .scheduler import Job
from .subjects import cut, subjects_of
from .tab import Tab

POLL_SECONDS = 0.04
PAUSE_SECONDS = 0.3  # once the slider has rested this long, a view of an earlier angle is given up
PATIENCE_SECONDS = 2  # while it moves, such a view gets this long to fill in
FIRST_PARTIAL_SECONDS, PARTIAL_SECONDS = 0.1, 1.2  # the browser takes a while to draw each
MOVING = ("angle", "shift")

_recent: deque["Run"] = deque(maxlen=48)  # bounds the sheets that idle tabs hold


@dataclass(eq=False)
class Run:
    """One computation of a view. Its job gives a sheet, or a line that says why there is none."""

    settings: Settings
    key: str
    job: Job[Sheet | str]
    needed: bool = False  # something other than the screen waits for it

    @property
    def outcome(self) -> Sheet | str:
        """Its sheet, or why there is none. Waits for the job."""
        return "Cancelled." if self.job.future.cancelled() else self.job.future.result()


class Inspector:
    """One tab's view.

    Attributes:
        chosen: What the last sheet settled where the options left it open.
    """

    def __init__(self, tab: Tab) -> None:
        self.tab = tab
        self.chosen: dict[str, Any] = {}
        self._attempt = 0
        self._view_shown = "grids"
        self._run: Callable[[], Run | None] = lambda: None

    def _asked(self, settings: Settings) -> dict[str, Any]:
        layer, field = (getattr(settings, name) for name in settings.layer_names)
        many = "layers" in VIEWS[settings.view].controls
        asked = {"layers": settings.sheet_layers if many else (layer,) if layer else (), "field": field}
        return asked | {
            name: getattr(settings, name) for name in ("target", "signed", "close_up", "stabilised", "axis")
        }

    def key(self, settings: Settings, ignoring: tuple[str, ...] = ()) -> str:
        """Return a digest of all that the present view depends on."""
        if settings.view == "grids":  # the viewer draws it from the frame
            return "grids"
        view, asked = VIEWS[settings.view], self._asked(settings)
        asked |= {"layer": asked["layers"], "class_name": settings.class_name}
        asked["dataset"] = self.tab.store.dataset_ids(self.tab.visitor)
        values = [asked[name] for name in view.controls]
        values += [getattr(settings, name) for name in view.follows if name not in ignoring]
        values += [view.name, settings.picture, settings.paper, settings.crop, settings.scale, settings.models]
        values += [settings.turns, settings.iou if "conf" in view.follows else None, self.tab.dark, self._attempt]
        return hashlib.blake2s(repr(values).encode(), digest_size=8).hexdigest()

    def options(self, settings: Settings) -> ViewOptions:
        """Return the view's options, without any that these models lack."""
        options = ViewOptions(**self._asked(settings), conf=settings.conf, iou=settings.iou)
        return fit_options(settings.view, self.tab.models(settings), options)

    def choices(self) -> Choices:
        """Return what the view's menus offer."""
        settings = self.tab.settings
        return choices_for(settings.view, self.tab.models(settings), self.options(settings))

    def _examples(self, settings: Settings) -> Dataset | None:
        """Return the picture's own data set, or else the first whose classes both models know."""
        store, visitor, own = self.tab.store, self.tab.visitor, settings.picture.partition(":")[0]
        for dataset_id in sorted(store.dataset_ids(visitor), key=lambda each: each != own):
            dataset = store.dataset(visitor, dataset_id)
            if dataset.labelled and all(
                any(find_class(name, dataset.class_names) is not None for name in model.class_names)
                for model in self.tab.models(settings)
            ):
                return dataset
        return None

    def _draw(self, settings: Settings, job: Job) -> Sheet | str:
        from eqyolo.figures.views.draw import draw_view, preface  # so that the first screen does not wait for them

        view = VIEWS[settings.view]
        try:
            options = self.options(settings)
            if "dataset" in view.controls:
                options = replace(options, dataset=self._examples(settings))
            subjects = subjects_of(self.tab, settings if "shift" in view.follows else settings.changed(shift=(0, 0)))
            job.preface = preface(view.name, subjects)
            return draw_view(view.name, subjects, options, job.progress, lambda sheet: setattr(job, "partial", sheet))
        except Superseded:
            return "Cancelled."
        except Exception as error:
            return explain_error(error)

    def _new_run(self, settings: Settings) -> Run:
        scheduler = self.tab.scheduler
        return Run(settings, self.key(settings), Job(scheduler, scheduler.views, lambda job: self._draw(settings, job)))

    def start(self) -> Run:
        """Return the run for the present settings. It is started if need be, in place of any other."""
        with self.tab.lock:
            settings, run = self.tab.settings, self._run()
            if run is None or run.key != self.key(settings):
                self.cancel()
                if run and run in _recent:
                    _recent.remove(run)
                _recent.append(run := self._new_run(settings))
                self._run = weakref.ref(run)
            return run

    def cancel(self) -> None:
        """Stop the present run, unless a file is waiting for it."""
        if (run := self._run()) and not run.needed:
            run.job.cancel()

    def retry(self) -> None:
        """Have the view computed afresh, by changing its key."""
        self._attempt += 1

    def _is_overtaken(self, run: Run) -> bool:
        settings, now = self.tab.settings, time.monotonic()
        if self.key(settings) == run.key:
            return False
        if self.key(settings, MOVING) != self.key(run.settings, MOVING):
            return True
        has_shown = run.job.partial is not None and now - run.job.started > PATIENCE_SECONDS
        return has_shown or now - self.tab.idle_since > PAUSE_SECONDS

    async def follow(self) -> AsyncIterator[tuple[Run | None, Sheet | str | None]]:
        """Yield the run for the present settings, and what it has to show, until it ends. None is the grids.

        If the settings change meanwhile, the viewer asks again. So views come no faster than the browser draws them.
        """
        if self.tab.settings.view == "grids":
            self.cancel()
            self._run, self._view_shown = lambda: None, "grids"
            yield None, None
            return
        run = self.start()
        waiting, partial, due = asyncio.wrap_future(run.job.future), None, run.job.started + FIRST_PARTIAL_SECONDS
        while not (await asyncio.wait([waiting], timeout=POLL_SECONDS))[0]:
            if self._is_overtaken(run):
                return
            if self._view_shown != run.settings.view and run.job.preface:  # first, since pictures are slow to draw
                self._view_shown, due = run.settings.view, time.monotonic() + FIRST_PARTIAL_SECONDS
                yield run, run.job.preface
            if run.job.partial is not partial and time.monotonic() > due:
                now = time.monotonic()  # each waits twice as long as the last, so a slow browser is never swamped
                partial, due = run.job.partial, now + max(now - run.job.started, PARTIAL_SECONDS)
            yield run, partial
        if self.key(self.tab.settings, MOVING) == self.key(run.settings, MOVING):
            if isinstance(sheet := run.outcome, Sheet) and sheet.chosen != self.chosen:
                self.chosen = sheet.chosen
                self.tab.revision += 1
            self._view_shown = run.settings.view
            yield run, sheet

    def sheet(self) -> Sheet:
        """Return the very sheet that is on screen, or wait for the one that is on its way there."""
        run = self._new_run(self.tab.settings) if self.tab.settings.view == "grids" else self.start()
        run.needed = True
        if isinstance(outcome := run.outcome, str):
            raise EqyoloError(f"This view has nothing to show: {outcome}")
        return outcome

    def go_to_worst_angle(self) -> None:
        """Turn to where the selected object scores least. A plot of another object or model has no say."""
        asked = self.key(self.tab.settings, MOVING)
        angle = self.sheet().chosen.get("worst_angle")
        if isinstance(angle, int | float) and asked == self.key(self.tab.settings, MOVING):
            self.tab.turn_to(angle)

    def file(self, kind: str, titles: bool) -> bytes:
        """Return the view as `png`, `svg`, `pdf`, `npz` or `csv`."""
        sheet = self.sheet()
        if kind == "csv":
            return sheet.csv().encode("utf-8-sig")
        return sheet.npz() if kind == "npz" else sheet.render(kind, titles)

    def animate(self) -> Job[bytes]:
        """Start on a GIF of a full turn of the window."""
        from eqyolo.figures.animation import animate_turn

        tab, settings = self.tab, self.tab.settings
        turns, merge = [settings.turns_of(side)[0] for side in (0, 1)], [settings.turns_of(side)[1] for side in (0, 1)]
        arguments = (
            tab.models(settings),
            cut(tab, settings, settings.window),
            settings.scale,
            settings.conf,
            settings.iou,
        )
        return Job(tab.scheduler, tab.scheduler.views, lambda job: animate_turn(*arguments, turns, job.progress, merge))
