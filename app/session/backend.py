"""The door to all that needs torch: opening tabs, answering the viewer, and handing each event its tab."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from cachetools import LRUCache

from eqyolo.data.dataset import Dataset
from eqyolo.data.pictures import read_picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.model import Model
from eqyolo.inference.results import as_json
from eqyolo.models.shipped import SHIPPED
from eqyolo.progress import Progress, silent

from ..messages import explain_error
from ..samples import SAMPLES, TOUR
from ..settings import Selection, Settings
from . import viewport
from .audits import Audits
from .frames import Frame, overlays
from .gallery import Gallery
from .inspector import Inspector
from .links import open_link, write_link
from .scenes import BEST_OF_FOUR, Scenes
from .scheduler import Job, Scheduler
from .store import GIVEN_DATA, Store, family_of
from .subjects import subjects_of
from .tab import Tab
from .visitors import Visitor

MAX_TABS = 2000
SLOW_IMPORTS = ("eqyolo.figures.views.draw", f"{__package__}.sheets", "eqyolo.figures.overlay", "captum.attr")
COLOUR_MAP = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1].ravel().tolist()

ModelSource = str | Path | Model


@dataclass(frozen=True)
class Page:
    """A tab, as one request sees it."""

    tab: Tab
    inspector: Inspector
    gallery: Gallery
    saving: list[Job]  # the files that are being made
    serial: int = 0
    progress: Progress = silent

    @property
    def settings(self) -> Settings:
        """The tab's present settings."""
        return self.tab.settings

    @property
    def scenes(self) -> Scenes:
        """What changes its picture and models."""
        return Scenes(self.tab, self.serial, self.progress)

    @property
    def audits(self) -> Audits:
        """What runs and lists the visitor's audits."""
        return Audits(self.tab)

    def set(self, **changes: Any) -> None:
        """Change settings, unless a newer request has already changed them."""
        self.tab.set(self.serial, **changes)

    def show_view(self, name: str) -> None:
        """Choose a view, and start on it while the browser is still asking for it."""
        self.set(view=name)
        if self.settings.view != "grids":
            self.inspector.start()

    def zoom_to(self, scale: float) -> None:
        """Set the scale, and keep the middle of the window in place."""
        viewport.zoom_to(self.tab, self.serial, scale)

    def resize_window(self, side: int) -> None:
        """Give the window this side, or with 0 keep the models on the whole picture."""
        if side:
            viewport.move_window(self.tab, self.serial, window_side=side, whole=False)

    def shift_by(self, pixels: int) -> None:
        """Slide the picture along the chosen axis."""
        viewport.shift_by(self.tab, self.serial, pixels)

    def open_link(self, fragment: str, dataset_id: str | None = None) -> None:
        """Take the settings from a link's fragment. `dataset_id` says where its picture lies."""
        open_link(self.scenes, fragment, dataset_id)

    def go_to_step(self, index: int) -> None:
        """Set the page up for a step of the tour. Past either end, close the tour."""
        self.tab.layout.tour_step = index if 0 <= index < len(TOUR) else None
        if self.tab.layout.tour_step is not None:
            self.open_link(TOUR[index].link)
            self.tab.effects.append(("glide", TOUR[index].angle))


def _attempt(tab: Tab, step: Callable[[], None]) -> None:
    try:
        step()
    except Exception as error:
        tab.warn(explain_error(error))


class Backend:
    """One app's models, visitors and tabs."""

    def __init__(
        self, left: ModelSource | None, right: ModelSource | None, dataset: Dataset | None, data_options: Mapping
    ) -> None:
        self.store, self.scheduler = Store(dataset, data_options), Scheduler()
        self._pages: LRUCache[str, Page] = LRUCache(MAX_TABS)
        self._warmed = False
        named = [None if source is None else self.store.give_model(source) for source in (left, right)]
        given, nobody = named[0] or named[1], Visitor()
        family = (
            self.store.model_family(nobody, given) if given else family_of(dataset.class_names) if dataset else "digits"
        )
        self._opening = Settings(picture=f"{GIVEN_DATA}:0" if dataset else SAMPLES[family])
        if given and family == "everyday" and not all(named):
            self._opening = self._opening.changed(models=(given, given), turns=BEST_OF_FOUR)
        else:  # a side that is not named gets the shipped model that suits the other side, or the data
            shipped = "digits" if family == "digits" else "aerial"
            suffix = "-aug" if given in SHIPPED and given.endswith("-aug") else ""
            models = named[0] or f"{shipped}-yolo{suffix}", named[1] or f"{shipped}-eq{suffix}"
            self._opening = self._opening.changed(models=models)
        for model_id in self._opening.models:
            self.store.model(nobody, model_id)

    def close(self) -> None:
        """Stop all jobs, and delete the uploads."""
        self.scheduler.close()
        self.store.close()

    def page(self, ticket: Mapping[str, Any], progress: Progress = silent) -> Page | None:
        """Return the tab that a request names, if it is still kept."""
        with self.store.lock:
            page = self._pages.get(str(ticket.get("tab")))
        if page is None:
            return None
        self.store.touch(page.tab.visitor)
        return replace(page, serial=int(ticket.get("serial", 0)), progress=progress)

    def open_tab(self, visitor_id: str | None, previous_id: str | None, link: str) -> dict[str, Any]:
        """Start a tab: as a link says, or as the tab was before a reload, or as the app opens."""
        visitor, previous = self.store.visitor(visitor_id), self.page({"tab": previous_id})
        if previous and not visitor_id:
            visitor = previous.tab.visitor
        tab = Tab(self.store, self.scheduler, visitor, self._opening)
        page = Page(tab, Inspector(tab), Gallery(tab), [])
        if previous and previous.tab.visitor is visitor:
            tab.settings, tab.picture = previous.settings, previous.tab.picture
            tab.layout = replace(previous.tab.layout, dialog=None)
            tab.turn_to(tab.settings.angle)
            tab.open_page(tab.layout.page)
            previous.inspector.cancel()
        opening = {"models": self._opening.models, "turns": self._opening.turns}
        steps = [
            partial(page.scenes.show, self._opening.picture, changes=opening),
            partial(page.scenes.show, SAMPLES["digits"]),
        ]
        if link.strip("#"):
            _attempt(tab, partial(page.open_link, link))
        for step in steps:  # each is the fallback for what came before
            if not tab.picture.name:
                _attempt(tab, step)
        with self.store.lock:
            self._pages[tab.id] = page
        return {"tab": tab.id, "visitor": visitor.id, "colourMap": COLOUR_MAP}

    def frame(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Apply what the user did in the viewer, and return the frame, with what else the browser must know."""
        page = self.page(request)
        if page is None:
            return {"expired": True, "retry": True, "error": "The app has restarted. Opening it again…"}
        tab, reply = page.tab, dict[str, Any]()
        tab.dark, tab.idle_since = bool(request.get("dark")), math.inf
        try:
            viewport.apply_changes(tab, page.serial, viewport.ViewerChanges.model_validate(request["changes"]))
            frame = Frame(tab, tab.settings)
            with self.scheduler.frame():
                reply["frame"] = frame.describe()
            if frame.scene_key != request.get("scene"):
                reply["scene"] = frame.scene()
            self._copy_link(tab)
        except Exception as error:
            reply = {"error": explain_error(error)}
        audit, tab.idle_since = page.audits.shown, time.monotonic()
        reply["keys"] = {
            "controls_changed": tab.revision,
            "view_changed": page.inspector.key(tab.settings),
            "gallery_changed": page.gallery.key,
            "audit_changed": page.audits.shown_id if audit and audit.is_running else None,
            "warned": tab.warning_count or None,
        }
        self._warm_up_soon()
        return reply | {"fragment": tab.fragment, "effects": [tab.effects.popleft() for _ in range(len(tab.effects))]}

    @staticmethod
    def _copy_link(tab: Tab) -> None:
        """The link is written here, after the viewer's last changes, so that it is that of the frame on screen."""
        if tab.wants_link:
            tab.wants_link = False
            try:
                tab.fragment = write_link(tab)
                tab.effects.append(("copy", None))
            except EqyoloError as error:
                tab.warn(str(error))

    def _warm_up_soon(self) -> None:
        """While a newcomer reads the first screen, import what a first click would wait for."""
        if not self._warmed:
            self._warmed = True
            timer = threading.Timer(0.3, lambda: [import_module(name) for name in SLOW_IMPORTS])
            timer.daemon = True
            timer.start()

    def grad_cam(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Return both sides' Grad-CAM for the cell under the pointer. The tab's selection stays as it is."""
        page = self.page(request)
        if page is None:
            return {}
        settings = page.settings.changed(angle=request["angle"], selection=Selection(**request["selection"]))
        with self.scheduler.frame():
            subjects = subjects_of(page.tab, settings)
            return {"overlays": self.scheduler.passes.submit(overlays, subjects, settings).result()}

    def detect(self, path: Path, name: str, model_name: str, angle: object) -> dict[str, Any]:
        """Return one picture's entry of `eqyolo detect --json`, for a model that all visitors are offered."""
        nobody = Visitor()
        offered = dict(self.store.model_choices(nobody))
        if model_name not in offered:
            raise EqyoloError(f"There is no model '{model_name}' here. Choose one of {', '.join(offered)}.")
        if not isinstance(angle, int | float):
            raise EqyoloError(f"The angle must be a number of degrees, not {angle!r}.")
        return as_json(name, self.store.model(nobody, offered[model_name]).detect(read_picture(path, name=name), angle))
