"""A PDF made of pictures. It is written page by page, because PDF libraries hold every new picture in memory."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from synthgen.core.errors import UserError
from synthgen.core.pdf import POINTS_AN_INCH
from synthgen.core.pictures import base_mode, open_picture, stored_page
from synthgen.documents.record import Page

_A4 = 595.0, 842.0
_LEAST_TRUE_DPI, _USUAL_DPI = 100, 200  # cameras and screens state 72 or 96, whatever they show
_LONGEST_SIDE = 14_400  # points, the most that the standard allows
_COLOURS = {"1": "Gray", "L": "Gray", "RGB": "RGB", "CMYK": "CMYK"}
# For each EXIF orientation, the matrix that puts the stored picture upright in the unit square.
_UPRIGHT = {
    2: "-1 0 0 1 1 0",
    3: "-1 0 0 -1 1 1",
    4: "1 0 0 -1 0 1",
    5: "0 -1 -1 0 1 1",
    6: "0 -1 1 0 0 1",
    7: "0 1 1 0 0 0",
    8: "0 1 -1 0 1 0",
}


class _Scan(NamedTuple):
    entries: str
    data: bytes
    size: tuple[float, float]
    """In points, upright."""
    orientation: int


def bind_scans(pages: Iterable[Page], out: Path) -> None:
    """A JPEG goes in byte for byte, and any other picture without loss. One that cannot be read gives a blank page."""
    offsets, leaves = [0, 0], []  # the first two objects are written last
    with out.open("wb") as file:

        def add(entries: str, stream: bytes | None = None, number: int = 0) -> str:
            offsets.extend([0] * (not number))
            number = number or len(offsets)
            offsets[number - 1] = file.tell()
            length = "" if stream is None else f"/Length {len(stream)}"
            file.write(f"{number} 0 obj\n<<{entries}{length}>>\n".encode())
            file.writelines([] if stream is None else [b"stream\n", stream, b"\nendstream\n"])
            file.write(b"endobj\n")
            return f"{number} 0 R"

        file.write(b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n")
        for page in pages:
            (width, height), content = _A4, "/Resources<<>>"
            if scan := _scan_of(page):
                (width, height), turn = scan.size, _UPRIGHT.get(scan.orientation, "1 0 0 1 0 0")
                drawing = add("", f"q {width:.3f} 0 0 {height:.3f} 0 0 cm {turn} cm /Scan Do Q".encode())
                content = f"/Resources<</XObject<</Scan {add(scan.entries, scan.data)}>>>>/Contents {drawing}"
            leaves.append(add(f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {width:.3f} {height:.3f}]{content}"))
        add("/Type/Catalog/Pages 2 0 R", number=1)
        add(f"/Type/Pages/Count {len(leaves)}/Kids[{' '.join(leaves)}]", number=2)
        rows, count = "".join(f"{offset:010} 00000 n \n" for offset in offsets), len(offsets) + 1
        trailer = f"trailer\n<</Size {count}/Root 1 0 R>>\nstartxref\n{file.tell()}\n%%EOF\n"
        file.write(f"xref\n0 {count}\n0000000000 65535 f \n{rows}{trailer}".encode())


def _scan_of(page: Page) -> _Scan | None:
    if not page.picture:
        return None
    try:
        with stored_page(page.picture, page.image, page.number) as stored:
            dpi, is_jpeg = stored.info.get("dpi", (0, 0)), stored.format in ("JPEG", "MPO")
            mode = stored.mode if is_jpeg else base_mode(stored)
            orientation = stored.getexif().get(ExifTags.Base.Orientation, 1) if is_jpeg else 1
            size = stored.size
        if is_jpeg:
            # Adobe's programs store CMYK inverted, and nearly all others have followed.
            data, coding = (
                page.picture.read_bytes(),
                "/DCTDecode" + "/Decode[1 0 1 0 1 0 1 0]" * (mode == "CMYK"),
            )
        else:
            picture = open_picture(page.picture, page.image, mode, page.number)
            size, (data, coding) = picture.size, _deflated(picture)
    except UserError:
        return None
    entries = f"/Subtype/Image/Width {size[0]}/Height {size[1]}/ColorSpace/Device{_COLOURS[mode]}"
    entries += f"/BitsPerComponent {1 if mode == '1' else 8}/Filter{coding}"
    points = POINTS_AN_INCH * np.divide(
        size, dpi if min(dpi) > 0 and max(dpi) >= _LEAST_TRUE_DPI else _USUAL_DPI
    ).astype(float)
    width, height = points / max(points.max() / _LONGEST_SIDE, 1)
    return _Scan(entries, data, (height, width) if orientation > 4 else (width, height), orientation)


def _deflated(picture: Image.Image) -> tuple[bytes, str]:
    if picture.mode == "1":
        return zlib.compress(picture.tobytes()), "/FlateDecode"
    # TIFF's predictor: each sample as its difference from the one on its left.
    differences = np.diff(np.asarray(picture), axis=1, prepend=np.uint8(0))
    parameters = f"/Predictor 2/Colors {len(picture.getbands())}/Columns {picture.width}"
    return zlib.compress(differences.tobytes(), 1), f"/FlateDecode/DecodeParms<<{parameters}>>"
