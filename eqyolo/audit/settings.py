"""The settings of an audit. Imports no torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from eqyolo.errors import EqyoloError

Grouping = Literal["auto", "picture", "name", "folder"]


@dataclass(frozen=True)
class AuditSettings:
    step: float = 15.0  # degrees between angles
    limit: int | None = None  # audit a seeded sample of this many pictures
    seed: int = 0  # of the sample and the bootstrap
    scale: float | None = None  # None: each model's own
    conf: float = 0.25
    iou: float | None = None  # of suppression; None: each model's own
    renames: Mapping[str, str] | None = None  # a model's class: the data's class
    group: Grouping = "auto"  # which pictures the bootstrap keeps together
    remedies: bool = True  # also try test-time rotation
    class_map: Mapping[str, str] | None = None  # what the data set was opened with; only the printed commands use it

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
