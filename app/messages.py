"""Errors as lines for the page."""

import logging
import re

from pydantic import ValidationError

from eqyolo.errors import EqyoloError

FLAG = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*\b")
# What the page has in place of the command line's options.
CONTROLS = {
    r"with --map MODEL=DATA": "under “Classes named differently”",
    r"--map (?=\S+=)": "",
    r"Give --exif-labels upright": "Choose “as shown”",
    r"or --exif-labels stored": "or “as stored”",
    r"--scale\b": "the scale",
}


class Superseded(Exception):
    """Stops work that a newer request has made pointless."""


def without_flags(text: str) -> str:
    """Reword the library's advice for the page: name its controls, and drop what concerns options that it lacks."""
    for flag, control in CONTROLS.items():
        text = re.sub(flag, control, text)
    first, *others = re.split(r"(?<=[.;])\s+", text)
    kept = [
        re.sub(rf"\s*\([^()]*{FLAG.pattern}[^()]*\)", "", first),
        *(part for part in others if not FLAG.search(part)),
    ]
    return re.sub(r";$", ".", " ".join(kept))


def explain_error(error: BaseException) -> str:
    """Return one line that says what went wrong. A fault of our own is also logged."""
    if isinstance(error, EqyoloError):
        return without_flags(str(error))
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{' '.join(map(str, first['loc'])) or 'Request'}: {first['msg']}."
    logging.getLogger("eqyolo").error("A request failed", exc_info=error)
    return f"Something went wrong ({type(error).__name__}). The app's terminal has the details."
