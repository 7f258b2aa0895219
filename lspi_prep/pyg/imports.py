"""Imports PyTorch Geometric, which works only with some versions of torch."""

from importlib.metadata import version
from types import ModuleType

from ..errors import LspiError, optional


def import_pyg() -> ModuleType:
    """Return the module `torch_geometric`.

    Raises:
        LspiError: It is not installed, or its import fails with the installed torch.
    """
    try:
        return optional("torch_geometric", "pyg")
    except (AttributeError, ImportError) as error:
        raise LspiError(
            f"torch-geometric {version('torch-geometric')} cannot be imported with torch {version('torch')} "
            f'({error}). Install compatible versions from your clone of lspi with: pip install ".[pyg]"'
        ) from error
