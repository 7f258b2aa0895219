"""How the library talks while it works: messages go to the `lspi` logger, progress to a callback."""

import logging
from collections.abc import Callable

log = logging.getLogger("lspi")

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`: show nothing."""
