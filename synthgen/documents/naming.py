"""What the names of files and folders say about the lines in them."""

import re

_SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val")
_SPLIT_NAME = re.compile(
    rf"(?:\S*[-_.])?({'|'.join(_SPLIT_WORDS)})(?:[-_ ]?(?:set|data|lines|labels))?(?:[-_]?\d\S*)?(?:\.\w+)?"
)
_LINE_NUMBER = re.compile(r"(?:[-_. ]*r\d+)?[-_. ]*(?:line|l)?[-_. ]*\d+$")


def split_named(name: str) -> str:
    """The split in a path like `val`, `iam_train.csv` or `data/test-00000.parquet`; not in `Val-d-Or`."""
    matches = filter(None, map(_SPLIT_NAME.fullmatch, name.strip().lower().split("/")))
    return next((_SPLIT_WORDS[match[1]] for match in matches), "")


def page_of(name: str) -> str:
    """A line's name less its last number: `letter3-12` is on `letter3`."""
    return _LINE_NUMBER.sub("", name)
