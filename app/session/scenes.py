"""Changing the picture and the models. Nothing changes until the new one is ready, so a bad file does no harm."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from PIL import Image

from eqyolo.data.digits import OD_MNIST
from eqyolo.data.paper import draw_strokes, is_on_black, is_on_paper
from eqyolo.errors import EqyoloError
from eqyolo.inference.loading import load, load_file
from eqyolo.inference.model import Model
from eqyolo.models.hub import HUB_PREFIX
from eqyolo.models.shipped import SHIPPED
from eqyolo.progress import Progress

from ..messages import Superseded
from ..samples import SAMPLES, Family, sample_family
from ..settings import Settings
from .fit import Fit, at_scale, fit, knows_people, own_window, what_they_know, whole_picture
from .store import Scene, release_memory
from .tab import PictureInfo, Tab
from .visitors import Directory, StoredModel, StoredPicture, new_id

MODEL_SUFFIXES = (".pt", ".onnx", ".safetensors")
BEST_OF_FOUR = ("1", "4max")  # the turns of a model that is shown beside itself

_fits: LRUCache[tuple, Fit] = LRUCache(256)
_fits_lock = threading.Lock()


def _input_kind(model: Model) -> tuple:
    """Two models of one kind suit the same scale and place."""
    return model.class_names, model.conventions.letterbox, model.object_size is None


@dataclass(frozen=True)
class Scenes:
    """One request's changes to a tab's picture and models."""

    tab: Tab
    serial: int
    progress: Progress

    def _family(self, model_id: str) -> Family:
        return self.tab.store.model_family(self.tab.visitor, model_id)

    def partners(self, settings: Settings, family: Family, is_sample: bool) -> dict[str, Any]:
        """Return the models and turns for a new picture.

        One's own model stays. The others follow a sample, or else the own model, or else the picture.
        """
        left, right = settings.models
        own = [model for model in settings.models if model not in SHIPPED and model != "everyday"]
        if not is_sample and own:
            family = self._family(own[0])
        elif not is_sample and "everyday" in settings.models and family != "digits":
            family = "everyday"
        if family == "everyday" and (model := self.everyday_model(settings)):
            return {} if self._family(left) == self._family(right) == family else self._beside_itself(model)
        shipped = "digits" if family == "digits" else "aerial"
        twins = left == right and settings.turns == BEST_OF_FOUR
        models = tuple(
            model if (model in own and not (twins and side)) or self._family(model) == shipped else f"{shipped}-{kind}"
            for side, (model, kind) in enumerate(zip(settings.models, ("yolo", "eq"), strict=True))
        )
        return {"models": models} | ({"turns": ("1", "1")} if twins and models != settings.models else {})

    def everyday_model(self, settings: Settings) -> str | None:
        """Return a model for everyday photos that needs no download, if there is one."""
        candidates = [*settings.models, *self.tab.store.known_models(self.tab.visitor)]
        return next((model for model in candidates if self._family(model) == "everyday"), None)

    @staticmethod
    def _beside_itself(model_id: str) -> dict[str, Any]:
        return {"models": (model_id, model_id), "turns": BEST_OF_FOUR}

    def _fit(self, settings: Settings, scene: Scene, side: int | None = None) -> Fit:
        models, sample = self.tab.models(settings), sample_family(settings.picture)
        families = {self._family(model) for model in settings.models}
        if side is None and (sample == "digits" or settings.picture.startswith(OD_MNIST)) and "digits" in families:
            return at_scale(models, scene, 1)  # generated at the size that the digit models know
        if side is None and sample == "everyday" and not any(map(knows_people, models)):
            return whole_picture(models, scene, own_window(models), what_they_know(models))
        key = (self.tab.store.id, settings.picture, settings.paper, side, *(model.fingerprint for model in models))
        with _fits_lock:
            found = _fits.get(key)
        if found is None:
            release_memory()
            found = fit(models, scene, self._report, side)
            release_memory()
        with _fits_lock:
            _fits[key] = found
        return found

    def _report(self, done: int, total: int) -> None:
        if self.tab.is_overtaken("picture", self.serial) or self.tab.scheduler.closed:
            raise Superseded
        self.progress(done, total)

    def show(
        self,
        picture_id: str,
        scale: float | None = None,
        family: Family | None = None,
        changes: dict[str, Any] | None = None,
    ) -> None:
        """Show a picture.

        Args:
            picture_id: A sample, an upload or a data set's picture.
            scale: By default it is fitted.
            family: Whose models are to look at it, as at a sample. By default it is guessed.
            changes: More settings, which win over what would be chosen for the picture.
        """
        tab, changes = self.tab, changes or {}
        scene = tab.store.scene(tab.visitor, picture_id)
        family = family or sample_family(picture_id)
        paper = changes.get("paper", not family and scene.labels is None and is_on_paper(scene.pixels))
        guess: Family = "digits" if paper or (not family and is_on_black(scene.pixels)) else "aerial"
        while True:
            before = tab.settings
            wanted = self.partners(before, family or guess, is_sample=bool(family)) | changes
            models = tuple(
                before.models[side] if tab.is_overtaken(f"model {side}", self.serial) else model
                for side, model in enumerate(wanted.get("models", before.models))
            )
            inverted = paper and ("paper" in changes or "digits" in map(self._family, models))
            bound = {"picture": picture_id, "size": scene.pixels.shape[1::-1], "paper": inverted, "models": models}
            settings, seen = before.changed(**bound), tab.store.scene(tab.visitor, picture_id, inverted)
            place = at_scale(tab.models(settings), seen, scale) if scale else self._fit(settings, seen)
            bound |= {"scale": place.scale, "centre": place.centre, "window_side": place.window_side}
            bound |= {"selection": None, "class_name": None, "shift": (0, 0), "whole": False}
            with tab.lock:
                if tab.settings.models != before.models:
                    continue  # a model was chosen meanwhile
                if not tab.claim("picture", self.serial):
                    raise Superseded
                for side in (0, 1):
                    tab.claim(f"model {side}", self.serial)
                asked = [name for name in wanted.keys() - {"models"} if name in bound or tab.claim(name, self.serial)]
                tab.force(**bound | {name: wanted[name] for name in asked})  # at once, or new models clear the field
                tab.picture = PictureInfo(scene.name, scene.labels is not None, scene.notes, place.mismatch)
                return

    def show_sample(self, family: Family) -> None:
        """Show a sample. Each time the digits are asked for again, they are ten others."""
        present = self.tab.settings.picture
        again = family == sample_family(present) == "digits"
        self.show(f"digits:{int(present.partition(':')[2]) + 1}" if again else SAMPLES[family])

    def refit(self, search: bool = False) -> None:
        """Choose the scale and place anew. With `search`, look for the best scale whatever the models' input size."""
        tab, before = self.tab, self.tab.settings
        kinds = [_input_kind(model) for model in tab.models(before)]
        scene = tab.store.scene(tab.visitor, before.picture, before.paper)
        place = self._fit(before, scene, before.window_side if search else None)
        with tab.lock:
            same_picture = (tab.settings.picture, tab.settings.paper) == (before.picture, before.paper)
            if same_picture and kinds == [_input_kind(model) for model in tab.models()]:
                placed = {"scale": place.scale, "centre": place.centre, "window_side": place.window_side}
                tab.set(self.serial, **placed, selection=None, whole=False)
                tab.picture = replace(tab.picture, mismatch=place.mismatch)

    def set_paper(self, paper: bool) -> None:
        """Show the picture again, read as dark writing on paper or as it is."""
        self.show(self.tab.settings.picture, changes={"paper": paper})

    def upload(self, path: Path, name: str) -> None:
        """Take a picture, or a model for the left panel."""
        if name.lower().endswith(MODEL_SUFFIXES):
            layout = self.tab.layout
            side = layout.side if layout.dialog == "model" else None if layout.page == "audit" else 0
            self.use_new_model(self.add_model_file(path, name), side)
        else:
            directory = self.tab.store.new_directory(path.stat().st_size)
            self._show_upload(StoredPicture(name, directory.add(path, path.name), directory))

    def _show_upload(self, picture: StoredPicture, **options: Any) -> None:
        visitor, store, picture_id = self.tab.visitor, self.tab.store, new_id()
        store.add_picture(visitor, picture_id, picture)
        self.show(picture_id, **options)

    def show_drawing(self, strokes: Sequence[Sequence[Sequence[float]]]) -> None:
        """Show the pad's strokes, each a list of points, as a digit scene."""
        directory = self.tab.store.new_directory()
        path = directory.path / "drawing.png"
        Image.fromarray(draw_strokes([np.array(stroke, float).reshape(-1, 2) for stroke in strokes])).save(path)
        self._show_upload(StoredPicture(path.name, path, directory), scale=1, family="digits")

    def choose_model(self, side: int, model_id: str) -> None:
        """Put a model on one side, unless a later choice has overtaken this one while it loaded."""
        tab = self.tab
        model = tab.store.model(tab.visitor, model_id)
        with tab.lock:
            if not tab.claim(f"model {side}", self.serial):
                raise Superseded
            before = tab.settings
            if before.models[side] == model_id:
                return
            models = (model_id, before.models[1]) if side == 0 else (before.models[0], model_id)
            tab.force(models=models, paper=before.paper and "digits" in map(self._family, models))
        family, sample = self._family(model_id), sample_family(before.picture)
        is_paired = family == "everyday" and side == 0 and before.models[1] in SHIPPED  # with itself, over four turns
        if model_id not in SHIPPED and sample and (is_paired if family == "everyday" else sample != family):
            # The sample keeps the age of the one that it replaces, so that a picture which is still loading wins.
            replace(self, serial=tab.settled_by("picture")).show(SAMPLES[family])
        elif is_paired:
            self.show(before.picture, changes={"paper": False})
        elif not tab.store.is_loaded(before.models[side]) or _input_kind(model) != _input_kind(
            tab.models(before)[side]
        ):
            self.refit()

    def add_model_file(self, path: Path, name: str) -> str:
        """Load an uploaded model, which is only ever read as data, and return its id."""
        store = self.tab.store
        directory = store.new_directory(path.stat().st_size)
        return self._add_model(
            partial(load_file, directory.add(path, path.name), name, threads=store.threads), directory
        )

    def download_model(self, address: str) -> str:
        """Load a model from Hugging Face, and return its id."""
        address = address.strip()
        if not address.startswith(HUB_PREFIX):
            raise EqyoloError("Write the address as hf://owner/repo/file. For a file on this machine, upload it.")
        return self._add_model(partial(load, address, threads=self.tab.store.threads))

    def _add_model(self, read: "partial[Model]", directory: Directory | None = None) -> str:
        model = read()
        stored = StoredModel(model.name, model.fingerprint, model.class_names, read, directory)
        return self.tab.store.add_model(self.tab.visitor, stored, model)

    def use_new_model(self, model_id: str, side: int | None) -> None:
        """Put a model in a panel or, with no side, in the audit's form."""
        layout = self.tab.layout
        if layout.dialog == "model":
            layout.dialog = None
        if side is None:
            layout.audit_form = layout.audit_form.model_copy(update={"first": model_id})
        else:
            self.choose_model(side, model_id)

    def use_everyday_model(self) -> None:
        """Show a model for everyday photos beside itself over four turns. It is downloaded if there is none."""
        if not self.everyday_model(self.tab.settings):
            self.tab.store.fetch_everyday_model()
        changes = self._beside_itself(self.everyday_model(self.tab.settings) or "everyday")
        self.show(self.tab.settings.picture, changes=changes | {"paper": False})
