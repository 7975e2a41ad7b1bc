"""The networks and their files. One `Detector`, built from a layer kit, is either YOLOv8 or Eq-YOLO.

Works on tensors alone: nothing here knows of pictures, angles or data sets. Only `bases` imports escnn.
"""
