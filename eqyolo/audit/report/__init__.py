"""Showing the results: `page` (with `charts`, `strips` and the templates), `tables` (JSON, CSV) and `notebook`."""
