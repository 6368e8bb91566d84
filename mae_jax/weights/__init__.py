"""Checkpoints, and weights to and from PyTorch."""
