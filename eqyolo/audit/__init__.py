"""The rotation audit: at which angles a model fails, on which objects, why, and what helps. Start at `run.audit`.

`trials` says what is tried, `measure` tries it on one picture, and `journal` keeps each picture's record on disk.
`tally` and `summary` reduce the records to `results`, which `verdict`, `tables` and `report` put into words and files.
May import `data`, `evaluation`, `inference`, `figures.colours` and `training.recipe`.
"""
