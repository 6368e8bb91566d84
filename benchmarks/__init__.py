"""Timings beside the PyTorch peer. Run `python -m benchmarks --help`."""
