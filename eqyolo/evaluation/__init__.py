"""Scoring detections against labels, as pycocotools does but without its cap. May import `data` and `inference`."""
