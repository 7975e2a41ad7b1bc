"""The settings of an audit. Imports no torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from eqyolo.errors import EqyoloError

Grouping = Literal["auto", "picture", "name", "folder"]


@dataclass(frozen=True)
class AuditSettings:
    """How an audit is run.

    The last three settings say how the data set was opened. Only the commands in the report use them.

    Attributes:
        step: Degrees between angles, from 1 to 180.
        limit: Audit a seeded sample of this many pictures. None audits all.
        seed: Of the sample and the bootstrap.
        scale: What pictures are resized by. None takes each model's own.
        conf: The score threshold.
        iou: The IoU threshold of NMS. None takes each model's own.
        renames: Pairs a model's class name with the data's.
        group: Which pictures the bootstrap resamples together: those that show one scene (`auto`), none (`picture`),
            those numbered in one series (`name`), or those of one folder (`folder`).
        remedies: Whether to try test-time rotation too.
        class_map: The `classes` argument of `open_dataset`.
        value_range: Its `value_range` argument.
        exif_labels: Its `exif_labels` argument.
    """

    step: float = 15.0
    limit: int | None = None
    seed: int = 0
    scale: float | None = None
    conf: float = 0.25
    iou: float | None = None
    renames: Mapping[str, str] | None = None
    group: Grouping = "auto"
    remedies: bool = True
    class_map: Mapping[str, str] | None = None
    value_range: tuple[float, float] | None = None
    exif_labels: str | None = None

    def __post_init__(self) -> None:
        rules = {
            "--step must lie between 1 and 180 degrees.": 1 <= self.step <= 180,
            "--limit must be at least 1.": self.limit is None or self.limit >= 1,
            "--seed must not be negative.": self.seed >= 0,
            "--scale must be a number above 0.": self.scale is None or 0 < self.scale < math.inf,
            "--conf must lie between 0 and 1.": 0 <= self.conf <= 1,
            "--iou must lie between 0 and 1.": self.iou is None or 0 <= self.iou <= 1,
            f"--group must be one of {', '.join(get_args(Grouping))}.": self.group in get_args(Grouping),
        }
        for message, holds in rules.items():
            if not holds:
                raise EqyoloError(message)
