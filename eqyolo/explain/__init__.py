"""Looking inside a detector: one analysis a file, each a function of a `Subject` that returns arrays.

May import `evaluation` and all below it. Draws nothing. Only `saliency` imports Captum.
"""
