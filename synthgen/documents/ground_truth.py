"""Finding everything that is labelled in a folder, a zip file or a single file, whatever its formats."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.core.files import files_below
from synthgen.documents.archives import is_archive, unpacked
from synthgen.documents.formats import read_xml
from synthgen.documents.naming import split_named
from synthgen.documents.pairs import is_label, read_pairs
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document
from synthgen.documents.tables import TABLE_SUFFIXES, NotATable, is_pylaia_table, read_table
from synthgen.documents.xml import is_xml


def find_ground_truth(
    path: Path, files: Sequence[Path], warn: Callable[[str], None]
) -> dict[str, list[Document]]:
    """The documents among `files`, which are `path` or lie below it, by the kind of format that they came in."""
    root = path if path.is_dir() else path.parent
    pictures = Pictures(root, files if path.is_dir() else None)
    tables, zipped, pages = [], [], _transcribed_pages(filter(is_xml, files), root, pictures)
    has_symbols = any(file.name.lower().startswith("syms") for file in files)
    for file in files:
        if file == path and not is_xml(file):
            tables.append(read_table(file, root, pictures))
        elif file.suffix.lower() in TABLE_SUFFIXES or (has_symbols and is_pylaia_table(file)):
            try:
                tables.append(read_table(file, root, pictures))
            except NotATable as error:
                warn(f"Passing over a table. {error}")
            except UserError as error:
                name = file.relative_to(root).as_posix()
                tables.append(Document(name, fault=f"an unusable table: {error}"))
        elif is_archive(file):
            inner = [each for each in files_below(unpacked(file)) if not is_archive(each)]
            for documents in find_ground_truth(unpacked(file), inner, warn).values():
                zipped += [each._replace(folder=file.relative_to(root)) for each in documents]
    scans, listed = ({page.picture for each in part for page in each.pages} for part in (pages, tables))
    pairs = [read_pairs(root, files, scans, listed)] if any(map(is_label, files)) else []
    return {"tables": tables, "pages": pages, "zip files": zipped, "pairs": pairs}


def _transcribed_pages(files: Iterable[Path], root: Path, pictures: Pictures) -> list[Document]:
    """Each page as a document of its own. Of several files for one scan, one is used."""
    versions: dict[object, list[Document]] = defaultdict(list)
    faulty, chosen = [], []
    for file in files:
        name = file.relative_to(root).as_posix()
        try:
            document = read_xml(file, name, pictures) or Document(name)
        except UserError as error:
            faulty.append(Document(name, fault=f"unusable XML: {error}"))
            continue
        for page in document.pages:
            pages = [page._replace(split=split_named(name.rpartition("/")[0]))]
            versions[page.picture or object()].append(Document(name, pages, document.format))
    for rivals in versions.values():
        best, *others = sorted(rivals, key=lambda rival: _precedence(rival, root))
        chosen.append(best)
        for other in others:
            if _texts(other) != _texts(best):  # Transkribus can export each page both as PAGE and as ALTO
                faulty.append(Document(other.name, fault=f"a second transcription; {best.name} is used"))
    return faulty + chosen


def _precedence(document: Document, root: Path) -> tuple[bool, bool, int]:
    """XML beside its scan comes before a copy elsewhere, such as one that a model has filled in."""
    page, folder = document.pages[0], (root / document.name).parent
    beside = page.picture is not None and folder == page.picture.parent
    return not beside, folder.name != "page", -sum(len(line.polygon) for line in page.lines)


def _texts(document: Document) -> list[list[str]]:
    words = (unicodedata.normalize("NFC", line.text).split() for line in document.pages[0].lines)
    return sorted(filter(None, words))
