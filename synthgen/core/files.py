"""Where synthgen keeps things, and how it writes them without ever leaving half a file."""

import functools
import hashlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from synthgen.core.errors import UserError

PACKAGE = Path(__file__).parents[1]
PARTIAL_SUFFIX = ".partial"


def bundled_folder(name: str) -> Path:
    """The project's fonts/ or corpora/: inside the package once installed, beside it in a checkout."""
    installed = PACKAGE / "bundled" / name
    return installed if installed.is_dir() else PACKAGE.parent / name


def cache_folder(name: str) -> Path:
    folder = (
        Path(os.environ.get("SYNTHGEN_CACHE") or _writable_cache(platformdirs.user_cache_path("synthgen")))
        / name
    )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def _writable_cache(usual: Path) -> Path:
    """Containers and clusters often have a read-only home folder."""
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
        if os.access(usual, os.W_OK):
            return usual
    user = os.getuid() if hasattr(os, "getuid") else 0
    spare = Path(tempfile.gettempdir(), f"synthgen-{user}")
    spare.mkdir(0o700, exist_ok=True)
    if spare.lstat().st_uid != user:  # it holds compiled code, which no one else may be able to replace
        raise UserError(
            f"{usual} is read-only, and {spare} is another user's. Set SYNTHGEN_CACHE to a folder."
        )
    return spare


def stored_input(sha256: str) -> Path:
    """The cache's copy of a font, text or paper picture. A manifest names its inputs by hash alone."""
    return cache_folder("inputs") / sha256


def store_input(content: bytes) -> str:
    sha256 = hashlib.sha256(content).hexdigest()
    if not (path := stored_input(sha256)).exists():
        write_atomically(path, content)
    return sha256


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has succeeded."""
    temporary = _partial(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `folder` once the block has succeeded.

    An empty `folder` is replaced. One that holds something is kept, and OSError is raised.
    """
    temporary = _partial(folder)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if folder.exists():
            folder.rmdir()
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def refuse_existing(file: Path) -> None:
    """An empty file holds nothing to lose, and is what `mktemp` makes."""
    if file.exists() and (file.is_dir() or file.stat().st_size):
        raise UserError(f"{file} exists already. Remove it, or choose another --out.")


def refuse_occupied(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} holds something already. Give --out a new or empty folder.")


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def read_text(path: Path) -> str:
    """A user's text file, in UTF-8, 16 or 32. Older encodings cannot be told apart, so they are refused."""
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8.") from None


def files_below(path: Path) -> list[Path]:
    """`path` itself, or the visible files under it in a fixed order, following linked folders once."""
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and Path(folder, name).resolve() not in visited
        )
        found += (Path(folder, name) for name in sorted(names) if not name.startswith("."))
    return found


def fingerprint(value: object) -> str:
    """A hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@functools.cache
def source_hash(*patterns: str) -> str:
    """A short hash of parts of this package, so that what older code made is never taken for current."""
    paths: list[Path] = []
    for pattern in patterns:
        if not (matches := sorted(PACKAGE.glob(pattern))):
            raise LookupError(f"No file of synthgen matches {pattern}. Has it been moved?")
        paths += matches
    return fingerprint([path.read_text(encoding="utf-8") for path in paths])[:12]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
