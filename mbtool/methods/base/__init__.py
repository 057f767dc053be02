"""The method contract, and the machinery that methods share."""
