"""Finding the picture that a table or an XML file names, often as it was named on another machine."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from synthgen.core.files import files_below
from synthgen.core.pictures import is_pdf, is_picture

_USUAL_FOLDERS = ("images", "imgs", "img", "scans", "pages", "lines", "jpg", "png", "tif", "tiff")


class Pictures:
    """The pictures below a folder, which is searched only if a name does not lead straight to its file."""

    def __init__(self, folder: Path, files: Iterable[Path] | None = None) -> None:
        self._folder, self._files = folder, files
        self._by_ending: dict[tuple[str, ...], list[Path]] | None = None
        self._found: dict[object, Path | None] = {}

    def find(self, name: str, near: Sequence[Path]) -> Path | None:
        """Look from the first of `near`, then from the others. None if no picture fits, or several equally well."""
        given = PurePosixPath(name.strip().replace("\\", "/"))
        if not given.name or len(name.encode(errors="replace")) > 1024 or len(given.name) > 200:
            return None
        for folder in near:
            if is_picture(given) and (folder / given).is_file():
                return folder / given
        stem = given.with_suffix("") if is_picture(given) else given
        ending = tuple(map(plain_name, reversed(stem.parts)))
        folders = ending[1:]
        while ending[1:] and ending not in self._index():
            ending = ending[:-1]
        # Namesakes can be as many as the rows of a table, so each set of them is ranked only once.
        elsewhere = bool(folders) and not ending[1:] and any((each / folders[0]).is_dir() for each in near)
        if (key := (ending, given.name, tuple(near), bool(folders), elsewhere)) not in self._found:
            ranks = {path: _closeness(path, near, bool(folders)) for path in self._index().get(ending, ())}
            closest = max(ranks.values(), default=(0, False))
            related = bool(ending[1:]) or (any(closest) and not elsewhere)
            best = [path for path, rank in ranks.items() if related and rank == closest]
            best = [path for path in best if path.name == given.name] or best
            best = [path for path in best if not is_pdf(path)] or best  # exports often add a PDF of the scans
            self._found[key] = best[0] if len(best) == 1 else None
        return self._found[key]

    def find_scan(self, name: str, xml: Path) -> Path | None:
        """Transkribus keeps its XML one folder below the scans, and may rename both after the page's number."""
        above = xml.parent.parent if xml.parent.name not in ("", "..") else xml.parent / ".."
        found = self.find(name, (xml.parent, above)) or self.find(xml.stem, (xml.parent, above))
        if not found and xml.parent.name in ("page", "alto"):
            return Pictures(above, above.iterdir()).find(xml.stem, [above])
        return found

    def _index(self) -> dict[tuple[str, ...], list[Path]]:
        """By each picture's stem, followed by any number of its folders from the inside out."""
        if self._by_ending is None:
            self._by_ending = defaultdict(list)
            for path in filter(is_picture, files_below(self._folder) if self._files is None else self._files):
                parts = tuple(map(plain_name, (path.stem, *reversed(path.parts[:-1]))))
                for length in range(1, len(parts) + 1):
                    self._by_ending[parts[:length]].append(path)
        return self._by_ending


def plain_name(name: str) -> str:
    """macOS stores accents apart from their letters, and Windows ignores case."""
    return unicodedata.normalize("NFC", name).casefold()


def _closeness(path: Path, near: Sequence[Path], named_folder: bool) -> tuple[int, bool]:
    """All zero for a namesake in an unrelated folder: every volume of an archive has a 0001.jpg."""
    homes = [*near, *(folder / usual for folder in near for usual in _USUAL_FOLDERS)]
    home = len(homes) - homes.index(path.parent) if path.parent in homes else 0
    below = not named_folder and any(path.is_relative_to(each) for each in (near[0], *homes[len(near) :]))
    return home, below
