"""The pages of a PDF as pictures."""

import math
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
            scans = _scans_on(page)
            # The library rounds sizes up, and one pixel more would blur the whole scan.
            scale = min(_pixels_a_point(scans), (_MOST_PIXELS / (width * height)) ** 0.5) * (1 - 1e-6)
            with closing(page.render(scale, grayscale=grey, draw_annots=False)) as bitmap:
                picture: Image.Image = bitmap.to_pil().copy()
            if picture.convert("L").getextrema() == (255, 255) and not all(map(_decodes, scans)):
                raise UserError(f"The scan on page {number or 1} of {name} is damaged. Scan that page again.")
            return picture


def _scans_on(page: pypdfium2.PdfPage) -> dict[pypdfium2.PdfImage, float]:
    """Each with the area that it covers."""
    scans = {}
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        covered, form = _area_factor(picture), picture.container
        while form:
            covered, form = covered * _area_factor(form), form.container
        if covered > _SCAN_SHARE * page.get_width() * page.get_height():
            scans[picture] = covered
    return scans


def _pixels_a_point(scans: dict[pypdfium2.PdfImage, float]) -> float:
    dpis = (POINTS_AN_INCH * (math.prod(scan.get_px_size()) / area) ** 0.5 for scan, area in scans.items())
    return float(min(max(max(dpis, default=_USUAL_DPI), _LEAST_DPI), _MOST_DPI) / POINTS_AN_INCH)


def _decodes(scan: pypdfium2.PdfImage) -> bool:
    """Rendering passes over a damaged picture in silence."""
    try:
        scan.get_bitmap().close()
    except pypdfium2.PdfiumError:
        return False
    return True


def _area_factor(part: pypdfium2.PdfObject) -> float:
    matrix = part.get_matrix()
    return float(abs(matrix.a * matrix.d - matrix.b * matrix.c))
