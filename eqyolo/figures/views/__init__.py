"""The views that the page, `eqyolo explain` and `look_inside` offer: one function each, from a request to a `Sheet`.

To add one, write its function and list it in `catalogue`.
"""
