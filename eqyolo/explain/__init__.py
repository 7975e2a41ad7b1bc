"""Looking inside a detector: one analysis a file, each a function of a `Subject` that returns arrays.

May import `data`, `models` and `inference`. Draws nothing. Only `saliency` imports Captum.
"""
