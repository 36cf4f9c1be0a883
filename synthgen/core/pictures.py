"""Reading the pictures that users bring, and saving those they ask for."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from synthgen.core.errors import UserError
from synthgen.core.files import atomic_path, files_below

_SIGNATURE = "synthgen contact sheet"
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif"}


def picture_files(path: Path) -> list[Path]:
    found = [file for file in files_below(path) if file.suffix.lower() in PICTURE_SUFFIXES and file.exists()]
    if not found:
        raise UserError(f"There are no pictures in {path}. Give PNG, JPEG, TIFF or WebP files.")
    return found


def open_picture(source: Path | IO[bytes], name: str) -> Image.Image:
    """An upright RGB picture on white, whatever its depth, palette, transparency or EXIF rotation."""
    try:
        with Image.open(source) as file:
            picture = ImageOps.exif_transpose(file)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} is not a readable picture ({type(error).__name__}). Remove it.") from None
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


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
