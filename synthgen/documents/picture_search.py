"""Finding the picture that a table or an XML file names, often as it was named on another machine."""

import itertools
import operator
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from synthgen.core.files import files_below
from synthgen.core.pictures import is_picture

_USUAL_FOLDERS = ("images", "imgs", "img", "scans", "pages", "lines", "jpg", "png", "tif", "tiff")


class Pictures:
    """The pictures below a folder, which is searched only if a name does not lead straight to its file."""

    def __init__(self, folder: Path, files: Iterable[Path] | None = None) -> None:
        self._folder, self._files = folder, files
        self._by_stem: dict[str, list[Path]] | None = None

    def find(self, name: str, near: Sequence[Path]) -> Path | None:
        """Look from the first of `near`, then from the others. None if no picture fits, or several equally well."""
        given = PurePosixPath(name.strip().replace("\\", "/"))
        if not given.name or len(name.encode(errors="replace")) > 1024 or len(given.name) > 200:
            return None
        for folder in near:
            if is_picture(given) and (folder / given).is_file():
                return folder / given
        stem = given.with_suffix("") if is_picture(given) else given
        folders = [_plain(part) for part in reversed(stem.parts[:-1])]
        ranks = {path: _closeness(path, folders, near) for path in self._index()[_plain(stem.name)]}
        best = [path for path, rank in ranks.items() if any(rank) and rank == max(ranks.values())]
        best = [path for path in best if path.name == given.name] or best
        return best[0] if len(best) == 1 else None

    def find_scan(self, name: str, xml: Path) -> Path | None:
        """Transkribus keeps its XML one folder below the scans, and may rename both after the page's number."""
        above = xml.parent.parent if xml.parent.name not in ("", "..") else xml.parent / ".."
        found = self.find(name, (xml.parent, above)) or self.find(xml.stem, (xml.parent, above))
        if not found and xml.parent.name in ("page", "alto"):
            return Pictures(above, above.iterdir()).find(xml.stem, [above])
        return found

    def _index(self) -> dict[str, list[Path]]:
        if self._by_stem is None:
            self._by_stem = defaultdict(list)
            for path in filter(is_picture, files_below(self._folder) if self._files is None else self._files):
                self._by_stem[_plain(path.stem)].append(path)
        return self._by_stem


def _plain(name: str) -> str:
    """macOS stores accents apart from their letters, and Windows ignores case."""
    return unicodedata.normalize("NFC", name).casefold()


def _closeness(path: Path, innermost_first: Sequence[str], near: Sequence[Path]) -> tuple[int, int, bool]:
    """All zero for a namesake in an unrelated folder: every volume of an archive has a 0001.jpg."""
    own = [_plain(parent.name) for parent in path.parents]
    shared = sum(itertools.takewhile(bool, map(operator.eq, own, innermost_first)))
    homes = [*near, *(folder / usual for folder in near for usual in _USUAL_FOLDERS)]
    home = len(homes) - homes.index(path.parent) if path.parent in homes else 0
    if innermost_first and not shared and any((folder / innermost_first[0]).is_dir() for folder in near):
        home = 0
    below = any(path.is_relative_to(folder) for folder in (near[0], *homes[len(near) :]))
    return shared, home, below and not innermost_first
