"""Decoding pictures, and saving those that users ask for."""

import functools
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from synthgen.core.errors import UserError
from synthgen.core.files import atomic_path, files_below

MOST_PIXELS = 170_000_000
"""An A2 sheet at 600 dpi, and just below where Pillow itself refuses."""
MAX_ASPECT = 250
"""Widest line accepted, in heights. A sliver would otherwise be enlarged until memory runs out."""
_NO_PAGE = 0b101  # the bits of TIFF's NewSubfileType for a smaller copy, and for a mask
_SIGNATURE = "synthgen contact sheet"
# Only the common kinds serve as paper: taking more of a folder's files would change what a seed renders.
_COMMON_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
_SUFFIXES = _COMMON_SUFFIXES | {
    ".pgm",
    ".pbm",
    ".ppm",
    ".pnm",
    ".jp2",
    ".j2k",
    ".jpx",
    ".jpe",
    ".jfif",
    ".avif",
    ".heic",
    ".heif",
    ".hif",
    ".pdf",
}


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in _SUFFIXES


def picture_files(path: Path) -> list[Path]:
    found = [file for file in files_below(path) if file.suffix.lower() in _COMMON_SUFFIXES and file.exists()]
    if not found:
        raise UserError(f"There are no pictures in {path}. Give PNG, JPEG, TIFF or WebP files.")
    return found


def is_pdf(source: bytes | Path) -> bool:
    if isinstance(source, bytes):
        return source.startswith(b"%PDF")
    return source.suffix.lower() == ".pdf" and source.is_file()


def open_picture(source: bytes | Path, name: str, mode: str = "RGB", page: int | None = 1) -> Image.Image:
    """A user's picture as it looks on screen: upright, on white, in 8 bits."""
    if is_pdf(source):
        from synthgen.core.pdf import render_page  # few runs need the library

        return render_page(source, name, page, mode == "L").convert(mode)
    with stored_page(source, name, page) as opened:
        return _shown(opened, source, mode)


def read_grey(source: bytes | Path, name: str, page: int | None = None) -> NDArray[np.uint8]:
    """A user's picture of one line or one page. A file of several pages needs `page`, which counts from 1."""
    picture = open_picture(source, name, "L", page)
    if picture.width > MAX_ASPECT * picture.height:
        raise UserError(
            f"{name} is {picture.width} x {picture.height} px, too thin for a line. Crop it again."
        )
    return np.asarray(picture)


def count_pages(source: bytes | Path, name: str) -> int:
    if is_pdf(source):
        from synthgen.core.pdf import count_pdf_pages  # few runs need the library

        return count_pdf_pages(source, name)
    with _opened(source, name) as opened:
        return len(_page_frames(opened))


def exif_turn(source: Path, name: str, page: int | None = None) -> int:
    """The degrees by which `read_grey` has turned the stored pixels clockwise."""
    if is_pdf(source):
        return 0
    with stored_page(source, name, page) as opened:
        return {3: 180, 6: 90, 8: 270}.get(opened.getexif().get(ExifTags.Base.Orientation, 1), 0)


def portable_scan(source: Path, page: int | None) -> tuple[str, bytes] | None:
    """The suffix and content of a plain, upright picture of the page. None if the file is one already."""
    if is_pdf(source):
        lossy, mode = True, "RGB"
    else:
        with stored_page(source, source.name, page) as opened:
            upright = opened.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if opened.format in ("JPEG", "PNG", "TIFF") and upright and not page:
                return None
            lossy, mode = opened.format in ("JPEG", "MPO", "HEIF", "AVIF"), base_mode(opened)
    open_picture(source, source.name, mode, page).save(
        file := io.BytesIO(), "JPEG" if lossy else "PNG", quality=92
    )
    return ".jpg" if lossy else ".png", file.getvalue()


def base_mode(picture: Image.Image) -> str:
    """Which of "1", "L" and "RGB" can show it."""
    return "1" if picture.mode == "1" else "L" if Image.getmodebase(picture.mode) == "L" else "RGB"


@contextmanager
def stored_page(source: bytes | Path, name: str, page: int | None) -> Iterator[Image.Image]:
    """One page of a picture, not yet decoded or turned."""
    with _opened(source, name) as opened:
        if isinstance(source, Path) and getattr(opened, "is_animated", False):
            frames = _frames_of(source, source.stat().st_mtime_ns)
        else:
            frames = _page_frames(opened)
        if len(frames) > 1 and not 0 < (page or 0) <= len(frames):
            raise UserError(f"{name} holds several pictures. Save each as a file of its own.")
        opened.seek(frames[page - 1 if page and frames[1:] else 0])
        yield opened


def _open(source: bytes | Path) -> Image.Image:
    try:
        return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
    except UnidentifiedImageError:
        import pillow_heif  # few runs need the library

        pillow_heif.register_heif_opener()
        return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)


@contextmanager
def _opened(source: bytes | Path, name: str) -> Iterator[Image.Image]:
    try:
        with _open(source) as opened:
            yield opened
    except UserError:
        raise
    except FileNotFoundError:
        raise UserError(f"{name} does not exist. Check the path.") from None
    except Image.DecompressionBombError:
        raise UserError(f"{name} has over {MOST_PIXELS // 10**6} million pixels. Scale it down.") from None
    except Exception as error:  # Pillow's decoders raise errors of many kinds on damaged files
        cause = getattr(error, "strerror", None) or "damaged, or not an image"
        raise UserError(f"Cannot read {name} ({cause}). Replace it with a PNG, JPEG or TIFF.") from error


@functools.lru_cache(16)
def _frames_of(file: Path, _modified: int) -> list[int]:
    """Finding them anew for each page would take time by the square of their number."""
    with _opened(file, file.name) as opened:
        return _page_frames(opened)


def _page_frames(opened: Image.Image) -> list[int]:
    """Thumbnails, masks and the levels of a pyramid are no pages."""
    if opened.format in ("GIF", "PNG", "WEBP", "AVIF", "HEIF"):  # a JPEG's further pictures are previews
        return list(range(getattr(opened, "n_frames", 1)))
    if not isinstance(opened, TiffImagePlugin.TiffImageFile) or not opened.is_animated:
        return [0]
    sizes, damaged = dict[int, tuple[int, int]](), list[int]()
    for number in itertools.count():
        try:
            opened.seek(number)
        except EOFError:
            break
        except (
            OSError,
            ValueError,
            TypeError,
            SyntaxError,
        ):  # a file that was cut short keeps its first pages
            damaged = [number]
            break
        if not opened.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _NO_PAGE:
            sizes[number] = opened.size
    pages: list[int] = []
    for number, size in sizes.items():
        if not (pages and _is_smaller_copy(opened, number, size, pages[-1], sizes[pages[-1]])):
            pages.append(number)
    return pages + damaged or [0]


def _is_smaller_copy(
    tiff: Image.Image, frame: int, size: tuple[int, int], page: int, full: tuple[int, int]
) -> bool:
    """Few programs flag their thumbnails, and a second sheet can have the first one's shape."""
    if size[0] > 0.8 * full[0] or abs(size[1] - full[1] * size[0] / full[0]) > 2:
        return False
    views = []
    for number in (frame, page):
        tiff.seek(number)
        view = _in_8_bits(tiff, "L").resize(
            (min(size[0] // 2 + 1, 128), min(size[1] // 2 + 1, 128)), Image.Resampling.BOX
        )
        views.append(np.asarray(view, np.float64).ravel() - np.asarray(view).mean())
    return bool(views[0] @ views[1] >= 0.8 * np.linalg.norm(views[0]) * np.linalg.norm(views[1]))


def _shown(opened: Image.Image, source: bytes | Path, mode: str) -> Image.Image:
    if opened.width * opened.height > MOST_PIXELS:
        raise Image.DecompressionBombError
    deep = opened.mode in ("RGB", "RGBA") and any(
        ";16" in str(tile[3]) for tile in getattr(opened, "tile", ())
    )
    picture = ImageOps.exif_transpose(opened)
    # Of 16-bit colour Pillow keeps the high byte, where a camera's 10 or 12 bits leave next to nothing.
    opaque = deep and (picture.mode == "RGB" or np.asarray(picture)[:, :, 3].min() > 0)
    if opaque and _brightest(np.asarray(picture)[:, :, :3]) < 64:
        import cv2

        content = np.frombuffer(source if isinstance(source, bytes) else source.read_bytes(), np.uint8)
        frames = cv2.imdecodemulti(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)[1]
        picture = Image.fromarray(_levels(frames[opened.tell()][:, :, ::-1]))
    return _in_8_bits(picture, mode)


def _in_8_bits(picture: Image.Image, mode: str) -> Image.Image:
    if picture.mode[0] in "IF":  # Pillow's own conversion clips these instead of scaling them
        picture = Image.fromarray(_levels(np.asarray(picture)))
    elif picture.mode == "LAB":
        picture = picture.convert("RGB")
    elif picture.has_transparency_data:
        picture = picture.convert("RGBA")
        ground = "black" if _is_white_ink(picture) else "white"
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, ground), picture)
    return picture.convert(mode)


def _is_white_ink(picture: Image.Image) -> bool:
    """As tablets save it in dark mode. On white, nothing would be left."""
    grey, covered = np.asarray(picture.convert("L")), np.asarray(picture.getchannel("A")) > 127
    return bool(0 < covered.mean() < 0.5 and grey[covered].min() > 224)


def _brightest(samples: NDArray[Any]) -> float:
    """Less the few stuck pixels that a sensor has."""
    return float(np.quantile(samples, 0.9999, method="lower"))


def _levels(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Files do not say how many of their bits are in use, so the brightest sample has to."""
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, posinf=0).clip(0)
        samples = ((samples.clip(0, 1) * 255) if samples.max() < 2 else samples).round().astype(np.int64)
    elif samples.min() < -(1 << 15):  # Pillow takes unsigned 32-bit samples for signed ones
        samples = samples.view(np.uint32)
    elif samples.min() < 0:
        samples = samples - samples.min()
    bits = max(int(_brightest(samples)).bit_length(), 8)
    return np.asarray(np.minimum(samples >> (bits + bits % 2 - 8), 255), np.uint8)


def uncompressed(pixels: NDArray[np.uint8]) -> bytes:
    """A PGM or PPM file, which is a line of text and the pixels themselves."""
    header = b"P%d %d %d 255\n" % (5 + (pixels.ndim == 3), *pixels.shape[1::-1])
    return b"".join([header, np.ascontiguousarray(pixels).data])


def decode(file: bytes) -> NDArray[np.uint8]:
    """A picture that synthgen has encoded, in grey or RGB as it was drawn."""
    if header := re.match(rb"P([56]) (\d+) (\d+) 255\n", file):
        shape = int(header[3]), int(header[2]), *[3] * (header[1] == b"6")
        return np.frombuffer(file, np.uint8, offset=header.end()).reshape(shape).copy()
    import cv2  # reading shards does not have to wait for it

    pixels = np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED), np.uint8)
    return (
        pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels), np.uint8)
    )


def save_picture(picture: Image.Image, path: Path) -> None:
    """Replaces a picture that it saved earlier, and never one of the user's."""
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in ("PNG", "JPEG"):
        raise UserError(f"Cannot write a picture to {path}. Give a name that ends in .png or .jpg.")
    if path.exists() and path.stat().st_size and _SIGNATURE.encode() not in path.read_bytes():
        raise UserError(f"{path} exists, and this program did not draw it. Choose another name.")
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SIGNATURE
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        picture.save(temporary, kind, exif=exif)
