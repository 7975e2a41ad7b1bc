"""What a view gives: its pictures and charts, and the numbers behind them."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from eqyolo.explain.names import check_names
from eqyolo.figures.blocks import Block, Thumbnail
from eqyolo.figures.chart import Chart
from eqyolo.files import claim_outputs, csv_text, write_file

FORMATS = ("png", "svg", "pdf")


def sheet_paths(folder: str | Path, name: str, format: str, has_charts: bool) -> list[Path]:
    """Return the files that `Sheet.save` writes for a sheet with or without charts."""
    check_names("format", [format], FORMATS)
    return [Path(folder) / f"{name}.{suffix}" for suffix in (format, "npz", *["csv"] * has_charts)]


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """One view of one or two models. A notebook displays it, with interactive charts.

    Attributes:
        title: The heading.
        notice: One line that says what to look for.
        blocks: Its thumbnails and charts, from the top down.
        arrays: The numbers behind them. With two models, keys begin `left/` and `right/`.
        facts: What it measured, a line each.
        chosen: What the view settled where the options left it open: `layers`, `field` or `worst_angle`.
        complete: False for the coarser sheets that a long view gives on its way.
        inputs: The files that it was made from, which `save` never replaces.
    """

    title: str
    notice: str
    blocks: list[Block]
    arrays: dict[str, np.ndarray]
    facts: list[str] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)
    complete: bool = True
    inputs: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        pictures = sum(isinstance(item, Thumbnail) for block in self.blocks for item in block.items)
        return f"Sheet({self.title!r}: {pictures} pictures, {len(self.charts)} charts, {len(self.arrays)} arrays)"

    def _repr_png_(self) -> bytes:
        return self.render()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from eqyolo.figures.markup import block_html
        from eqyolo.figures.plotly import to_plotly

        def show(markup: str, plain: str = "") -> None:  # the class keeps MathJax away from a `$` in a name
            framed = f'<div class="tex2jax_ignore" style="max-width:760px">{markup}</div>'
            display({"text/html": framed, "text/plain": plain}, raw=True)

        show(f"<h4>{escape(self.title)}</h4><p>{escape(self.notice)}</p>", repr(self))
        for block in self.blocks:
            show(block_html(block))
            for item in block.items:
                if not isinstance(item, Thumbnail):
                    display(to_plotly(item, dark=None))
        show("".join(f"<p>{escape(fact)}</p>" for fact in self.facts))

    @property
    def charts(self) -> list[Chart]:
        """Its charts, from the top down. `eqyolo.to_plotly` makes an interactive figure of one."""
        return [item for block in self.blocks for item in block.items if isinstance(item, Chart)]

    def render(self, format: str = "png", titles: bool = True) -> bytes:
        """Return the figure as a file's contents.

        Args:
            format: `png`, `svg` or `pdf`.
            titles: False leaves out the heading, the remarks and the titles of blocks and charts, for a figure that
                gets a caption of its own. Axes, legends and the names of rows and columns stay.

        Returns:
            The bytes of the PNG, SVG or PDF.
        """
        check_names("format", [format], FORMATS)
        from eqyolo.figures.render import render  # Matplotlib's drawing half is slow to import

        if titles:
            return render(self.blocks, format, self.title, self.notice, self.facts)
        return render(list(_untitled(self.blocks)), format)

    def npz(self) -> bytes:
        """Pack the numbers behind the view.

        Returns:
            `arrays`, as the bytes of a compressed NPZ file.
        """
        file = io.BytesIO()
        arrays: dict[str, Any] = self.arrays
        np.savez_compressed(file, **arrays)
        return file.getvalue()

    def csv(self) -> str:
        """Give the charts' points as a table.

        Returns:
            CSV with a row for each point: `chart`, `series`, `x`, `y` and `note`.
        """
        rows: list[Sequence[object]] = [("chart", "series", "x", "y", "note")]
        for chart in self.charts:
            for series in chart.series:
                for x, y, note in zip(series.x, series.y, series.notes or [""] * len(series.x), strict=True):
                    rows.append((chart.title, series.name, chart.x_value(x), y, note))
        return csv_text(rows)

    def save(
        self, folder: str | Path, name: str, format: str = "png", titles: bool = True, overwrite: bool = False
    ) -> list[Path]:
        """Write the figure, its arrays as NPZ and, if it has charts, their points as CSV.

        Args:
            folder: Where the files go. It is made if need be.
            name: Their name, without a suffix.
            format: The figure's: `png`, `svg` or `pdf`.
            titles: As for `render`.
            overwrite: Whether files that exist may be replaced. The sheet's own picture and models never are.

        Returns:
            The paths that were written.
        """
        paths = sheet_paths(folder, name, format, bool(self.charts))
        with claim_outputs(paths, inputs=self.inputs, overwrite=overwrite):
            files: list[bytes | str] = [self.render(format, titles), self.npz(), self.csv()]
            for path, contents in zip(paths, files, strict=False):
                write_file(path, contents)
        return paths


def _untitled(blocks: Iterable[Block]) -> Iterable[Block]:
    for block in blocks:
        items = [replace(item, title="") if isinstance(item, Chart) else item for item in block.items]
        yield replace(block, title="", items=items)
