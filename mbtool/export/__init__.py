"""Models that run without mbtool: SavedModel, LiteRT and ONNX files."""
