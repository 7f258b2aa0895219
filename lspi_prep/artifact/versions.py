"""Which format versions open. The migration of an earlier version goes here, and nowhere else."""

from ..errors import LspiError
from . import VERSION
from .metadata import Metadata, TaskEntry, from_document
from .store import Store


def read_metadata(store: Store) -> tuple[Metadata, TaskEntry]:
    """The metadata and the task of the artifact in `store`, in the current format.

    Raises:
        LspiError: This release does not know the file's version, or the metadata is damaged.
    """
    # Version 2 only adds keys and groups, and the records default to what their absence meant in version 1.
    if not 1 <= store.version <= VERSION:
        raise LspiError(
            f"{store.path} has format version {store.version}, and this lspi reads up to {VERSION}. Upgrade lspi."
        )
    with store.reading("metadata"):
        return from_document(store.json("metadata"))
