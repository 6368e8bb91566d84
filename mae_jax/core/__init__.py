"""Meshes, input specs, errors and other parts that everything else shares."""
