"""Average precision over COCO's 101 levels of recall."""

import numpy as np
from jaxtyping import Bool, Float

RECALL_LEVELS = np.linspace(0, 1, 101)


def average_precision(
    right: Bool[np.ndarray, " detection"], label_count: float, weights: Float[np.ndarray, " detection"]
) -> float:
    """Return the AP of detections that are sorted strongest first. Each counts `weights` times: 0 on a crowd."""
    counted = right & (weights > 0)
    hits = np.cumsum(weights[counted])
    precision = np.append(hits / np.cumsum(weights)[counted], 0)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here[np.searchsorted(hits / label_count, RECALL_LEVELS)].mean())
