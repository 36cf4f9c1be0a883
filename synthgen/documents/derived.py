"""Files made once from a user's files (cut lines, unpacked archives), kept in the cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from synthgen.core.files import atomic_folder, cache_folder


def derived_folder(source: Path, recipe: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills. It is made again when `source` or `recipe` changes, and appears whole."""
    stamp = str(source.resolve()), source.stat().st_size, source.stat().st_mtime_ns
    folder = cache_folder("lines") / hashlib.sha256(repr((stamp, recipe)).encode()).hexdigest()[:24]
    if not folder.exists():
        try:
            with atomic_folder(folder) as staging:
                make(staging)
        except OSError:
            if not folder.exists():  # unless another process has made it meanwhile
                raise
    return folder
