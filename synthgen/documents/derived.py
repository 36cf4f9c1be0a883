"""Files made once from a user's files (cut lines, unpacked archives), kept in the cache."""

import hashlib
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from synthgen.core.files import cache_folder


def derived_folder(source: Path, recipe: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills. It is made again when `source` or `recipe` changes, and appears whole."""
    stamp = str(source.resolve()), source.stat().st_size, source.stat().st_mtime_ns
    folder = cache_folder("lines") / hashlib.sha256(repr((stamp, recipe)).encode()).hexdigest()[:24]
    if not folder.exists():
        staging = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}")
        staging.mkdir()
        try:
            make(staging)
            staging.rename(folder)
        except OSError:
            if not folder.exists():  # unless another process has made it meanwhile
                raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return folder
