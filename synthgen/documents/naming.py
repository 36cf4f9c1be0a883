"""What the names of files and folders say about the lines in them."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from synthgen.core.pictures import is_picture

_SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val")
_SPLIT_NAME = re.compile(
    rf"(?:\S*[-_.])?({'|'.join(_SPLIT_WORDS)})"
    r"(?:[-_ ]?(?:set|data|lines|labels|list|gt|ids|files|images|pages|split))?(?:[-_]?\d\S*)?(?:\.\w+)?"
)
_PYLAIA_NAMES = {"tr.txt": "train", "va.txt": "val", "te.txt": "test"}
_LINE_NUMBER = re.compile(r"(?:[-_. ]*r\d+)?[-_. ]*(?:line|l)?[-_. ]*\d+$")
# What follows a page's name: a region or a line with its number or id. `line_12_3` is line 3 of page 12.
_PART = re.compile(
    r"(?:[-_. /\\]+|(?<=\d))(?:eSc_|text_?)?"
    r"(?:(?:region|reg|block|zone|paragraph|para|par|column|col|cell|tr)[-_ ]?(?:\d|[\da-f]{8})"
    r"|(?:line|row|crop)[-_ ]?(?!\d{1,9}[-_]\d+$)(?:\d|[\da-f]{8})|r\d+[-_]?l\d|l\d+[-_]?w(?:ord)?[-_]?\d)",
    re.IGNORECASE,
)
_PAGE = re.compile(r"(?<![a-z])(?:(?:page|pg|folio|seite)[-_ ]?\d+|p\d{3,})[rv]?(?![a-z\d])", re.IGNORECASE)


def split_named(name: str) -> str:
    """The split in a path like `val`, `iam_train.csv` or `data/test-00000.parquet`; not in `Val-d-Or`."""
    parts = name.strip().lower().split("/")
    matches = filter(None, map(_SPLIT_NAME.fullmatch, parts))
    return next((_SPLIT_WORDS[match[1]] for match in matches), _PYLAIA_NAMES.get(parts[-1], ""))


def pages_of(names: Iterable[str]) -> dict[str, str]:
    """For the name of each line, a name that it shares with the others of its page.

    That is the first of their names less its last number: `letter3-12` is on `letter3`, and `p1_region2_line5`
    is on `p1_region0`.
    """
    stems = {name: name.rpartition(".")[0] if is_picture(PurePosixPath(name)) else name for name in names}
    pages = {name: _page_in(stem) for name, stem in stems.items()}
    first: dict[str, str] = {}
    for name, page in pages.items():
        own = _LINE_NUMBER.sub("", stems[name])
        first[page] = min(first.get(page, own), own)
    uses = Counter(first.values())  # `line1_page2` loses its page with its last number
    return {name: first[page] if uses[first[page]] == 1 else page for name, page in pages.items()}


def _page_in(stem: str) -> str:
    start = max(stem.rfind("/"), stem.rfind("\\")) + 1
    own = _LINE_NUMBER.sub("", stem)
    named = [*_PAGE.finditer(stem, start)]
    if named and re.match(r"(?:line|l)[-_ ]?\d", stem[start:], re.IGNORECASE):
        return stem[:start] + named[-1][0]
    # Only the file and its own folder count: a folder further up, such as `block1`, holds many pages.
    nearby = max(stem.rfind("/", 0, max(start - 1, 0)), 0) if _PART.match(stem, max(start - 1, 0)) else start
    for part in _PART.finditer(stem, named[-1].end() if named else nearby):
        if re.search(r"\d", stem[: part.start()]) or _PART.search(stem, part.end()):
            return stem[: part.start()]
    if named and re.fullmatch(r"(?:[-_. ]\d+){2}", stem[named[-1].end() :]):
        return stem[: named[-1].end()]
    return own
