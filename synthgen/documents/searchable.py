"""A searchable PDF: the scans as they are, with invisible text on each word."""

import io
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Dictionary, Name

from synthgen.core.bidi import paper_order
from synthgen.core.errors import UserError
from synthgen.core.files import atomic_path
from synthgen.core.pdf import opened_pdf
from synthgen.core.pictures import is_pdf
from synthgen.documents.bound_scans import bind_scans
from synthgen.documents.geometry import baseline_of, bounds, moved, rectangle
from synthgen.documents.record import Page, PageLine, Points, Word

_FONT = "/InvisibleText"
_ADVANCE, _ASCENT, _DESCENT, _EM = 500, 800, -200, 1000
# Of the text's size. With less, viewers see one word, and with more, two columns.
_LEAST_GAP, _MOST_GAP = 0.25, 0.6


class _Sheet(NamedTuple):
    """A page of the PDF, in its own coordinates."""

    corners: Points
    """Those that a viewer shows at the top left, the top right and the bottom left."""
    text: Points
    """The left, bottom, right and top of each run of text that it has already."""


def write_searchable(pages: Callable[[], Iterable[Page]], out: Path, replace_text: bool = False) -> int:
    """`pages` gives all those of one PDF, or any pictures. Returns how many words were left out as text was there.

    With `replace_text`, the pages of a PDF that have been read first lose their invisible text.
    """
    first = next(iter(pages()))
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as folder, atomic_path(out) as temporary:
        source = Path(folder, "scans.pdf")
        try:
            if not (first.picture and is_pdf(first.picture)):
                bind_scans(pages(), source)
            elif replace_text:
                _remove_invisible_text(
                    first.picture, [page.number or 1 for page in pages() if page.size], source
                )
            else:
                source = first.picture
            return _add_text(source, pages(), temporary)
        except (pikepdf.PdfError, pikepdf.PasswordError) as error:
            raise UserError(f"Cannot add text to {first.image} (it is damaged). Save it again.") from error


def _add_text(source: Path, pages: Iterable[Page], out: Path) -> int:
    codes, left_out = dict[str, int](), 0
    with pikepdf.open(source) as pdf:
        font, leaves = pdf.make_indirect(Dictionary()), list(pdf.pages)
        for index, page in enumerate(pages):
            if not (page.size and page.lines):
                continue
            index = (page.number or 1) - 1 if page.picture and is_pdf(page.picture) else index
            sheet, parts = _sheet(source, index), list[str]()
            to_sheet = np.vstack(
                [(sheet.corners[1:] - sheet.corners[0]) / np.array(page.size)[:, None], sheet.corners[0]]
            )
            for line in page.lines:
                words = [word for word in _words(line) if not _is_there(word, to_sheet, sheet.text)]
                left_out += len(_words(line)) - len(words)
                parts += _shown(line, words, to_sheet, codes)
            if parts:
                name = leaves[index].add_resource(font, Name.Font, Name(f"{_FONT}{font.objgen[0]}"))
                # It goes first, because the page's own drawing may leave the coordinates changed.
                leaves[index].contents_add(
                    f"q BT 3 Tr {name} 1 Tf\n{''.join(parts)}ET Q\n".encode(), prepend=True
                )
        _describe_font(font, pdf, list(codes))
        pdf.save(out, encryption=pdf.is_encrypted)
    return left_out


def _sheet(source: Path, index: int) -> _Sheet:
    with opened_pdf(source, source.name) as document, closing(document[index]) as page:
        left, bottom, right, top = page.get_bbox()
        clockwise = np.roll(
            [[left, top], [right, top], [right, bottom], [left, bottom]], page.get_rotation() // 90, 0
        )
        with closing(page.get_textpage()) as text:
            runs = [text.get_rect(number) for number in range(text.count_rects())]
    return _Sheet(clockwise[[0, 1, 3]], np.reshape(runs, (-1, 4)))


def _words(line: PageLine) -> Sequence[Word]:
    """A line that a person has transcribed may not say where its words are."""
    if " ".join(word.text for word in line.words) == line.text:
        return line.words
    return [Word(line.text, None, bounds(line.polygon))]


def _is_there(word: Word, to_sheet: Points, runs: Points) -> bool:
    corners = moved(rectangle(*word.box), to_sheet)
    low, high = corners.min(0), corners.max(0)
    shared = (np.minimum(runs[:, 2:], high) - np.maximum(runs[:, :2], low)).clip(0).prod(1)
    return bool((shared > 0.3 * np.minimum((high - low).prod(), (runs[:, 2:] - runs[:, :2]).prod(1))).any())


def _shown(line: PageLine, words: Sequence[Word], to_sheet: Points, codes: dict[str, int]) -> Iterator[str]:
    """The operators that lay the words along the line's baseline, each stretched to its own length."""
    baseline = np.asarray(baseline_of(line), np.float64)
    if len(baseline) < 2 or not (length := np.hypot(*(run := baseline[-1] - baseline[0]))):
        return
    along = run / length
    up = np.array([along[1], -along[0]])
    level = (line.polygon - baseline[0]) @ np.array([along, up]).T
    x, y = level.T
    size = max(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 / max(np.ptp(x), 1), 1)  # its mean height
    # Viewers take words that are not exactly in line for separate lines, so a baseline's curve is ignored.
    middle, axis = baseline.mean(0), int(np.abs(along).argmax())
    spans = [sorted((np.array(word.box[axis::2]) - middle[axis]) / along[axis]) for word in words]
    placed = sorted(zip(spans, (word.text for word in words), strict=True))
    edges = np.reshape([span for span, _ in placed], (-1, 2))
    gaps = edges[1:, 0] - edges[:-1, 1]
    excess = (gaps - gaps.clip(_LEAST_GAP * size, _MOST_GAP * size)) / 2
    edges[:-1, 1] += excess
    edges[1:, 0] -= excess
    for (start, stop), (_, text) in zip(edges, placed, strict=True):
        width = max(stop - start, 1)
        for part, left, pitch in ((text, start, width / len(text)), (" ", start + width, _LEAST_GAP * size)):
            axes = np.array([along * pitch * _EM / _ADVANCE, up * size]) @ to_sheet[:2]
            matrix = " ".join(
                f"{each:.3f}" for each in (*axes.ravel(), *moved(middle + left * along, to_sheet))
            )
            shown = "".join(f"{codes.setdefault(part[at], len(codes) + 1):04x}" for at in paper_order(part))
            yield f"{matrix} Tm <{shown}> Tj\n"


def _describe_font(font: pikepdf.Object, pdf: pikepdf.Pdf, characters: Sequence[str]) -> None:
    """Every character has the same glyph, so any script works. Viewers learn what each one is from `ToUnicode`."""
    pairs = [
        f"<{code:04x}> <{each.encode('utf-16-be', 'replace').hex()}>"
        for code, each in enumerate(characters, 1)
    ]
    meanings = "".join(
        f"{len(part)} beginbfchar\n{' '.join(part)}\nendbfchar\n" for part in itertools.batched(pairs, 100)
    )
    to_unicode = (
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap\n"
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def\n"
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def\n"
        f"1 begincodespacerange <0000> <ffff> endcodespacerange\n{meanings}"
        "endcmap CMapName currentdict /CMap defineresource pop end end"
    )
    descriptor = Dictionary(
        Type=Name.FontDescriptor,
        FontName=Name(_FONT),
        Flags=5,
        FontBBox=[0, _DESCENT, _ADVANCE, _ASCENT],
        ItalicAngle=0,
        Ascent=_ASCENT,
        Descent=_DESCENT,
        CapHeight=_ASCENT,
        StemV=80,
        FontFile2=pdf.make_stream(_font_file()),
    )
    glyphs = Dictionary(
        Type=Name.Font,
        Subtype=Name.CIDFontType2,
        BaseFont=Name(_FONT),
        CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
        FontDescriptor=pdf.make_indirect(descriptor),
        DW=_ADVANCE,
        CIDToGIDMap=pdf.make_stream(b"\0\1" * (len(characters) + 1)),
    )
    font.Type, font.Subtype, font.BaseFont, font.Encoding = (
        Name.Font,
        Name.Type0,
        Name(_FONT),
        Name("/Identity-H"),
    )
    font.DescendantFonts, font.ToUnicode = [pdf.make_indirect(glyphs)], pdf.make_stream(to_unicode.encode())


def _font_file() -> bytes:
    """Its glyph is a box, because some viewers highlight no more than a glyph's outline."""
    pen, builder, names = TTGlyphPen(None), FontBuilder(_EM), [".notdef", "box"]
    first, *others = map(tuple, rectangle(0, _ASCENT, _ADVANCE, _DESCENT).astype(int).tolist())
    pen.moveTo(first)
    for corner in others:
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({})
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (_ADVANCE, 0)))
    builder.setupHorizontalHeader(ascent=_ASCENT, descent=_DESCENT)
    builder.setupNameTable({"familyName": _FONT[1:], "styleName": "Regular"})
    builder.setupPost()
    builder.save(file := io.BytesIO())
    return file.getvalue()


def _remove_invisible_text(source: Path, numbers: Sequence[int], out: Path) -> None:
    """From the pages of those numbers, and the forms that they draw."""
    with pikepdf.open(source) as pdf:
        leaves, seen = list(pdf.pages), set[tuple[int, int]]()
        owners: list[pikepdf.Object] = [leaves[number - 1].obj for number in numbers]
        while owners:
            if (owner := owners.pop()).objgen in seen:
                continue
            seen.add(owner.objgen)
            drawn = owner.get("/Resources", Dictionary()).get("/XObject", Dictionary())
            owners += (each for _, each in drawn.items() if each.get("/Subtype") == Name.Form)
            if (content := _visible_part(owner)) is None:
                continue
            if isinstance(owner, pikepdf.Stream):
                owner.write(content)
            else:
                owner.Contents = pdf.make_stream(content)
        pdf.save(out, encryption=pdf.is_encrypted)


def _visible_part(owner: pikepdf.Object) -> bytes | None:
    """None if the page or form has no invisible text. Text stays if visible text runs on from its end."""
    instructions, invisible = pikepdf.parse_content_stream(owner), [False]
    dropped, run = set[int](), set[int]()
    for index, each in enumerate(instructions):
        match str(each.operator):
            case "q":
                invisible.append(invisible[-1])
            case "Q" if invisible[1:]:
                invisible.pop()
            case "Tr":
                invisible[-1] = list(each.operands) == [3]
            case "Tj" | "TJ" | "'" | '"':
                run = run | {index} if invisible[-1] else set()
            case "ET" | "Tm" | "Td" | "TD" | "T*":
                dropped.update(run)
                run = set()
    kept = [each for index, each in enumerate(instructions) if index not in dropped]
    return pikepdf.unparse_content_stream(kept) if dropped else None
