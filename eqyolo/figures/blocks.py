"""The parts of a `Sheet`: rows of thumbnails and charts, with their titles and legends."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from eqyolo.data.dataset import Picture
from eqyolo.figures.chart import Chart, Diagram
from eqyolo.figures.colours import ColourScale


@dataclass(frozen=True)
class Legend:
    """A colour bar: the name of its colour map, the words at its two ends, and what it measures."""

    colour_map: str
    low: str
    high: str
    label: str

    @classmethod
    def of(cls, scale: ColourScale, label: str) -> "Legend":
        """Return the legend of a scale that measures `label`."""
        return cls(scale.colour_map, f"{scale.low:.2g}", f"{scale.high:.2g}", label + ", root scale" * scale.root)


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A square RGB picture, and the words under it."""

    picture: Picture = field(repr=False)
    caption: str = ""


@dataclass(frozen=True)
class Block:
    """A grid of thumbnails, or of charts.

    Attributes:
        title: Shown above it; may be empty.
        items: Row by row.
        columns: How many items a row holds.
        side: The model that it belongs to: 0 for the left, 1 for the right, None for both.
        column_titles: One for each column, or none.
        row_titles: One for each row, or none.
        legend: Shown below it.
    """

    title: str
    items: Sequence[Thumbnail | Chart | Diagram]
    columns: int = 1
    side: int | None = None
    column_titles: Sequence[str] = ()
    row_titles: Sequence[str] = ()
    legend: Legend | None = None

    @property
    def rows(self) -> list[Sequence[Thumbnail | Chart | Diagram]]:
        """The items of each row."""
        return [self.items[start : start + self.columns] for start in range(0, len(self.items), self.columns)]
