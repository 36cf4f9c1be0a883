"""Finding the picture that a table or an XML file names, often as it was named on another machine."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from synthgen import files_below
from trainer.data.images import IMAGE_SUFFIXES

_USUAL_FOLDERS = ("images", "imgs", "img")


def is_picture(path: Path | PurePosixPath) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


class Pictures:
    """The pictures below a folder, which is searched only if a name does not lead straight to its file."""

    def __init__(self, folder: Path, files: Iterable[Path] | None = None) -> None:
        self._folder, self._files = folder, files
        self._by_stem: dict[str, list[Path]] | None = None

    def find(self, name: str, near: Sequence[Path]) -> Path | None:
        """None if there is no such picture, or several that fit equally well."""
        given = PurePosixPath(name.strip().replace("\\", "/"))
        if not given.name or len(name.encode(errors="replace")) > 1024 or len(given.name) > 200:
            return None
        for folder in near:
            if is_picture(given) and (folder / given).is_file():
                return folder / given
        stem = given.with_suffix("") if is_picture(given) else given
        candidates = self._index()[stem.name.casefold()]
        folders = [part.casefold() for part in reversed(stem.parts[:-1])]
        shared = {path: _shared_folders(path, folders) for path in candidates}
        # A namesake in an unrelated folder may well be another line, unless nothing else has that name.
        candidates = [path for path in candidates if shared[path] == max(shared.values())]
        for folder in (*near, *(folder / usual for folder in near for usual in _USUAL_FOLDERS)):
            if not folders and (inside := [path for path in candidates if path.parent == folder]):
                candidates = inside
                break
        candidates = [path for path in candidates if path.name == given.name] or candidates
        return candidates[0] if len(candidates) == 1 else None

    def _index(self) -> dict[str, list[Path]]:
        if self._by_stem is None:
            self._by_stem = defaultdict(list)
            for path in filter(is_picture, files_below(self._folder) if self._files is None else self._files):
                self._by_stem[path.stem.casefold()].append(path)
        return self._by_stem


def _shared_folders(path: Path, innermost_first: Sequence[str]) -> int:
    count = 0
    while count < min(len(innermost_first), len(path.parents)):
        if path.parents[count].name.casefold() != innermost_first[count]:
            break
        count += 1
    return count
