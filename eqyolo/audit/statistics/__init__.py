"""From records to results. Start at `summary.summarise`.

`groups` and `duplicates` decide which pictures are independent, and `bootstrap` resamples those. `counts` adds the
records up by trial, `precision` gives AP, `headings` sorts objects by how they lie, and `unstable` picks examples.
"""
