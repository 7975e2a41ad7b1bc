"""Pictures of results. A view turns analyses into a `Sheet`, which the page and `render` both draw.

May import `explain` and all below it.
"""
