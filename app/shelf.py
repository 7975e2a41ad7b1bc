"""The models, pictures and data sets that requests name by id. Uploads get ids that cannot be guessed."""

import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eqyolo.data.dataset import Dataset, Picture
from eqyolo.data.digits import OD_MNIST, od_mnist, ten_digits
from eqyolo.data.labels import Labels
from eqyolo.data.paper import white_on_black
from eqyolo.data.pictures import aerial_sample, read_picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.model import Model, load
from eqyolo.inference.oriented import why_not_oriented
from eqyolo.memo import Memo
from eqyolo.models.shipped import SHIPPED
from eqyolo.models.sources import read_model_file

PICTURE_BYTES = 400_000_000  # one picture at the limit, or dozens of photos
MAX_PICTURES = 200
MODEL_BYTES = 600_000_000
MAX_MODELS = 8
MAX_DATASETS = 4
GIVEN_DATA = "data"
INVERTED = "inverted:"  # before a picture's id


class Forgotten(EqyoloError):
    """An upload that had to make room for newer ones."""


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    pixels: Picture
    labels: Labels | None = None
    class_names: tuple[str, ...] = ()


def new_id() -> str:
    return secrets.token_urlsafe(16)


class Shelf:
    def __init__(self, dataset: Dataset | None, class_map: Mapping[str, str] | None = None) -> None:
        self.class_maps = {GIVEN_DATA: class_map}
        self._given_models: dict[str, Model] = {}
        self._given_data = dataset
        self._models = Memo(MODEL_BYTES, MAX_MODELS)
        self._scenes = Memo(PICTURE_BYTES, MAX_PICTURES)
        self._datasets = Memo(0, MAX_DATASETS)
        self._loading = threading.Lock()
        self._decoding = threading.Lock()  # one at a time bounds the memory that decoding takes

    def give_model(self, source: str) -> str:
        """Keep a model from the command line for good. Its id does not show its path."""
        if source in SHIPPED:
            self.model(source)
            return source
        model_id = next((key for key, model in self._given_models.items() if model.source == source), None)
        if model_id is None:
            model_id = f"given-{len(self._given_models)}"
            self._given_models[model_id] = load(source)
        return model_id

    def add_model(self, model: Model) -> str:
        model_id = new_id()
        self._models.put(model_id, model, size=12 * model.parameter_count)  # as trained, as frozen, and in the runtime
        return model_id

    def add_model_file(self, path: Path, name: str) -> str:
        with self._decoding:
            return self.add_model(Model(name, read_model_file(path, name)))

    def model(self, model_id: str) -> Model:
        if model_id in SHIPPED and model_id not in self._given_models:
            with self._loading:
                self._given_models[model_id] = self._given_models.get(model_id) or load(model_id)
        model = self._given_models.get(model_id) or self._models.get(model_id)
        if not isinstance(model, Model):
            raise EqyoloError("That model is no longer in memory. Load it again.")
        return model

    def model_choices(self) -> list[dict[str, str]]:
        given = [{"id": key, "name": model.name} for key, model in self._given_models.items() if key not in SHIPPED]
        return given + [{"id": name, "name": name} for name in SHIPPED]

    def describe_model(self, model_id: str) -> dict[str, Any]:
        model = self.model(model_id)
        size = model.architecture.size
        return {
            "id": model_id,
            "name": model.name,
            "title": model.title if size == "n" else f"{model.title} {size}",
            "parameters": model.parameter_count,
            "classes": model.class_names,
            "purpose": model.purpose,
            "iou": model.conventions.iou,
            "letterbox": model.conventions.letterbox and max(model.conventions.letterbox),
            "channels": {stride: model.architecture.channels(stride) for stride in (2, 4, 8, 16, 32)},
            "orientations": model.architecture.has_orientations,
            "notOriented": why_not_oriented(model),
        }

    def add_picture_file(self, path: Path, name: str) -> str:
        picture_id = new_id()
        with self._decoding:
            self._scenes.put(picture_id, Scene(name, read_picture(path, name)))
        return picture_id

    def holds_scene(self, picture_id: str) -> bool:
        return self._scenes.get(picture_id) is not None

    def scene(self, picture_id: str) -> Scene:
        scene = self._scenes.get(picture_id)
        if not isinstance(scene, Scene):
            scene = self._make_scene(picture_id)
            self._scenes.put(picture_id, scene)
        return scene

    def _make_scene(self, picture_id: str) -> Scene:
        if picture_id == "aerial":
            return Scene("aerial photo", aerial_sample())
        if picture_id.startswith(INVERTED):
            scene = self.scene(picture_id.removeprefix(INVERTED))
            with self._decoding:
                return replace(scene, pixels=white_on_black(scene.pixels))
        source, _, number = picture_id.rpartition(":")
        if not (source and number.isdecimal() and len(number) < 10):
            raise Forgotten("That picture is no longer in memory. Upload it again.")
        if source == "digits":
            return Scene("digits", ten_digits(int(number))[0])
        dataset = self.dataset(source)
        if int(number) >= len(dataset.items):
            raise EqyoloError(f"The data set has only {len(dataset.items)} pictures.")
        item = dataset.items[int(number)]
        with self._decoding:
            return Scene(item.name, item.read(), item.labels if dataset.labelled else None, dataset.class_names)

    def add_dataset(self, dataset: Dataset) -> str:
        dataset_id = new_id()
        self._datasets.put(dataset_id, dataset, size=0)
        return dataset_id

    def dataset(self, dataset_id: str) -> Dataset:
        if dataset_id == OD_MNIST:
            return od_mnist("test")
        dataset = self._given_data if dataset_id == GIVEN_DATA else self._datasets.get(dataset_id)
        if not isinstance(dataset, Dataset):
            raise EqyoloError("That data set is not open. Start the app with --data, or choose its folder again.")
        return dataset

    def describe_dataset(self, dataset_id: str) -> dict[str, Any]:
        dataset = self.dataset(dataset_id)
        return {
            "id": dataset_id,
            "name": f"{Path(dataset.source).name or dataset.source} ({dataset.split})",
            "count": len(dataset.items),
            "classes": dataset.class_names,
            "labelled": dataset.labelled,
            "notes": dataset.notes,
        }
