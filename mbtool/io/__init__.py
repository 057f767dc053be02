"""Files, tables and downloads: how mbtool reads and writes without losing or leaking anything."""
