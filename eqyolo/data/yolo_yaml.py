"""Moved to `eqyolo.data.open`."""

from eqyolo.data.open import YAML_SUFFIXES as YAML_SUFFIXES
