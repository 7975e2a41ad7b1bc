"""Boxes, upright and rotated: decoding, IoU, containment and NMS. Imports nothing else of eqyolo, and no torch.

x points right and y down, in pixels. Angles are anticlockwise on screen.
"""
