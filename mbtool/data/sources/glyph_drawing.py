"""Draw characters in Matplotlib's own fonts, bent as a hand would bend them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

# No digits, which the demo keeps for its out-of-distribution test, and no two look-alikes.
CHARACTERS = (
    "ABCDEFGHJKLMNPQRSTUVWXYZabdefghijmnqrty"
    "ΓΔΘΛΞΠΣΦΨΩαβδεζηλμξπρστφψω"
    "БДЖИЛЦЧШЪЫЭЮЯЂЉЊЏЄ"
    "ÆÞßæðøĐĦŁŒħłœŦ"
    "#$%&?@£¥§¶±÷€∂√∞∫≈≠≤←↑↔"
)
FONTS = [
    *(
        f"DejaVu{family}{style}"
        for family in ("Sans", "SansMono")
        for style in ("", "-Bold", "-Oblique", "-BoldOblique")
    ),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
]
DRAWINGS_PER_CHARACTER = 40
CANVAS = 56


def draw_character(character: str) -> Iterator[Image.Image]:
    """Every drawing of one character, light on dark; the same on every call."""
    rng = np.random.default_rng(ord(character))
    upright = [_typeset(character, font) for font in FONTS if _has_glyph(font, character)]
    for index in range(DRAWINGS_PER_CHARACTER):
        yield Image.fromarray(_bend(upright[index % len(upright)], rng))


@cache
def _font(name: str) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, CANVAS, layout_engine=ImageFont.Layout.BASIC)


def _has_glyph(font: str, character: str) -> bool:
    placeholder = _font(font).getmask("\uffff")
    return bytes(_font(font).getmask(character)) != bytes(placeholder)


def _typeset(character: str, font: str) -> np.ndarray:
    """The character centred on the canvas, its longer side filling two thirds of it."""
    page = Image.new("L", (2 * CANVAS, 2 * CANVAS))
    ImageDraw.Draw(page).text((CANVAS, CANVAS), character, 255, _font(font), anchor="mm")
    ink = page.crop(page.getbbox())
    side = round(1.5 * max(ink.size))
    square = Image.new("L", (side, side))
    square.paste(ink, ((side - ink.width) // 2, (side - ink.height) // 2))
    return np.asarray(square.resize((CANVAS, CANVAS), Image.Resampling.LANCZOS))


def _bend(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Distort the pixels by a random linear map, a shift and a smooth wobble."""
    centre = (CANVAS - 1) / 2
    grid = np.indices(pixels.shape) - centre
    linear = np.eye(2) + rng.normal(0, 0.14, (2, 2))
    shift = rng.normal(0, 0.025 * CANVAS, (2, 1, 1))
    wobble = [ndimage.zoom(knots, CANVAS / 4) for knots in rng.normal(0, 0.04 * CANVAS, (2, 4, 4))]
    source = np.tensordot(linear, grid, 1) + centre + shift + wobble
    return ndimage.map_coordinates(pixels, source, order=1)
