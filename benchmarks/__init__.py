"""Timings and accuracy figures. Run `python -m benchmarks --help` from the repository's root."""
