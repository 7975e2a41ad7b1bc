"""The browser app: a small HTTP server, and the page in `static/`. Wiring only; the maths is the library's.

Installed as `eqyolo_app`, so its own imports are relative. The server keeps no state for a visitor: every request
names its picture, models and angle in full.
"""
