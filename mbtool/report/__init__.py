"""Tables, progress and figures."""
