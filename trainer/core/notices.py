"""What the program tells its user along the way. The commands show it on standard error."""

import itertools
import logging
import os
import sys
from collections.abc import Collection


def leads() -> bool:
    """Under torchrun, one process speaks for all."""
    return os.environ.get("RANK", "0") == "0"


log = logging.getLogger("synthgen.trainer")
log.addFilter(lambda _: leads())


def some_of(names: Collection[str], most: int = 20) -> str:
    rest = len(names) - most
    return ", ".join(itertools.islice(names, most)) + f" and {rest:,} more" * (rest > 0)


def seconds_between_updates() -> float:
    """Of a progress bar, which would flood a log file."""
    return 0.2 if sys.stderr.isatty() else 30
