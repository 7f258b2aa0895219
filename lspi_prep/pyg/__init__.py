"""Hands kept neighbours to PyTorch Geometric."""
