"""Measure meta-paths, keep each node's exact best T neighbours, and write them to one artifact.

Names load on first use, so that reading an artifact starts neither Numba nor torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
