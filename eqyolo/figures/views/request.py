"""What a view's function is handed: its subjects and options, and the way to report on long work."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from eqyolo.errors import EqyoloError
from eqyolo.explain.layers import counterpart, network_of, sheet_layers
from eqyolo.explain.subject import Subject
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.catalogue import View
from eqyolo.figures.views.options import ViewOptions, layer_for
from eqyolo.progress import Progress

SIDE_NAMES = ("left", "right")
FIRST_PARTIAL_SECONDS = 0.1  # work that ends sooner, as from the cache, shows no coarse sheet first
SECONDS_BETWEEN_PARTIALS = 0.5

Point = TypeVar("Point")
Result = TypeVar("Result")


def answer_of(subject: Subject, name: str | None = None) -> str:
    """Return a line that gives the selection's best class, its score and its cell, under `name` if given."""
    best = replace(subject, class_name=None) if subject.class_name else subject
    cell = "" if subject.model.why_no_cells else f", cell {subject.cell}"
    chosen = "" if subject.label == best.label else f" (class output: {subject.label})"
    return f"{name or subject.model.name}: class {best.label}, score {best.answer.scores[0]:.2f}{cell}{chosen}"


def coarse_to_fine(count: int, periodic: bool = False) -> list[int]:
    """Return the numbers below `count` in an order that keeps halving the gaps between those so far."""
    last = count if periodic else count - 1
    order, gaps = [0, *[last] * (0 < last < count)], deque([(0, last)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            gaps += (low, middle), (middle, high)
    return order


@dataclass
class ViewRequest:
    """One call of a view.

    Attributes:
        view: Which one.
        subjects: Those that can serve it, by side: 0 is the left model and 1 the right.
        names: What to call the model on each side, whether it serves the view or not.
        options: The settings.
        remarks: Lines that go under every sheet, such as why a side is missing.
        progress: Hears of every step, and may raise to cancel.
        partial: Gets coarser sheets while the work goes on.
        at_once: Whether a sweep runs the sides in two threads.
    """

    view: View
    subjects: dict[int, Subject]
    names: Sequence[str]
    options: ViewOptions
    remarks: list[str]
    progress: Progress
    partial: Callable[[Sheet], None] | None
    at_once: bool
    _next_partial: float = field(default_factory=lambda: time.monotonic() + FIRST_PARTIAL_SECONDS)

    @property
    def angle(self) -> float:
        """The picture's."""
        return next(iter(self.subjects.values())).canvas.angle

    def layer(self, side: int) -> str:
        """Return the layer that a view of one layer shows on a side."""
        models = [subject.model for subject in self.subjects.values()]
        return layer_for(self.view.name, self.subjects[side].model, models, self.options)

    def layer_title(self) -> str:
        """Return the name of that layer, or both names where the models' differ."""
        return " and ".join(dict.fromkeys(map(self.layer, self.subjects)))

    def layers(self, side: int) -> tuple[str, ...]:
        """Return the layers that a view of several shows on a side."""
        network = network_of(self.subjects[side].model)
        if not self.options.layers:
            return sheet_layers(network, min(subject.cell.stride for subject in self.subjects.values()))
        networks = [network_of(subject.model) for subject in self.subjects.values()]
        return tuple(dict.fromkeys(counterpart(name, network, networks) for name in self.options.layers))

    def leave_out(self, reasons: Mapping[int, str | None]) -> None:
        """Drop each side that has a reason, and remark on it. Raise `EqyoloError` if that leaves none."""
        lines = list(dict.fromkeys(filter(None, reasons.values())))
        self.subjects = {side: subject for side, subject in self.subjects.items() if not reasons[side]}
        self.remarks += lines
        if not self.subjects:
            raise EqyoloError(" ".join(lines))

    def by_side(self, arrays: Mapping[int, Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Join the sides' arrays. Where two models were asked, keys begin `left/` and `right/`."""
        prefixes = [f"{name}/" for name in SIDE_NAMES] if len(self.names) > 1 else [""]
        return {prefixes[side] + key: values for side, own in arrays.items() for key, values in own.items()}

    def finish(self, sheet: Sheet, complete: bool = True) -> Sheet:
        """Return a sheet with the remarks under its own facts."""
        return replace(sheet, facts=[*sheet.facts, *self.remarks], complete=complete)

    def step(self, done: int, total: int, draw: Callable[[], Sheet]) -> None:
        """Report progress and, now and then, the sheet that `draw` makes of the results so far."""
        self.progress(done, total)
        if self.partial and done < total and time.monotonic() >= self._next_partial:
            self.partial(self.finish(draw(), complete=False))
            self._next_partial = time.monotonic() + SECONDS_BETWEEN_PARTIALS

    def sweep(
        self,
        points: Sequence[Point],
        measure: Callable[[int, Point], Result],
        draw: Callable[[list[Point], dict[int, list[Result]]], Sheet],
        periodic: bool = False,
    ) -> Sheet:
        """Measure every side at every point, from coarse to fine.

        Args:
            points: Such as angles, in order.
            measure: Takes a side and a point.
            draw: Makes a sheet of some of the points, in order, and each side's results at them.
            periodic: Whether the first point follows the last.

        Returns:
            The sheet of all the points.
        """
        results: dict[int, dict[int, Result]] = {}

        def sheet() -> Sheet:
            done = sorted(results)
            by_side = {side: [results[index][side] for index in done] for side in self.subjects}
            return draw([points[index] for index in done], by_side)

        with ThreadPoolExecutor(len(self.subjects), "view") as threads:
            for_each_side: Any = threads.map if self.at_once else map
            for index in coarse_to_fine(len(points), periodic):
                measured = for_each_side(measure, self.subjects, repeat(points[index]))
                results[index] = dict(zip(self.subjects, measured, strict=True))
                self.step(len(results), len(points), sheet)
        return sheet()

    def side_by_side(
        self,
        measure: Callable[[int, Callable[[Result, float], None]], Result],
        draw: Callable[[dict[int, Result]], Sheet],
    ) -> Sheet:
        """Measure one side after the other.

        Args:
            measure: Takes a side, and a callback for its result so far with the share of the work that is done.
            draw: Makes a sheet of the results of some sides.

        Returns:
            The sheet of all sides.
        """
        results: dict[int, Result] = {}
        for place, side in enumerate(self.subjects):

            def report(result: Result, share: float, place: int = place, side: int = side) -> None:
                results[side] = result
                self.step(round(100 * (place + share)), 100 * len(self.subjects), lambda: draw(results))

            report(measure(side, report), 1)
        return draw(results)
