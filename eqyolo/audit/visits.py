"""Going through the pictures, so that each one that can be read has a record of every model."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from eqyolo.audit.entrants import Entrant
from eqyolo.audit.groups import thumbnail
from eqyolo.audit.journal import Journal, picture_key
from eqyolo.audit.measure import measure
from eqyolo.audit.passes import Passes, start_passes
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan
from eqyolo.data.dataset import Item
from eqyolo.data.labels import Labels
from eqyolo.errors import EqyoloError
from eqyolo.inference.affine import Size
from eqyolo.progress import Progress


@dataclass(frozen=True, slots=True)
class Visit:
    """What stays in memory of one picture."""

    key: str = ""
    thumbnail: bytes = b""
    problem: str | None = None


def visit_all(
    items: Sequence[Item],
    journals: Mapping[Entrant, Journal],
    plan: Plan,
    settings: AuditSettings,
    progress: Progress,
    say: Callable[[str], None],
) -> list[Visit]:
    """One record is scored and written while the pool runs the passes of the next."""
    done, total = 0, len(items) * len(journals) * len(plan.passes)
    pool, unwritten = ThreadPoolExecutor(2, "pass"), deque[Callable[[], None]]()

    def advance(passes: int = 1) -> None:
        nonlocal done
        done += passes
        progress(done, total)

    def write(entrant: Entrant, key: str, passes: Passes, labels: Labels, size: Size) -> None:
        journals[entrant].write(key, measure(entrant, passes.answers, labels, size, plan, settings.conf))

    def write_all_but(count: int) -> None:
        while len(unwritten) > count:
            unwritten.popleft()()

    def visit(item: Item) -> Visit:
        try:
            picture = item.read()
        except EqyoloError as error:
            say(f"Left out: {error}")
            advance(len(journals) * len(plan.passes))
            return Visit(problem=str(error))
        key, size = picture_key(item, picture), (picture.shape[1], picture.shape[0])
        for entrant, journal in journals.items():
            if journal.find(key) is None:
                passes = start_passes(entrant, picture, plan, settings, pool, advance)
                unwritten.append(partial(write, entrant, key, passes, item.labels, size))
                write_all_but(1 if passes.pooled else 0)
            else:
                advance(len(plan.passes))
        return Visit(key, thumbnail(picture))

    try:
        visits = [visit(item) for item in items]
        write_all_but(0)
        return visits
    finally:
        pool.shutdown(cancel_futures=True)
