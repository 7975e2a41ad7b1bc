"""A visitor's audits. They run apart from any request, so a reload neither stops nor loses one."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eqyolo.data.digits import OD_MNIST
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.models.shipped import SHIPPED

from ..messages import Superseded, explain_error, without_flags
from ..settings import AuditForm
from .scheduler import Job
from .store import GIVEN_DATA
from .tab import Tab
from .visitors import KEPT_AUDITS, Directory, new_id

MAX_UNFINISHED = 3  # of one visitor
FILES = ("report.html", "audit.json", "audit.csv")


@dataclass(eq=False)
class Audit:
    """One audit. Its job gives None, or a line that says why it did not finish."""

    title: str
    dataset_id: str
    directory: Directory
    job: Job[str | None]
    messages: list[str] = field(default_factory=list)

    @property
    def is_running(self) -> bool:
        """Whether it is at work, or waiting for its turn."""
        return not self.job.future.done()

    @property
    def failure(self) -> str | None:
        """The line that says why it stopped, or None if it runs or has finished."""
        if self.is_running:
            return None
        return "Cancelled." if self.job.future.cancelled() else self.job.future.result()

    @property
    def is_finished(self) -> bool:
        """Whether its report is ready."""
        return not self.is_running and not self.failure

    @property
    def label(self) -> str:
        """Its entry in the list of audits."""
        return self.title + (" (running)" if self.is_running else " (stopped)" if self.failure else "")


def _number(text: str, kind: Callable[[str], float], most: float, rule: str) -> Any:
    try:
        number = kind(text) if text.strip() else None
    except ValueError:
        raise EqyoloError(rule) from None
    if number is not None and not 0 < number <= most:
        raise EqyoloError(rule)
    return number


def _renames(text: str) -> dict[str, str]:
    pairs = {}
    for line in filter(None, map(str.strip, text.splitlines())):
        divide = line.find("=", 1)
        if divide < 0:
            raise EqyoloError(f"Write each pair of classes as MODEL=DATA, not '{line}'.")
        pairs[line[:divide].strip()] = line[divide + 1 :].strip()
    return pairs


@dataclass(frozen=True)
class Audits:
    """The audit page of one tab."""

    tab: Tab

    def _classes(self, model_id: str) -> tuple[str, ...]:
        known = self.tab.store.known_models(self.tab.visitor).get(model_id)
        return (known or self.tab.store.model(self.tab.visitor, model_id)).class_names

    def open(self) -> None:
        """On the first visit, take the left panel's model. After that only the user changes it."""
        if self.tab.layout.audit_form.first is None:
            self.change(first=self.tab.settings.models[0])

    def change(self, **changes: object) -> None:
        """Set fields of the audit form, after checking their values."""
        self.tab.layout.audit_form = AuditForm.model_validate(self.tab.layout.audit_form.__dict__ | changes)

    @property
    def form(self) -> AuditForm:
        """The form as it is shown. What the user has not chosen suits the first model."""
        tab, form = self.tab, self.tab.layout.audit_form
        offered = {*SHIPPED, *tab.store.known_models(tab.visitor)}
        first = form.first if form.first in offered else tab.settings.models[0]
        classes, datasets = self._classes(first), tab.store.dataset_ids(tab.visitor)

        def suits(names: tuple[str, ...]) -> bool:
            return any(find_class(name, names) is not None for name in classes)

        second, dataset = form.second, form.dataset
        if second not in {"", *offered}:
            family = tab.store.model_family(tab.visitor, first)
            partner = f"{family}-{'yolo' if first in SHIPPED and '-eq' in first else 'eq'}"
            second = partner if partner in SHIPPED and suits(self._classes(partner)) else ""
        if dataset not in datasets:
            own = [each for each in datasets if each != OD_MNIST]
            fitting = [each for each in own if suits(tab.store.dataset(tab.visitor, each).class_names)]
            dataset = next(iter(fitting or ([OD_MNIST] if suits(tuple("0123456789")) else own)), None)
        return form.model_copy(update={"first": first, "second": second, "dataset": dataset})

    @property
    def shown(self) -> Audit | None:
        """The audit whose report or progress is on screen."""
        return self.tab.visitor.audits.get(self.shown_id or "")

    @property
    def shown_id(self) -> str | None:
        """The audit that this tab has chosen, or else the newest."""
        audits = list(self.tab.visitor.audits)
        return self.tab.layout.audit if self.tab.layout.audit in audits else audits[-1] if audits else None

    def choices(self) -> list[tuple[str, str]]:
        """Return the label and id of each of the visitor's audits, newest first."""
        return [(audit.label, key) for key, audit in reversed(list(self.tab.visitor.audits.items()))]

    def file(self, name: str, audit_id: str | None = None) -> Path:
        """Return one of `FILES`, of a finished audit: by default the one on screen."""
        audit = self.tab.visitor.audits.get(audit_id) if audit_id else self.shown
        if not (audit and audit.is_finished and name in FILES):
            raise EqyoloError("That audit has no such file.")
        return audit.directory.path / name

    def cancel(self) -> None:
        """Stop the audit that is on screen."""
        if self.shown:
            self.shown.job.cancel()

    def start(self) -> None:
        """Run an audit as the form says."""
        from eqyolo.audit.run import audit
        from eqyolo.audit.settings import AuditSettings

        tab, visitor, form = self.tab, self.tab.visitor, self.form
        if form.dataset is None:
            raise EqyoloError("No open data set suits this model. Add the folder of one, with or without labels.")
        limit = _number(form.limit, int, math.inf, "“Pictures” takes a whole number from 1 up, or nothing for all.")
        scale = _number(form.scale, float, 100, "“Scale” takes a number up to 100, or nothing for each model's own.")
        if sum(each.is_running for each in list(visitor.audits.values())) >= MAX_UNFINISHED:
            raise EqyoloError(f"You have {MAX_UNFINISHED} audits under way. Wait for one, or cancel it.")
        models = [tab.store.model(visitor, each) for each in dict.fromkeys((form.first, form.second)) if each]
        dataset, directory = tab.store.dataset(visitor, form.dataset), tab.store.new_directory()
        given = tab.store.data_options if form.dataset == GIVEN_DATA else {}
        settings = AuditSettings(step=form.step, limit=limit, scale=scale, renames=_renames(form.renames), **given)
        files_in_use = [
            visitor.datasets.get(form.dataset),
            *(visitor.models.get(each or "") for each in (form.first, form.second)),
        ]
        messages: list[str] = []

        def work(job: Job) -> str | None:
            try:
                audit(models, dataset, directory.path, settings, progress=job.progress, say=say)
            except Exception as error:
                return "Cancelled." if isinstance(error, Superseded) else explain_error(error)
            finally:
                files_in_use.clear()
            directory.size = sum((directory.path / name).stat().st_size for name in FILES)
            with tab.store.lock:
                for key in [key for key, each in visitor.audits.items() if each.is_finished][: 1 - KEPT_AUDITS]:
                    del visitor.audits[key]
            return None

        def say(line: str) -> None:
            messages.append(without_flags(line))

        names = " and ".join(model.name for model in models)
        title = f"{time.strftime('%H:%M:%S')} · {names} on {Path(dataset.source).name}, every {form.step:g}°"
        with tab.store.lock:
            for key in [key for key, each in visitor.audits.items() if each.failure]:
                del visitor.audits[key]
            job = Job(tab.scheduler, tab.scheduler.audits, work)
            visitor.audits[audit_id := new_id()] = Audit(title, form.dataset, directory, job, messages)
        tab.layout.audit = audit_id
