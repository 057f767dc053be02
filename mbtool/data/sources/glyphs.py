"""Glyphs: letters and symbols drawn on the spot, so that nothing needs downloading."""

from pathlib import Path

from mbtool.data.sources.source import ANY_SHOT_DRAWINGS, LabelledImages, Source, split_at_random


def _draw(_scratch: Path, _folder: Path | None) -> LabelledImages:
    from mbtool.data.sources.glyph_drawing import CHARACTERS, draw_character

    for character in CHARACTERS:
        for image in draw_character(character):
            yield character, image


GLYPHS = Source(
    name="glyphs",
    size=28,
    channels=1,
    episodes=ANY_SHOT_DRAWINGS,
    split_rule=split_at_random,
    fetch=_draw,
)
