"""A data set in the layouts that other trainers read. The JPEG files are copied, never re-encoded."""

import itertools
import json
import logging
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.core.files import atomic_folder, refuse_occupied
from synthgen.documents import OUTPUT_FORMATS, Document, Page, encode
from synthgen.exports.chat import chat
from synthgen.exports.detection import coco, yolo
from synthgen.exports.files import create, each_shard, entries, write_lines, write_pages
from synthgen.exports.paddle import paddleocr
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
        log.warning(
            "%s has no place for the set's %s; webdataset has.",
            format,
            " and ".join(lost).replace("boxes", "word boxes"),
        )
    if format in ("coco", "yolo") and not manifest.recipe["labels"]["boxes"]:
        log.warning("The export has regions and lines. For words too, render the set with --boxes.")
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
                entries(shards, record), _extras(shards, record), strict=True
            ):
                for suffix, content in ({"jpg": image, "txt": text.encode()} | extra).items():
                    tar.writelines(_tar_member(f"{name}.{suffix}", content))
            tar.write(bytes(2 * tarfile.BLOCKSIZE))

    list(each_shard(shards, write))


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
    def write(record: ShardRecord) -> list[tuple[str, str]]:
        for name, text in (lines := write_lines(shards, record, out)):
            create(f"{out}/{name}.gt.txt", text.encode())
        return lines

    with (out / f"{split}.list").open("w", encoding="utf-8", newline="\n") as listing:
        for lines in each_shard(shards, write):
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
        for lines in each_shard(shards, lambda record: write_lines(shards, record, out / "images")):
            for name, text in lines:
                tokens.write(f"{name} {' <space> '.join(map(' '.join, text.split(' ')))}\n")
                texts.write(f"{name} {text}\n")
                ids.write(f"{name}\n")


def _documents(format: str, shards: Shards, _split: str, out: Path) -> None:
    def write(record: ShardRecord) -> None:
        for name, page in write_pages(shards, record, out):
            pages = [Page(f"{Path(name).name}.jpg", (page.width, page.height), page.regions)]
            for path, content in encode(Document(name, pages, format)):
                create(f"{out}/{path}", content)

    list(each_shard(shards, write))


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
                each_shard(shards, lambda record: [image for _, image, _ in entries(shards, record)]),
            )
            texts = (shards.table(record, ["text"])["text"].to_pylist() for record in shards.records)
            append(b"label", ([text.encode() for text in batch] for batch in texts))
            with database.begin(write=True) as transaction:
                transaction.put(b"num-samples", b"%d" % len(shards))
            database.sync(True)
    except lmdb.Error as error:
        raise UserError(f"Could not write the LMDB database: {error}. Check the free space.") from None


_LINES_ONLY, _PAGES_ONLY = ("pairs", "pylaia"), (*OUTPUT_FORMATS, "coco", "yolo")
FORMATS: dict[str, Callable[[Shards, str, Path], None]]
FORMATS = {"webdataset": _webdataset, "pairs": _pairs, "pylaia": _pylaia, "lmdb": _lmdb}
FORMATS |= {name: partial(_documents, name) for name in OUTPUT_FORMATS}
FORMATS |= {"coco": coco, "yolo": yolo, "paddleocr": paddleocr, "chat": chat}
