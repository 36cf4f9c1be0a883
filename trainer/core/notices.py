"""What the program tells its user along the way. The commands show it on standard error."""

import itertools
import logging
import os
import shlex
import sys
from collections.abc import Collection
from pathlib import Path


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


def command_line(*words: object) -> str:
    """One to suggest to the user."""
    return shlex.join(["trainer", *map(str, words)])


def free_name(path: Path) -> Path:
    """For a suggested command's --out: this path, or else the same with the first number that is not taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())
