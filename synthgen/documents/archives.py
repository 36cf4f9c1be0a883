"""Zip files, as Transkribus and eScriptorium export them."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.documents.derived import derived_folder

MOST_FILES, MOST_SWELLING, HARMLESS_SIZE = 2_000_000, 100, 256 << 20
_NAMING_VERSION, _UTF8_FLAG = 2, 0x800


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def unpacked(path: Path) -> Path:
    """The archive's content as a folder in the cache."""

    def unpack(folder: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                member.filename = _name_of(member)
            members = [member for member in archive.infolist() if not member.filename.startswith("__MACOSX/")]
            size = sum(member.file_size for member in members)
            if len(members) > MOST_FILES or size > max(HARMLESS_SIZE, MOST_SWELLING * path.stat().st_size):
                raise UserError(
                    f"{path} would swell to {size / 1e9:.1f} GB. If that is right, unzip it yourself."
                )
            archive.extractall(folder, members)  # this keeps every name inside the folder

    try:
        return derived_folder(path, ("zip", _NAMING_VERSION), unpack)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{path} cannot be unzipped ({error}). Export it again.") from None


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so, and PowerShell writes backslashes."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")
