"""The pages of a PDF as pictures."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from synthgen.core.errors import UserError

POINTS_AN_INCH = 72
_USUAL_DPI, _LEAST_DPI, _MOST_DPI = 200, 72, 600
_MOST_PIXELS = 60_000_000
_SCAN_SHARE = 0.05  # of the page. Smaller pictures are logos and stamps.
_ONE_AT_A_TIME = threading.RLock()  # PDFium is not safe for threads, even on different files


@contextmanager
def opened_pdf(source: bytes | Path, name: str) -> Iterator[pypdfium2.PdfDocument]:
    with _ONE_AT_A_TIME:
        try:
            with closing(pypdfium2.PdfDocument(source)) as document:
                yield document
        except pypdfium2.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise UserError(f"{name} is locked. Save a copy that has no password.") from None
            raise UserError(f"Cannot read {name} (damaged, or not a PDF). Save or scan it again.") from error


def count_pdf_pages(source: bytes | Path, name: str) -> int:
    with opened_pdf(source, name) as document:
        return len(document)


def render_page(source: bytes | Path, name: str, number: int | None, grey: bool) -> Image.Image:
    """As a viewer shows it, with as many pixels as its scan has. Pages count from 1."""
    with opened_pdf(source, name) as document:
        if len(document) > 1 and not 0 < (number or 0) <= len(document):
            raise UserError(f"{name} holds several pages. Save each as a file of its own.")
        with closing(document[(number or 1) - 1 if len(document) > 1 else 0]) as page:
            width, height = page.get_size()
            # The library rounds sizes up, and one pixel more would blur the whole scan.
            scale = min(_pixels_a_point(page), (_MOST_PIXELS / (width * height)) ** 0.5) * (1 - 1e-6)
            with closing(page.render(scale, grayscale=grey, draw_annots=False)) as bitmap:
                picture: Image.Image = bitmap.to_pil().copy()
                return picture


def _pixels_a_point(page: pypdfium2.PdfPage) -> float:
    area, scales = page.get_width() * page.get_height(), []
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        covered, form = _area_factor(picture), picture.container
        while form:
            covered, form = covered * _area_factor(form), form.container
        if covered > _SCAN_SHARE * area:
            width, height = picture.get_px_size()
            scales.append((width * height / covered) ** 0.5)
    dpi = max(scales) * POINTS_AN_INCH if scales else _USUAL_DPI
    return float(min(max(dpi, _LEAST_DPI), _MOST_DPI) / POINTS_AN_INCH)


def _area_factor(part: pypdfium2.PdfObject) -> float:
    matrix = part.get_matrix()
    return float(abs(matrix.a * matrix.d - matrix.b * matrix.c))
