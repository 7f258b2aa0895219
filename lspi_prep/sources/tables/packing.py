"""Opens a file that may be compressed, or be the only one in a zip archive."""

import lzma
import os
import re
import zipfile
from pathlib import Path

import pyarrow as pa

from ...errors import LspiError
from ..arrow_memory import copy_to_arrow

ZIP_SIGNATURE = b"PK\x03\x04"

_XZ_SIGNATURE = b"\xfd7zXZ\x00"
_ARROW_CODECS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
}
"""The first bytes of each kind of compressed file that Arrow reads."""

_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
"""Excel's and OpenDocument's workbooks are zip archives that hold one of these."""


def open_unpacked(path: Path) -> pa.NativeFile:
    """The content of the file at `path`, unpacked if its first bytes show that it is packed. A workbook stays whole."""
    with path.open("rb") as file:
        start = file.read(10)
    for codec, signature in _ARROW_CODECS.items():
        if re.match(signature, start):
            with pa.input_stream(path, compression=codec) as stream:
                return pa.BufferReader(stream.read_buffer())
    if start.startswith(_XZ_SIGNATURE):
        return pa.BufferReader(copy_to_arrow(lzma.decompress(path.read_bytes())))
    if start.startswith(ZIP_SIGNATURE):
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                return pa.BufferReader(copy_to_arrow(_only_member(archive)))
    return pa.OSFile(os.fsencode(path))


def _only_member(archive: zipfile.ZipFile) -> bytes:
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store")) and "__MACOSX/" not in name]
    if len(names) != 1:
        raise LspiError(f"it is a zip archive of {len(names)} files ({', '.join(names[:5])}). Unpack it, and name one.")
    try:
        return archive.read(names[0])
    except RuntimeError as error:  # a password, or a compression method that Python lacks
        raise LspiError(f"{error}. Unpack it first.") from error
