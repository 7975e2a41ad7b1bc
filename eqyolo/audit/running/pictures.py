"""Going through the pictures, so that each one that can be read has a record of every model."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from eqyolo.audit.running.journal import Journals
from eqyolo.audit.running.keys import picture_key
from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.running.passes import Passes, start_passes
from eqyolo.audit.running.records import make_record
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.statistics.duplicates import Signature
from eqyolo.data.dataset import Item
from eqyolo.data.labels import Labels
from eqyolo.errors import EqyoloError
from eqyolo.inference.affine import Size
from eqyolo.progress import Progress, Say


@dataclass(frozen=True, slots=True)
class PictureResult:
    """What stays in memory of one picture.

    Attributes:
        key: The name of its records.
        signature: What it looks like, if pictures are grouped by that.
        problem: Why it could not be read, if so.
    """

    key: str = ""
    signature: Signature | None = None
    problem: str | None = None


def run_pictures(
    items: Sequence[Item],
    journals: Journals,
    plan: Plan,
    settings: AuditSettings,
    progress: Progress,
    say: Say,
) -> list[PictureResult]:
    """Write the records that the journals lack. One is matched and written while the next one's passes run.

    Args:
        items: The pictures.
        journals: Each model's.
        plan: The trials.
        settings: Of the audit.
        progress: Called after each pass.
        say: Told of each picture that cannot be read.

    Returns:
        An entry for each picture.
    """
    done, total = 0, len(items) * len(journals) * len(plan.passes)
    pool, unwritten = ThreadPoolExecutor(2, "pass"), deque[Callable[[], None]]()

    def advance(passes: int = 1) -> None:
        nonlocal done
        done += passes
        progress(done, total)

    def write(audited: AuditedModel, key: str, passes: Passes, labels: Labels, size: Size) -> None:
        journals[audited].write(key, make_record(audited, passes.outputs, labels, size, plan, settings.conf))

    def write_all_but(count: int) -> None:
        while len(unwritten) > count:
            unwritten.popleft()()

    def run(item: Item) -> PictureResult:
        try:
            picture = item.read()
        except EqyoloError as error:
            say(f"Left out: {error}")
            advance(len(journals) * len(plan.passes))
            return PictureResult(problem=str(error))
        key, size = picture_key(item, picture), (picture.shape[1], picture.shape[0])
        for audited, journal in journals.items():
            if journal.find(key) is None:
                passes = start_passes(audited, picture, plan, settings, pool, advance)
                unwritten.append(partial(write, audited, key, passes, item.labels, size))
                write_all_but(1 if passes.pooled else 0)
            else:
                advance(len(plan.passes))
        return PictureResult(key, Signature.of(picture) if settings.group == "auto" else None)

    try:
        results = [run(item) for item in items]
        write_all_but(0)
        return results
    finally:
        pool.shutdown(cancel_futures=True)
