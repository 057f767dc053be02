"""Networks as functions of explicit weights."""
