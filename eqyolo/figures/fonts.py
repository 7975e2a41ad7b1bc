"""Text in any script that an installed font covers. Matplotlib shapes it, and falls back from font to font."""

import unicodedata
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font, LoadFlags
from PIL import Image

DEFAULT_FONT = str(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf")


@cache
def _installed() -> list[str]:
    """Return the font files of this machine, regular sans-serif ones first."""

    def rank(path: str) -> tuple[bool, bool, str]:
        name = Path(path).stem.lower()
        return any(style in name for style in ("bold", "italic", "oblique", "light", "thin")), "sans" not in name, name

    return sorted(font_manager.findSystemFonts(), key=rank)


@lru_cache(maxsize=1024)
def _letters_of(path: str) -> np.ndarray:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # not every file in a font folder is a font that FreeType reads
        return np.zeros(0, np.int32)
    return np.fromiter(font.get_charmap() if font.scalable else (), np.int32)


@lru_cache(maxsize=256)
def _fallbacks(missing: frozenset[int]) -> tuple[str, ...]:
    """Return fonts that hold the missing letters. The one that holds most comes first, so a word keeps to one font."""
    wanted = np.fromiter(missing, np.int32)
    best, held = "", wanted[:0]
    for path in _installed():
        if len(own := wanted[np.isin(wanted, _letters_of(path))]) > len(held):
            best, held = path, own
        if len(held) == len(wanted):
            return (best,)
    return (best, *_fallbacks(missing - set(held.tolist()))) if best else ()


def fonts_for(text: str) -> tuple[str, ...]:
    """Return the files of the fonts that a text needs, the default one first."""
    missing = _missing(text, (DEFAULT_FONT,))
    return (DEFAULT_FONT, *(_fallbacks(missing) if missing else ()))


def _missing(text: str, paths: tuple[str, ...]) -> frozenset[int]:
    fonts = [font_manager.get_font(path) for path in paths]
    visible = {ord(letter) for letter in text if unicodedata.category(letter) not in ("Cc", "Cf", "Cs")}
    return frozenset(code for code in visible if not any(font.get_char_index(code) for font in fonts))


def families_for(text: str) -> list[str]:
    """Return the `family` with which a Matplotlib figure can show a text."""
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    paths = fonts_for(text)
    for path in set(paths) - known:  # installed since Matplotlib made its list
        font_manager.fontManager.addfont(path)
    return [font_manager.get_font(path).family_name for path in paths]


def drawable(text: str) -> str:
    """Return a text on one line, without the control characters and stray surrogates that a file's name may hold."""
    return "".join(letter for letter in " ".join(text.split()) if unicodedata.category(letter) not in ("Cc", "Cs"))


@lru_cache(maxsize=4096)
def text_mask(text: str, size: int) -> Image.Image:
    """Return one line of text, `size` pixels to the em, as a grey mask that is cropped to its ink."""
    text, paths = drawable(text), fonts_for(text)
    text = text.translate(dict.fromkeys(_missing(text, paths), "\N{REPLACEMENT CHARACTER}"))
    font = font_manager.get_font(paths)
    font.set_size(size, 72)
    font.set_text(text or " ", 0, flags=LoadFlags.TARGET_LIGHT)
    font.draw_glyphs_to_bitmap()
    return Image.fromarray(np.array(font.get_image()))
