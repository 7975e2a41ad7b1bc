"""The views that the page, `eqyolo explain` and `look_inside` offer: one function each, subjects to `Sheet`."""
