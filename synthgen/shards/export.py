"""A data set in the layouts that other trainers read. The JPEG files are copied, never re-encoded."""

import itertools
import json
import logging
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.files import atomic_folder, refuse_occupied, usable_cores
from synthgen.documents import OUTPUT_FORMATS, Document, Page, encode
from synthgen.shards.manifest import Manifest, ShardRecord
from synthgen.shards.reader import Shards
from synthgen.shards.store import Store

log = logging.getLogger(__name__)


def export(folder: str | Path, format: str, out: str | Path) -> int:
    """Write every split in one of `FORMATS`, and count the lines or pages. `out` appears only when whole."""
    if format not in FORMATS:
        raise UserError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if "://" in str(out):
        raise UserError("Exports are written to a local folder. Give --out a path, then upload it.")
    store = Store(folder)
    manifest = Manifest.read_finished(store)
    if format in (unfit := _LINES_ONLY if manifest.holds_pages else _PAGES_ONLY):
        others = ", ".join(name for name in FORMATS if name not in unfit)
        raise UserError(f"{folder} holds {manifest.unit}s, which {format} cannot. Choose from {others}.")
    refuse_occupied(Path(out))
    held = ("boxes",) if format in _PAGES_ONLY else ("boxes", "mask") if format == "webdataset" else ()
    if lost := [name for name, on in manifest.recipe["labels"].items() if on and name not in held]:
        log.warning("%s has no place for the set's %s; webdataset has.", format, " and ".join(lost))
    with atomic_folder(Path(out).resolve()) as staging:
        for split in manifest.lines:
            FORMATS[format](Shards(folder, split), split, staging)
        if "README.md" in store.sizes():  # the licences go with the lines; the header is for Parquet only
            (staging / "SOURCE.md").write_bytes(store.read("README.md").split(b"---\n", 2)[-1])
    return sum(manifest.lines.values())


def _webdataset(shards: Shards, _split: str, out: Path) -> None:
    def write(record: ShardRecord) -> None:
        with (out / record.name).with_suffix(".tar").open("wb", buffering=1 << 20) as tar:
            for (name, image, text), extra in zip(
                _entries(shards, record), _extras(shards, record), strict=True
            ):
                for suffix, content in ({"jpg": image, "txt": text.encode()} | extra).items():
                    tar.writelines(_tar_member(f"{name}.{suffix}", content))
            tar.write(bytes(2 * tarfile.BLOCKSIZE))

    list(_each_shard(shards, write))


def _extras(shards: Shards, record: ShardRecord) -> Iterator[dict[str, bytes]]:
    """Each row's boxes, outlines and mask, as files by their suffix."""
    labels = shards.manifest.recipe["labels"]
    boxes = ["character_boxes", "word_boxes", "baseline"] * labels["boxes"]
    columns = (["regions"] if shards.manifest.holds_pages else boxes) + ["mask"] * labels["mask"]
    for row in shards.table(record, columns).to_pylist() if columns else [{}] * record.rows:
        files = {"mask.png": row.pop("mask")["bytes"]} if "mask" in row else {}
        yield files | {"json": json.dumps(row, ensure_ascii=False).encode()} if row else files


def _tar_member(name: str, content: bytes) -> tuple[bytes, ...]:
    """`TarFile.addfile` would also copy each header and keep it in memory."""
    header = tarfile.TarInfo(name)
    header.size = len(content)
    return header.tobuf(tarfile.USTAR_FORMAT), content, bytes(-len(content) % tarfile.BLOCKSIZE)


def _pairs(shards: Shards, split: str, out: Path) -> None:
    with (out / f"{split}.list").open("w", encoding="utf-8", newline="\n") as listing:
        for lines in _each_shard(shards, lambda record: _write_files(shards, record, out, labels=True)):
            listing.writelines(f"{name}.jpg\n" for name, _ in lines)


def _pylaia(shards: Shards, split: str, out: Path) -> None:
    symbols = ["<ctc>", *("<space>" if character == " " else character for character in shards.alphabet)]
    table = "".join(f"{symbol} {number}\n" for number, symbol in enumerate(symbols))
    (out / "syms.txt").write_bytes(table.encode())
    with ExitStack() as stack:
        tokens, texts, ids = (
            stack.enter_context((out / f"{split}{kind}.txt").open("w", encoding="utf-8", newline="\n"))
            for kind in ("", "_text", "_ids")
        )
        for lines in _each_shard(
            shards, lambda record: _write_files(shards, record, out / "images", labels=False)
        ):
            for name, text in lines:
                tokens.write(f"{name} {' <space> '.join(map(' '.join, text.split(' ')))}\n")
                texts.write(f"{name} {text}\n")
                ids.write(f"{name}\n")


def _write_files(shards: Shards, record: ShardRecord, out: Path, labels: bool) -> list[tuple[str, str]]:
    """One folder for each shard. Returns each line's path below `out`, less the suffix, and its label."""
    folder, lines = record.name.removesuffix(".parquet"), []
    (out / folder).mkdir(parents=True)
    for name, image, text in _entries(shards, record):
        _create(f"{out}/{folder}/{name}.jpg", image)
        if labels:
            _create(f"{out}/{folder}/{name}.gt.txt", text.encode())
        lines.append((f"{folder}/{name}", text))
    return lines


def _create(path: str, content: bytes) -> None:
    """With three system calls, where `open` makes five."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content := content[os.write(file, content) :]:
            pass
    finally:
        os.close(file)


def _documents(format: str, shards: Shards, _split: str, out: Path) -> None:
    def write(record: ShardRecord) -> None:
        (folder := out / record.name.removesuffix(".parquet")).mkdir()
        for name, page in zip(_names(shards, record), shards.pages(record), strict=True):
            pages = [Page(f"{name}.jpg", (page.width, page.height), page.regions)]
            _create(f"{folder}/{name}.jpg", page.image)
            for path, content in encode(Document(name, pages, format)):
                _create(f"{folder}/{path}", content)

    list(_each_shard(shards, write))


def _lmdb(shards: Shards, split: str, out: Path) -> None:
    try:
        import lmdb
    except ImportError:
        raise UserError(
            "This format needs the lmdb package. Install synthgen with its [lmdb] extra."
        ) from None
    room = 2 * sum(record.bytes for record in shards.records) + 4096 * len(shards) + (1 << 20)
    try:
        with lmdb.open(str(out / split), map_size=room, sync=False, meminit=False) as database:

            def append(kind: bytes, batches: Iterable[list[bytes]]) -> None:
                numbers = itertools.count(1)
                for values in batches:
                    with database.begin(write=True) as transaction:
                        items = [(b"%s-%09d" % (kind, next(numbers)), value) for value in values]
                        transaction.cursor().putmulti(items, append=True)

            # Keys go in sorted order, which lets LMDB append without searching.
            append(
                b"image",
                _each_shard(shards, lambda record: [image for _, image, _ in _entries(shards, record)]),
            )
            texts = (shards.table(record, ["text"])["text"].to_pylist() for record in shards.records)
            append(b"label", ([text.encode() for text in batch] for batch in texts))
            with database.begin(write=True) as transaction:
                transaction.put(b"num-samples", b"%d" % len(shards))
            database.sync(True)
    except lmdb.Error as error:
        raise UserError(f"Could not write the LMDB database: {error}. Check the free space.") from None


def _names(shards: Shards, record: ShardRecord) -> list[str]:
    first = int(record.name.removesuffix(".parquet").rpartition("-")[2]) * shards.manifest.shard_lines
    return [f"{record.split}-{index:09d}" for index in range(first, first + record.rows)]


def _entries(shards: Shards, record: ShardRecord) -> Iterator[tuple[str, bytes, str]]:
    """Each row's name without a suffix, its JPEG and its label."""
    for name, row in zip(_names(shards, record), shards.rows(record), strict=True):
        yield name, row.image, row.text


def _each_shard[Result](shards: Shards, work: Callable[[ShardRecord], Result]) -> Iterator[Result]:
    """The results in order, from a few shards at a time."""
    threads = min(usable_cores(), 8)
    unit = f" {shards.manifest.unit}s"
    bar = tqdm(None, "Exporting", len(shards), unit=unit, unit_scale=True, delay=1, leave=False, disable=None)
    with bar, ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(shards.records), 2 * threads):
            records = shards.records[first : first + 2 * threads]
            yield from pool.map(work, records)
            bar.update(sum(record.rows for record in records))


_LINES_ONLY, _PAGES_ONLY = ("pairs", "pylaia"), OUTPUT_FORMATS
FORMATS: dict[str, Callable[[Shards, str, Path], None]]
FORMATS = {"webdataset": _webdataset, "pairs": _pairs, "pylaia": _pylaia, "lmdb": _lmdb}
FORMATS |= {name: partial(_documents, name) for name in _PAGES_ONLY}
