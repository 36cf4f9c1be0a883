"""Fetched Wikipedia text: where it is kept, and bulk fetching from the pinned Parquet files."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.files import bundled_folder, cache_folder, files_below, write_atomically
from synthgen.core.offline import require_network
from synthgen.core.randomness import key_of
from synthgen.text.cleaning import count_words
from synthgen.text.wikitext import prose


def catalogue() -> dict[str, Any]:
    return tomllib.loads((bundled_folder("corpora") / "catalogue.toml").read_text(encoding="utf-8"))


def wikipedia_folder(lang: str) -> Path:
    if not re.fullmatch(r"[a-z]{2,12}(-[a-z]{2,12}){0,2}", lang):
        raise UserError(f"{lang!r} is not a Wikipedia language code. Give one like en, fr or simple.")
    return cache_folder("wikipedia") / lang


def has_wikipedia(lang: str) -> bool:
    return (folder := wikipedia_folder(lang)).is_dir() and bool(files_below(folder))


def save_articles(path: Path, articles: Iterable[dict[str, str]]) -> None:
    """Articles with `url`, `title` and `text`, as JSON Lines."""
    path.parent.mkdir(exist_ok=True)
    write_atomically(
        path, "".join(json.dumps(article, ensure_ascii=False) + "\n" for article in articles).encode()
    )


def fetch_wikipedia(lang: str = "en", words: int | None = None, offline: bool = False) -> int:
    """Have at least `words` words of prose in the cache, or all there are. Returns how many it has.

    Only the row groups needed are downloaded, and each is kept as it arrives.
    """
    from synthgen.core.downloads import DownloadError, fetching  # huggingface_hub is slow to import

    folder = wikipedia_folder(lang)
    words = words or catalogue()["wikipedia"]["default_words"]
    kept = dict(path.stem.rsplit("-", 1) for path in folder.glob("bulk-*.jsonl"))
    total = sum(map(int, kept.values()))
    if total >= words:
        return total
    require_network(offline)
    progress = tqdm(
        None, "Fetching Wikipedia", words, initial=total, unit=" words", unit_scale=True, disable=None
    )
    try:
        with fetching(f"Wikipedia in {lang}"), progress:
            for name, file, group in _row_groups(lang):
                if name not in kept:
                    rows = file.read_row_group(group, ["url", "title", "text"], use_threads=False).to_pylist()
                    articles = [row | {"text": "\n".join(prose(row["text"].splitlines()))} for row in rows]
                    count = sum(count_words(article["text"]) for article in articles)
                    save_articles(folder / f"{name}-{count}.jsonl", articles)
                    progress.update(min(count, words - total))
                    if (total := total + count) >= words:
                        break
    except (ValueError, KeyError, TypeError, OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None):  # from the disk, such as a full one
            raise
        raise DownloadError(f"Wikipedia in {lang}", f"the reply was not as expected ({error})") from None
    return total


def _row_groups(lang: str) -> Iterator[tuple[str, pq.ParquetFile, int]]:
    """Every row group, in a fixed order that ranges over all files: neighbours are often on one subject."""
    from huggingface_hub import HfFileSystem

    from synthgen.core.downloads import NotFound, download

    pins = catalogue()["wikipedia"]
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    dataset, revision = f"datasets/{pins['dataset']}", pins["revision"]
    try:  # HfFileSystem could list them too, but gives up if its first request meets a busy server
        listing = json.loads(download(f"{hub}/api/{dataset}/tree/{revision}/{pins['snapshot']}.{lang}"))
    except NotFound:
        raise UserError(f"{pins['dataset']} has no Wikipedia in {lang!r}. Check --lang.") from None
    entries = sorted(
        (entry["path"], entry["size"]) for entry in listing if entry["path"].endswith(".parquet")
    )
    remote = HfFileSystem(endpoint=hub, token=False, skip_instance_cache=True)

    def groups_of(number: int, path: str, size: int) -> Iterator[tuple[str, pq.ParquetFile, int]]:
        # Without a cache, nothing is read ahead of what Parquet asks for.
        source = remote.open(f"{dataset}@{revision}/{path}", size=size, cache_type="none")
        file = pq.ParquetFile(source, pre_buffer=False)
        for group in sorted(range(file.num_row_groups), key=lambda group: key_of(number, group)):
            yield f"bulk-{number:03d}-{group:04d}", file, group

    files = [groups_of(number, *entry) for number, entry in enumerate(entries)]
    while files:
        if group := next(file := files.pop(0), None):
            yield group
            files.append(file)
