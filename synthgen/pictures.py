"""Reading the pictures that users bring, and saving those they ask for."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import UserError
from synthgen.files import atomic_path, files_below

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
    kind = Image.registered_extensions().get(path.suffix.lower())
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise UserError(f"Cannot write a picture to {path}. Give a name that ends in .png or .jpg.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        picture.save(temporary, kind)
