"""A data set's folder, on a local disk or behind any fsspec URL."""

import os
from io import BufferedIOBase
from pathlib import Path
from typing import cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from synthgen.core.errors import UserError
from synthgen.core.files import atomic_path


class Store:
    """Files by name. A written file appears whole or not at all."""

    def __init__(self, location: str | Path) -> None:
        self.location = str(location)
        try:
            self._files, self._root = fsspec.url_to_fs(self.location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise UserError(f"Cannot open {location}: {error}.") from None
        self.local = Path(self._root) if isinstance(self._files, LocalFileSystem) else None

    def __str__(self) -> str:
        return self.location

    def __reduce__(self) -> tuple[type["Store"], tuple[str]]:
        # Another process opens its own connection, and may have another working folder.
        return Store, (str(self.local or self.location),)

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The size of each entry of a folder; empty if there is no such folder."""
        try:
            entries = self._files.ls(f"{self._root}/{folder}".rstrip("/"), detail=True)
        except FileNotFoundError:
            return {}
        return {entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] for entry in entries}

    def open(self, name: str) -> BufferedIOBase:
        return cast(BufferedIOBase, self._files.open(f"{self._root}/{name}", "rb"))

    def read(self, name: str) -> bytes:
        return cast(bytes, self._files.cat_file(f"{self._root}/{name}"))

    def write(self, name: str, content: bytes | memoryview) -> None:
        if not self.local:
            try:
                self._files.pipe_file(f"{self._root}/{name}", bytes(content))
            except FileNotFoundError as error:
                raise UserError(f"Cannot write to {self}: {error}. Create it first.") from None
            return
        path = self.local / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def remove(self, name: str) -> None:
        self._files.rm_file(f"{self._root}/{name}")
