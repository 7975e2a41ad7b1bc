"""From a picture and an angle to detections, in NumPy arrays. May import `data`, `models` and `geometry`.

`loading` makes a `Model` of a source. The model scales, turns and tiles the picture (`canvas`, `tiles`), has a
`Predictor` (one of `adapters`) run each pass, and joins the passes (`merging`).
"""
