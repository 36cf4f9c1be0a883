"""Decoding pictures, and saving those that users ask for."""

import io
import itertools
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence

from synthgen.core.errors import UserError
from synthgen.core.files import atomic_path, files_below

MOST_PIXELS = 170_000_000
"""An A2 sheet at 600 dpi, and just below where Pillow itself refuses."""
MAX_ASPECT = 250
"""Widest line accepted, in heights. A sliver would otherwise be enlarged until memory runs out."""
_SIGNATURE = "synthgen contact sheet"
# Only the common kinds serve as paper: taking more of a folder's files would change what a seed renders.
_COMMON_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
_SUFFIXES = _COMMON_SUFFIXES | {".pgm", ".pbm", ".ppm", ".jp2", ".jfif", ".avif"}


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in _SUFFIXES


def picture_files(path: Path) -> list[Path]:
    found = [file for file in files_below(path) if file.suffix.lower() in _COMMON_SUFFIXES and file.exists()]
    if not found:
        raise UserError(f"There are no pictures in {path}. Give PNG, JPEG, TIFF or WebP files.")
    return found


def open_picture(source: bytes | Path, name: str, mode: str = "RGB", alone: bool = False) -> Image.Image:
    """A user's picture as it looks on screen: upright, on white, in 8 bits. `alone` refuses further pages."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(opened)
            if alone and opened.format == "TIFF" and _has_second_page(opened):
                raise UserError(f"{name} holds several pictures. Save each as a file of its own.")
    except FileNotFoundError:
        raise UserError(f"{name} does not exist. Check the path.") from None
    except Image.DecompressionBombError:
        raise UserError(f"{name} has over {MOST_PIXELS // 10**6} million pixels. Scale it down.") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "damaged, or not an image"
        raise UserError(f"Cannot read {name} ({cause}). Replace it with a PNG, JPEG or TIFF.") from error
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey instead of scaling it
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    elif picture.mode == "F":
        levels = np.nan_to_num(np.asarray(picture))
        levels = np.clip(levels * (255 if levels.max() <= 1 else 1), 0, 255)
        picture = Image.fromarray(levels.round().astype(np.uint8))
    elif picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert(mode)


def read_grey(source: bytes | Path, name: str) -> NDArray[np.uint8]:
    """A user's picture of one line or one page."""
    picture = open_picture(source, name, "L", alone=True)
    if picture.width > MAX_ASPECT * picture.height:
        raise UserError(
            f"{name} is {picture.width} x {picture.height} px, too thin for a line. Crop it again."
        )
    return np.asarray(picture)


def decode(file: bytes) -> NDArray[np.uint8]:
    """A picture that synthgen has encoded, in grey or RGB as it was drawn."""
    import cv2  # reading shards does not have to wait for it

    pixels = np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED), np.uint8)
    return pixels if pixels.ndim == 2 else np.ascontiguousarray(pixels[:, :, ::-1])


def _has_second_page(tiff: Image.Image) -> bool:
    """Thumbnails and the levels of a pyramid do not count."""
    size = tiff.width * tiff.height
    return any(
        frame.width * frame.height > 0.3 * size
        for frame in itertools.islice(ImageSequence.Iterator(tiff), 1, 3)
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
