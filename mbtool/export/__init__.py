"""Models that run without mbtool: SavedModel and LiteRT files."""
