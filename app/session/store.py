"""The models, pictures and data sets that tabs name by id. What does not fit in memory is read again from disk."""

import ctypes
import gc
import platform
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from eqyolo.data.dataset import Dataset, Picture
from eqyolo.data.digits import CLASS_NAMES, OD_MNIST, od_mnist, ten_digits
from eqyolo.data.labels import Labels
from eqyolo.data.paper import white_on_black
from eqyolo.data.pictures import aerial_sample, load_picture, read_picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.loading import load
from eqyolo.inference.model import Model
from eqyolo.inference.pairing import half_the_cores
from eqyolo.models.shipped import SHIPPED

from ..samples import EVERYDAY_MODEL, SAMPLE_NAMES, Family
from .images import data_url, shrink
from .visitors import Directory, StoredModel, StoredPicture, Visitor, new_id

PICTURE_BYTES = 100_000_000
MODEL_BYTES = 180_000_000
BYTES_PER_PARAMETER = 18  # as trained, as frozen, and in the runtime
MAX_VISITORS = 1000
MAX_DISK_BYTES = 20_000_000_000
IDLE_SECONDS = 3600  # after this, a visitor's work may go to make room for another's
OVERVIEW_SIDE = 800
GIVEN_DATA = "data"
LEAST_EVERYDAY_CLASSES = 20  # Pascal VOC's


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture, with what is known of it."""

    name: str
    pixels: Picture
    notes: tuple[str, ...] = ()
    labels: Labels | None = None
    class_names: tuple[str, ...] = ()

    @cached_property
    def overview(self) -> str:
        """A small copy, as a `data:` URL."""
        return data_url(shrink(self.pixels, OVERVIEW_SIDE))


def family_of(class_names: tuple[str, ...]) -> Family:
    """Return the sample that suits a model or a data set best."""
    if class_names == CLASS_NAMES:
        return "digits"
    return "everyday" if "person" in class_names and len(class_names) >= LEAST_EVERYDAY_CLASSES else "aerial"


def release_memory() -> None:
    """Give freed memory back to the system. glibc would keep it, apart for each of the server's many threads."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _model_bytes(model: Model) -> int:
    size = BYTES_PER_PARAMETER * (model.parameter_count or (model.path.stat().st_size // 4 if model.path else 0))
    return min(max(size, MODEL_BYTES // 6), MODEL_BYTES // 2)  # a pair always fits


class Store:
    """Shared by all visitors, and safe to use from several threads.

    Attributes:
        data_options: How the given data set was opened, as fields of `AuditSettings`.
        threads: What each model's runtime takes: half the cores. A pass that is spread over all of them stalls
            whenever the other model, or the browser, wants one.
    """

    def __init__(self, dataset: Dataset | None, data_options: Mapping[str, Any]) -> None:
        self.id, self.given_data, self.data_options = new_id(), dataset, data_options
        self.threads = max(half_the_cores(), 1)
        self.lock = threading.RLock()  # guards the tables here and in each Visitor; never held while loading
        self._root = Directory(Path(tempfile.gettempdir()), "eqyolo-")
        self._directories: weakref.WeakSet[Directory] = weakref.WeakSet()
        self._visitors: dict[str, Visitor] = {}
        self._shared: dict[str, Model] = {}
        self._models: LRUCache[str, Model] = LRUCache(MODEL_BYTES, _model_bytes)
        self._scenes: LRUCache[tuple[str, bool], Scene] = LRUCache(
            PICTURE_BYTES, lambda scene: min(max(scene.pixels.nbytes, 1_000_000), PICTURE_BYTES * 3 // 4)
        )
        self._loading = threading.Lock()
        self._decoding = threading.Lock()  # one at a time bounds the memory that decoding takes

    def close(self) -> None:
        """Delete every visitor's files."""
        self._root.delete()

    def visitor(self, visitor_id: str | None) -> Visitor:
        """Return the visitor with this id, or a new one."""
        with self.lock:
            visitor = self._visitors.get(visitor_id or "") or Visitor()
            if visitor.id not in self._visitors and len(self._visitors) >= MAX_VISITORS:
                spare = min(self._visitors.values(), key=lambda each: (each.is_auditing, each.has_work, each.last_seen))
                del self._visitors[spare.id]
            self._visitors[visitor.id] = visitor
        self.touch(visitor)
        return visitor

    @staticmethod
    def touch(visitor: Visitor) -> None:
        """Note that a visitor is still there."""
        visitor.last_seen = time.monotonic()

    def new_directory(self, size: int = 0) -> Directory:
        """Return an empty folder with room for `size` bytes. Only the work of long-idle visitors is deleted for it."""

        def fits() -> bool:
            used = sum(directory.size for directory in self._directories)
            return used + size <= MAX_DISK_BYTES and size < shutil.disk_usage(self._root.path).free

        with self.lock:
            for visitor in [] if fits() else sorted(self._visitors.values(), key=lambda each: each.last_seen):
                if not fits() and time.monotonic() - visitor.last_seen > IDLE_SECONDS and not visitor.is_auditing:
                    for table in (visitor.pictures, visitor.models, visitor.datasets, visitor.audits):
                        table.clear()
            if not fits():
                raise EqyoloError("The app has no room for more files just now. Try again later.")
            self._directories.add(directory := Directory(self._root.path))
            return directory

    def give_model(self, source: str | Path | Model) -> str:
        """Keep a model for every visitor, for good, and return its id. The id does not show its path."""
        if isinstance(source, Model):
            model = source.with_threads(self.threads)
        elif str(source) in SHIPPED:
            return str(source)
        else:
            model = load(source, threads=self.threads)
        model_id = f"given-{model.fingerprint[:12]}"
        with self.lock:
            self._shared.setdefault(model_id, model)
        return model_id

    def fetch_everyday_model(self) -> None:
        """Download the public model for everyday photos. All visitors then share it."""
        if not self.has_everyday_model:
            model = load(EVERYDAY_MODEL, threads=self.threads)
            with self.lock:
                self._shared.setdefault("everyday", model)

    @property
    def has_everyday_model(self) -> bool:
        """Whether the model for everyday photos has been fetched."""
        return "everyday" in self._shared

    def add_model(self, visitor: Visitor, stored: StoredModel, model: Model) -> str:
        """Keep a visitor's model, and return its new id."""
        with self.lock:
            visitor.models[model_id := new_id()] = stored
        self._keep(model_id, model)
        return model_id

    def _keep(self, model_id: str, model: Model) -> None:
        with self.lock:
            count = len(self._models)
            self._models[model_id] = model
            has_dropped = len(self._models) <= count
        if has_dropped:
            gc.collect()  # a network's modules refer to each other, and the collector does not see their size
            release_memory()

    def model(self, visitor: Visitor, model_id: str) -> Model:
        """Return a model that this visitor may use, and load it if it is not in memory."""

        def loaded() -> tuple[Model | None, StoredModel | None]:
            with self.lock:
                stored = visitor.models.get(model_id)
                return self._models.get(model_id) if stored else self._shared.get(model_id), stored

        if (model := loaded()[0]) is not None:
            return model
        with self._loading:
            model, stored = loaded()
            if model is None and stored:
                self._keep(model_id, model := stored.load())
            elif model is None and model_id in SHIPPED:
                model = load(model_id, threads=self.threads)
                with self.lock:
                    self._shared[model_id] = model
        if model is None:
            raise EqyoloError("That model is not loaded here. Choose another, or add it again.")
        return model

    def is_loaded(self, model_id: str) -> bool:
        """Return whether a model is in memory."""
        return model_id in self._shared or model_id in self._models

    def known_models(self, visitor: Visitor) -> dict[str, Model | StoredModel]:
        """Return the models that a visitor may choose beside the shipped ones, their own first."""
        with self.lock:
            shared = {key: model for key, model in self._shared.items() if key not in SHIPPED}
            return {**dict(reversed(list(visitor.models.items()))), **shared}

    def model_choices(self, visitor: Visitor) -> list[tuple[str, str]]:
        """Return each model's label and id. Models with one name are told apart by their fingerprints."""
        known = self.known_models(visitor)
        names = [*(model.name for model in known.values()), *SHIPPED]
        return [
            (model.name if names.count(model.name) == 1 else f"{model.name} · {model.fingerprint[:6]}", key)
            for key, model in known.items()
        ] + [(name, name) for name in SHIPPED]

    def model_family(self, visitor: Visitor, model_id: str) -> Family:
        """Return which sample suits a model."""
        if model_id in SHIPPED:
            return "digits" if model_id.startswith("digits") else "aerial"
        known = self.known_models(visitor).get(model_id)
        return family_of(known.class_names) if known else "aerial"

    def add_picture(self, visitor: Visitor, picture_id: str, picture: StoredPicture) -> None:
        """Read an upload, and keep it only if it can be read, so that a broken one pushes out no other."""
        scene = self._read(picture)
        with self.lock:
            visitor.pictures[picture_id], self._scenes[picture_id, False] = picture, scene

    def _read(self, picture: StoredPicture) -> Scene:
        with self._decoding:
            loaded = load_picture(picture.path, name=picture.name)
        return Scene(picture.name, loaded.pixels, loaded.notes)

    def scene(self, visitor: Visitor, picture_id: str, paper: bool = False) -> Scene:
        """Return a sample, an upload or a data set's picture; with `paper`, as white on black."""
        source, _, number = picture_id.rpartition(":")
        with self.lock:
            upload = visitor.pictures.get(picture_id)
            is_item = source not in ("", "digits")
            dataset = self.dataset(visitor, source) if is_item else None
            if not (upload or picture_id in SAMPLE_NAMES or (source and number.isdecimal() and len(number) < 10)):
                raise EqyoloError("That picture is not here. Upload it again.")
            if scene := self._scenes.get((picture_id, paper)):
                return scene
        if paper:
            plain = self.scene(visitor, picture_id)
            with self._decoding:
                scene = replace(plain, pixels=white_on_black(plain.pixels))
        elif upload:
            scene = self._read(upload)
        elif dataset:
            if int(number) >= len(dataset.items):
                raise EqyoloError(f"The data set has only {len(dataset.items)} pictures.")
            item = dataset.items[int(number)]
            with self._decoding:
                scene = Scene(
                    item.name, item.read(), (), item.labels if dataset.labelled else None, dataset.class_names
                )
        elif source:
            scene = Scene("digits", ten_digits(int(number))[0])
        else:
            everyday = files("eqyolo_assets") / "samples" / "everyday.jpg"
            pixels = aerial_sample() if picture_id == "aerial" else read_picture(everyday.read_bytes())
            scene = Scene(SAMPLE_NAMES[picture_id], pixels)
        with self.lock:
            self._scenes[picture_id, paper] = scene
        return scene

    def dataset_ids(self, visitor: Visitor) -> list[str]:
        """Return a visitor's own data sets, newest first, and then those that all share."""
        with self.lock:
            return [*reversed(list(visitor.datasets)), *([GIVEN_DATA] if self.given_data else []), OD_MNIST]

    def dataset(self, visitor: Visitor, dataset_id: str) -> Dataset:
        """Return a data set that this visitor may use. Raises `EqyoloError` if it is gone."""
        if dataset_id == OD_MNIST:
            return od_mnist("test")
        with self.lock:
            stored = visitor.datasets.get(dataset_id)
        dataset = stored.dataset if stored else self.given_data if dataset_id == GIVEN_DATA else None
        if dataset is None:
            raise EqyoloError("That data set is not open. Add its folder again.")
        return dataset

    def dataset_choices(self, visitor: Visitor) -> list[tuple[str, str]]:
        """Return each data set's label and id."""

        def label(dataset_id: str) -> str:
            if dataset_id == OD_MNIST:  # it is generated only when it is used
                return f"{OD_MNIST} (test)"
            dataset = self.dataset(visitor, dataset_id)
            count = f"{len(dataset.items):,} picture{'s' * (len(dataset.items) != 1)}"
            return f"{Path(dataset.source).name or dataset.source} ({dataset.split}), {count}"

        return [(label(dataset_id), dataset_id) for dataset_id in self.dataset_ids(visitor)]
