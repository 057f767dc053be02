"""The server of `mbtool serve`, which answers for one classifier over HTTP."""
