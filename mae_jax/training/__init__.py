"""The optimiser and the jitted step."""
