"""Line pictures beside their labels: NAME.png and NAME.gt.txt, as kraken and tesstrain keep them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from trainer.data.files import Entry, read_text, usable_lines
from trainer.data.images import IMAGE_SUFFIXES
from trainer.data.lines import LineSet, hold_out

LABEL_SUFFIX = ".gt.txt"
_SPLIT_FOLDERS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_LINE_NUMBER = re.compile(r"[-_. ]*(?:line|l)?[-_. ]*\d+$")
_PROCESSED = re.compile(r"\.(?:bin|nrm)$")  # ocropus keeps NAME.bin.png beside NAME.gt.txt


def open_pairs(folder: Path, files: Sequence[Path]) -> LineSet:
    """Use the folder's train, val and test subfolders, or else hold out whole pages."""
    entries = _pair_up(folder, files)
    parts: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        parts[_SPLIT_FOLDERS.get(entry.name.partition("/")[0].lower(), "train")].append(entry)
    has_splits = "val" in parts
    method = "by subfolder"
    if not has_splits:
        # Pages not transcribed yet must not become the validation set.
        whole = [entry for entry in parts["train"] if entry.image and entry.text]
        by_page = 1 < len(set(map(_page, whole))) < len(whole)
        method = "by page" if by_page else "by line, as the names tell no pages apart"
        _, parts["val"] = hold_out(whole, _page if by_page else lambda entry: entry.name)
        parts["train"] = sorted(set(parts["train"]) - set(parts["val"]))
    parts["all"] = entries
    splits = {name: partial(usable_lines, part, f"{folder} ({name})") for name, part in parts.items()}
    return LineSet(f"{folder} (pairs, split {method})", splits, "val" if has_splits else "all")


def _pair_up(folder: Path, files: Sequence[Path]) -> list[Entry]:
    images: dict[str, Path] = {}
    labels: dict[str, str] = {}
    for file in files:
        relative = file.relative_to(folder)
        if file.name.lower().endswith(LABEL_SUFFIX):
            labels[relative.as_posix()[: -len(LABEL_SUFFIX)]] = read_text(file)
        elif file.suffix.lower() in IMAGE_SUFFIXES:
            images[_PROCESSED.sub("", relative.with_suffix("").as_posix())] = file
    return [Entry(name, images.get(name), labels.get(name)) for name in sorted(images.keys() | labels.keys())]


def _page(entry: Entry) -> str:
    return _LINE_NUMBER.sub("", entry.name)
