"""Moved to `eqyolo.geometry.boxes`."""

from eqyolo.geometry.boxes import Boxes, PerBox  # noqa: F401
from eqyolo.geometry.boxes import box_area as areas  # noqa: F401
from eqyolo.geometry.boxes import box_intersection as intersections  # noqa: F401
from eqyolo.geometry.boxes import box_iou as overlaps  # noqa: F401
