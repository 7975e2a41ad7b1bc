"""What the page does, apart from how it looks: each visitor's files, each tab's settings, and the work.

Nothing here imports Gradio. `ui` imports this package only for types, so that the page is served while torch loads.
"""
