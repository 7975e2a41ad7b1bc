"""One open page: its settings, and what Python has still to tell its browser."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from eqyolo.inference.model import Model

from ..settings import AuditForm, Settings
from .scheduler import Scheduler
from .store import Store
from .visitors import Visitor, new_id


@dataclass(frozen=True)
class PictureInfo:
    """What the page says about its picture."""

    name: str = ""
    labelled: bool = False
    notes: tuple[str, ...] = ()  # from reading it
    mismatch: str = ""  # why the models do not suit it, if they do not


@dataclass
class Layout:
    """Which parts of the page are open."""

    page: str = "explore"
    dialog: str | None = None
    side: int | None = 0  # that a new model is for; None is the audit's form
    tour_step: int | None = None
    gallery_data: str | None = None
    gallery_page: int = 0
    gallery_labels: bool = True
    audit_form: AuditForm = field(default_factory=AuditForm)
    audit: str | None = None  # the one on show


class Tab:
    """The state behind one browser tab.

    Requests carry a serial number, given when the user acted. A setting keeps the value of the latest act, in
    whatever order requests arrive or end.

    Attributes:
        revision: Grows whenever a control may need to change.
        effects: What the viewer is to do when it next gets a frame: each a name and a value.
        warnings: Lines that wait to be shown.
        sent: The properties that each Gradio component has in the browser, by the component's id.
    """

    def __init__(self, store: Store, scheduler: Scheduler, visitor: Visitor, settings: Settings) -> None:
        self.id, self.store, self.scheduler, self.visitor = new_id(), store, scheduler, visitor
        self.settings, self.picture, self.layout = settings, PictureInfo(), Layout()
        self.lock = threading.RLock()
        self.revision = self.warning_count = 0
        self.idle_since = time.monotonic()  # infinite while a frame is computed
        self.dark = self.wants_link = False
        self.fragment = ""  # what the address bar holds, while that describes the settings
        self.effects: deque[tuple[str, Any]] = deque(maxlen=10)
        self.warnings: deque[str] = deque(maxlen=10)
        self.sent: dict[int, dict[str, Any]] = {}
        self.timings: dict[int, tuple[object, deque[float]]] = {}
        self._serials: dict[str, int] = {}

    def is_overtaken(self, topic: str, serial: int) -> bool:
        """Return whether a later act has already settled this topic."""
        return self.settled_by(topic) > serial

    def settled_by(self, topic: str) -> int:
        """Return the serial number of the act that last settled a topic."""
        return self._serials.get(topic, 0)

    def claim(self, topic: str, serial: int) -> bool:
        """Settle a topic, unless a later act has. Return whether it was this act's to settle."""
        with self.lock:
            if not self.is_overtaken(topic, serial):
                self._serials[topic] = serial
            return self._serials[topic] == serial

    def set(self, serial: int, **changes: Any) -> None:
        """Change those of these settings that no later act has changed."""
        with self.lock:
            self.force(**{name: value for name, value in changes.items() if self.claim(name, serial)})

    def force(self, **changes: Any) -> None:
        """Change settings, whatever else has."""
        with self.lock:
            before, self.settings = self.settings, self.settings.changed(**changes)
            if before != self.settings:
                self.fragment = ""
                self.revision += changes.keys() != {"angle"}  # no Gradio control shows the angle

    def turn_to(self, angle: float) -> None:
        """Set the angle, and move the browser's slider there."""
        self.force(angle=angle)
        self.effects.append(("turn", angle))

    def open_page(self, name: str) -> None:
        """Show `explore` or `audit` in the browser."""
        self.layout.page = name
        self.effects.append(("open", name))

    def warn(self, text: str) -> None:
        """Queue a line for the visitor."""
        self.warnings.append(text)
        self.warning_count += 1

    def models(self, settings: Settings | None = None) -> list[Model]:
        """Return the left and the right model."""
        return [self.store.model(self.visitor, model_id) for model_id in (settings or self.settings).models]
