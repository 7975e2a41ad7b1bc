"""Pictures of results. A view turns analyses into a `Sheet` of thumbnails and charts.

A chart is described once (`chart`), and drawn by `plotly` on screen and by `render` for files. May import `explain`
and all below it.
"""
