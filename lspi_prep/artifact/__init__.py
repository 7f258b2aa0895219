"""The HDF5 artifact, as `docs/artifact.md` specifies it."""

FORMAT = "lspi-artifact"
VERSION = 2
