"""From a picture and an angle to detections, in NumPy arrays. May import `data` and `models`."""
