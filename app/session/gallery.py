"""Browsing a data set's pictures, and adding a data set from a folder."""

from collections.abc import Sequence
from pathlib import Path

from eqyolo.data.dataset import Dataset, Picture
from eqyolo.errors import EqyoloError

from .folders import fill_folder, folder_bytes, open_folder, thumbnail
from .tab import Tab
from .visitors import Directory, StoredDataset, new_id

PAGE = 18


class Gallery:
    """One tab's gallery.

    Attributes:
        undecided: A folder that cannot be opened until the user says which way its labels lie, and the question.
    """

    def __init__(self, tab: Tab) -> None:
        self.tab = tab
        self.undecided: tuple[Directory, Path, str] | None = None
        self._on_screen: list[str] = []

    @property
    def dataset_id(self) -> str:
        """The chosen data set or, if that is gone, the first."""
        offered = self.tab.store.dataset_ids(self.tab.visitor)
        return self.tab.layout.gallery_data if self.tab.layout.gallery_data in offered else offered[0]

    @property
    def dataset(self) -> Dataset:
        """The data set on show."""
        return self.tab.store.dataset(self.tab.visitor, self.dataset_id)

    @property
    def key(self) -> str | None:
        """What the thumbnails depend on."""
        layout = self.tab.layout
        shown = f"{self.dataset_id} {layout.gallery_page} {layout.gallery_labels}"
        return shown if layout.dialog == "gallery" else None

    @property
    def pages(self) -> int:
        """How many pages its pictures fill."""
        return max(-(-len(self.dataset.items) // PAGE), 1)

    def choose(self, dataset_id: str) -> None:
        """Show the first page of another data set."""
        self.tab.layout.gallery_data, self.tab.layout.gallery_page = dataset_id, 0

    def turn_page(self, by: int) -> None:
        """Go forward or back, as far as there are pages."""
        self.tab.layout.gallery_page = min(max(self.tab.layout.gallery_page + by, 0), self.pages - 1)

    def thumbnails(self) -> list[tuple[Picture, str]]:
        """Return the present page's pictures and captions."""
        layout, dataset_id, dataset = self.tab.layout, self.dataset_id, self.dataset
        indices = range(len(dataset.items))[layout.gallery_page * PAGE :][:PAGE]
        thumbnails = [thumbnail(dataset.items[index], dataset, layout.gallery_labels) for index in indices]
        self._on_screen = [f"{dataset_id}:{index}" for index in indices]
        return thumbnails

    def picture_at(self, place: int) -> str:
        """Return the id of the picture that a thumbnail shows."""
        if not 0 <= place < len(self._on_screen):
            raise EqyoloError("The gallery has changed. Choose the picture again.")
        return self._on_screen[place]

    def add_folder(self, files: Sequence[Path], paths: Sequence[str]) -> None:
        """Open uploaded files as a data set. `paths` are their places in the folder that was chosen."""
        directory = self.tab.store.new_directory(folder_bytes(files))
        self.undecided = directory, fill_folder(directory, files, paths), ""
        self.open_folder(None)

    def open_folder(self, exif_labels: str | None) -> None:
        """Open the folder that was uploaded last, for the gallery and the audit."""
        if self.undecided is None:
            return
        (directory, folder, _), tab, self.undecided = self.undecided, self.tab, None
        try:
            dataset = open_folder(folder, exif_labels)
        except EqyoloError as error:
            if "--exif-labels" not in str(error):
                raise
            self.undecided, tab.layout.dialog = (directory, folder, str(error)), "gallery"
            return
        with tab.store.lock:
            tab.visitor.datasets[dataset_id := new_id()] = StoredDataset(dataset, directory)
        self.choose(dataset_id)
        if tab.layout.page == "audit":
            tab.layout.audit_form = tab.layout.audit_form.model_copy(update={"dataset": dataset_id})
            tab.layout.dialog = None
