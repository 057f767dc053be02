"""The page of `mbtool label`, its server, and the file that keeps the labels."""
