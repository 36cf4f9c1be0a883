"""Finding everything that is labelled in a folder, a zip file or a single file, whatever its formats."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.core.files import files_below
from synthgen.documents.archives import is_archive, unpacked
from synthgen.documents.formats import read_xml
from synthgen.documents.naming import pages_of, split_named
from synthgen.documents.pairs import is_label, read_pairs
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document, Page
from synthgen.documents.split_lists import SplitLists
from synthgen.documents.tables import HEADLESS, NotATable, is_table, read_table
from synthgen.documents.xml import is_xml


def find_ground_truth(
    path: Path, files: Sequence[Path], warn: Callable[[str], None], label_column: str | None = None
) -> dict[str, list[Document]]:
    """The documents among `files`, which are `path` or lie below it, by the kind of format that they came in."""
    root = path if path.is_dir() else path.parent
    pictures = Pictures(root, files if path.is_dir() else None)
    tables, zipped, pages = [], [], _transcribed_pages(filter(is_xml, files), root, pictures)
    has_symbols = any(file.name.lower().startswith("syms") for file in files)
    for file in files:
        if file == path and not is_xml(file):
            tables.append(read_table(file, root, pictures, label_column))
            continue
        try:
            if is_table(file, has_symbols):
                tables.append(read_table(file, root, pictures, label_column))
            elif is_archive(file):
                inner = [each for each in files_below(unpacked(file)) if not is_archive(each)]
                for documents in find_ground_truth(unpacked(file), inner, warn, label_column).values():
                    zipped += [each._replace(folder=file.relative_to(root)) for each in documents]
        except NotATable as error:
            warn(f"Passing over a table. {error}")
        except (UserError, OSError) as error:
            kind, found = ("zip file", zipped) if is_archive(file) else ("table", tables)
            found.append(Document(file.relative_to(root).as_posix(), fault=f"an unusable {kind}: {error}"))
    scans, listed = ({page.picture for each in part for page in each.pages} for part in (pages, tables))
    pairs = [read_pairs(root, files, scans, listed)] if any(map(is_label, files)) else []
    tables = _without_rival_labels(tables, pages + pairs, warn)
    read = {root / table.name for table in tables}
    lists = SplitLists((file for file in files if file not in read), root)
    tables, pages, pairs = (list(map(lists.applied, part)) for part in (tables, pages, pairs))
    return {"tables": _with_pages(tables), "pages": pages, "zip files": zipped, "pairs": _with_pages(pairs)}


def _without_rival_labels(
    tables: Sequence[Document], others: Iterable[Document], warn: Callable[[str], None]
) -> list[Document]:
    """A table never overrules XML or a .gt.txt file. One without headings may be about anything, such as writers."""
    known: dict[Path | None, tuple[list[list[str]], str]] = {}

    def learn(document: Document) -> None:
        for page in document.pages:
            if page.picture and not page.fault and (texts := _texts(page)):
                known.setdefault(page.picture, (texts, page.lines[0].place))

    def rival(page: Page) -> str:
        texts, place = known.get(page.picture, (None, ""))
        return place if texts and _texts(page) not in (texts, []) else ""

    kept: dict[str, Document] = {}
    for document in others:
        learn(document)
    for table in (table for table in tables if table.format != HEADLESS):
        kept[table.name] = _marked(table, map(rival, table.pages))
    for table in kept.values():
        learn(table)
    # Labels differ from row to row more than the names of writers do.
    for table in sorted(tables, key=lambda table: -len({page.lines[0].text for page in table.pages})):
        if table.format != HEADLESS:
            continue
        rivals = [rival(page) for page in table.pages]
        if 2 * sum(map(bool, rivals)) > sum(page.picture in known for page in table.pages):
            warn(f"Passing over {table.name}, which has no headings and disagrees with {max(rivals)}.")
            continue
        kept[table.name] = _marked(table, rivals)
        learn(table)
    return [kept[table.name] for table in tables if table.name in kept]


def _marked(table: Document, rivals: Iterable[str]) -> Document:
    pages = [
        page._replace(fault=f"a second label; {place} is used") if place else page
        for page, place in zip(table.pages, rivals, strict=True)
    ]
    return table._replace(pages=pages)


def _with_pages(documents: Sequence[Document]) -> list[Document]:
    """Lines that do not say which page they were cut from get the one in their names."""
    names = pages_of(page.image for each in documents for page in each.pages if not page.cut_from)
    return [
        each._replace(
            pages=[page._replace(cut_from=page.cut_from or names[page.image]) for page in each.pages]
        )
        for each in documents
    ]


def _transcribed_pages(files: Iterable[Path], root: Path, pictures: Pictures) -> list[Document]:
    """Each page as a document of its own. Of several files for one scan, one is used."""
    versions: dict[object, list[Document]] = defaultdict(list)
    faulty, chosen = [], []
    for file in files:
        name = file.relative_to(root).as_posix()
        try:
            document = read_xml(file, name, pictures) or Document(name)
        except (UserError, OSError) as error:
            faulty.append(Document(name, fault=f"unusable XML: {error}"))
            continue
        for page in document.pages:
            pages = [page._replace(split=split_named(name.rpartition("/")[0]))]
            versions[(page.picture, page.number) if page.picture else object()].append(
                Document(name, pages, document.format)
            )
    for rivals in versions.values():
        best, *others = sorted(rivals, key=lambda rival: _precedence(rival, root))
        chosen.append(best)
        for other in others:
            # Transkribus can export each page both as PAGE and as ALTO.
            if _texts(other.pages[0]) not in (_texts(best.pages[0]), []):
                faulty.append(Document(other.name, fault=f"a second transcription; {best.name} is used"))
    return faulty + chosen


def _precedence(document: Document, root: Path) -> tuple[int, bool, bool, int]:
    """A person's text comes before a model's. Then XML beside its scan comes before a copy elsewhere."""
    page, folder = document.pages[0], (root / document.name).parent
    beside = page.picture is not None and folder == page.picture.parent
    return not _texts(page), not beside, folder.name != "page", -sum(len(line.polygon) for line in page.lines)


def _texts(page: Page) -> list[list[str]]:
    """What people have written."""
    words = (unicodedata.normalize("NFC", line.text).split() for line in page.lines if line.author != "model")
    return sorted(filter(None, words))
