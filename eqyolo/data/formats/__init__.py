"""The readers of data sets.

There are two layouts. `json_files` has one file of labels for a split (`coco`, `xview`). `folder` has one for each
picture (`yolo_rows`, `dota`, `voc`, `labelme`), found by `splits`, `yolo_yaml` and `pairing`. Every reader gives
`annotations`, and `assemble` turns those into a `Dataset`.
"""
