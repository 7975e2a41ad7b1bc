"""The rotation audit: at which angles a model fails, on which objects, why, and what helps. Start at `run.audit`.

1. `running` shows every picture to every model at every angle, and keeps a record of each on disk.
2. `statistics` reduces the records to `results`, with bootstrap intervals.
3. `verdict` decides what the numbers mean, and says what to do.
4. `report` writes the HTML, the JSON and the CSV, which `stored` reads back.

May import `training.recipe`, `figures`, `evaluation`, `inference`, `data` and `geometry`.
"""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Let `eqyolo.audit.run.audit` work after a bare `import eqyolo`, while the command line starts without torch."""
    if name not in ("results", "run", "settings", "stored"):
        raise AttributeError(f"module 'eqyolo.audit' has no attribute '{name}'")
    return import_module(f"eqyolo.audit.{name}")
