"""Rules that were fitted on development data, and carry no guarantee. They take arrays."""
