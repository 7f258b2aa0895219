"""Learn from an artifact with LSPI, HAN or the features alone; evaluate, predict, and run studies.

Names load on first use, so that importing the package does not start torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
