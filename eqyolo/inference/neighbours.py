"""Moved to `eqyolo.geometry.neighbours`."""

from eqyolo.geometry.neighbours import Indices, neighbours, neighbours_between  # noqa: F401
