"""Font files to audited fonts. Each file is audited once; the result is cached under its hash."""

import hashlib
import io
import json
import logging
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import uharfbuzz as hb
from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.files import (
    cache_folder,
    files_below,
    source_hash,
    store_input,
    stored_input,
    write_atomically,
)
from synthgen.fonts.audit import Audit, audit

FONT_SUFFIXES = {".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2"}
LARGEST_FONT = 256 << 20
LICENCES = {
    "OFL-1.1": r"Open Font License|\bOFL\b|openfontlicense",
    "Apache-2.0": r"Apache License|apache\.org/licenses",
    "GPL": r"GNU General Public|\bGPL\b",
    "Creative Commons": r"Creative ?Commons",
    "MIT": r"\bMIT License",
}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Font:
    """One face of a font file."""

    file: str
    sha256: str
    index: int
    family: str
    licence: str
    audit: Audit

    @property
    def name(self) -> str:
        return f"{self.file}#{self.index}" if self.index else self.file

    def with_unshaped(self) -> "Font":
        """A copy that also offers the characters that it cannot shape."""
        return replace(
            self, audit=replace(self.audit, characters=self.audit.characters + self.audit.unshaped)
        )

    def open(self) -> hb.Font:
        unpacked = _derived(self.sha256, ".sfnt")
        path = unpacked if unpacked.exists() else stored_input(self.sha256)
        return hb.Font(hb.Face(hb.Blob.from_file_path(path), self.index))


def font_files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"The font folder {path} does not exist. Check --fonts.")
    return [file for file in files_below(path) if file.suffix.lower() in FONT_SUFFIXES]


def read_fonts(paths: Iterable[Path]) -> list[Font]:
    """Every face of every file, rejected ones too. Copies of a file count once."""
    fonts: dict[tuple[str, int], Font] = {}
    for path in tqdm(list(paths), "Auditing fonts", unit=" fonts", delay=2, leave=False, disable=None):
        for font in _read_file(path):
            fonts.setdefault((font.sha256, font.index), font)
    return sorted(fonts.values(), key=lambda font: (font.sha256, font.index))


def usable_fonts(paths: Iterable[Path], where: str) -> list[Font]:
    fonts = read_fonts(paths)
    usable = [font for font in fonts if not font.audit.rejection]
    faults = [f"{font.name}: {font.audit.rejection}" for font in fonts if font.audit.rejection]
    if not usable:
        cause = f" ({'; '.join(faults[:3])})" if faults else ""
        raise UserError(
            f"No usable font in {where}{cause}. Put TTF, OTF or WOFF files there, or leave out --fonts."
        )
    for fault in faults:
        log.warning("Skipping %s.", fault)
    return usable


def stored_fonts(sha256: str) -> list[Font]:
    """The faces of a font file in the cache, not yet named or licensed."""
    record = _derived(sha256, ".json")
    if not record.exists():
        write_atomically(record, json.dumps([asdict(font) for font in _audit_file(sha256)]).encode())
    return [Font(**face | {"audit": Audit(**face["audit"])}) for face in json.loads(record.read_bytes())]


def _derived(sha256: str, suffix: str) -> Path:
    code = source_hash(
        *(f"fonts/{name}.py" for name in ("audit", "outlines", "raster", "scripts", "shaping"))
    )
    return cache_folder(f"fonts-{code}") / (sha256 + suffix)


def _read_file(path: Path) -> list[Font]:
    try:
        if path.stat().st_size > LARGEST_FONT:
            raise OSError(0, f"it is larger than {LARGEST_FONT >> 20} MB")
        content = path.read_bytes()
    except OSError as error:
        unread = hashlib.sha256(bytes(path)).hexdigest()
        return [Font(path.name, unread, 0, "", "", Audit(rejection=str(error.strerror)))]
    return [
        replace(font, file=path.name, licence=font.licence or _licence_beside(path))
        for font in stored_fonts(store_input(content))
    ]


def _audit_file(sha256: str) -> list[Font]:
    from fontTools.ttLib import TTFont  # slow to import, and needed only for a new font

    broken = [Font("", sha256, 0, "", "", Audit(rejection="it is damaged or not a font"))]
    content = stored_input(sha256).read_bytes()
    unpacked = io.BytesIO()
    try:
        # HarfBuzz takes a truncated or WOFF file without complaint, and then finds no glyphs in it.
        tables = TTFont(io.BytesIO(content), fontNumber=0, recalcBBoxes=False, recalcTimestamp=False)
        for tag in list(tables.reader.keys()):
            tables.reader[tag]
        if tables.flavor:
            tables.flavor = None
            tables.save(unpacked)
    except Exception:  # fontTools raises whatever the damage happens to cause
        return broken
    if unpacked.tell():
        content = unpacked.getvalue()
        write_atomically(_derived(sha256, ".sfnt"), content)
    blob = hb.Blob(content)
    fonts = []
    for index in range(hb.Face(blob).count):
        face = hb.Face(blob, index)
        names = hb.OTNameIdPredefined
        family = face.get_name(names.TYPOGRAPHIC_FAMILY) or face.get_name(names.FONT_FAMILY) or sha256[:8]
        terms = " ".join(
            face.get_name(name) or "" for name in (names.LICENSE, names.LICENSE_URL, names.COPYRIGHT)
        )
        fonts.append(Font("", sha256, index, family, _licence_named(terms), audit(hb.Font(face))))
    return fonts or broken


def _licence_beside(path: Path) -> str:
    for name in ("LICENSE.txt", "LICENSE", "OFL.txt"):
        if (file := path.with_name(name)).is_file():
            return _licence_named(file.read_text(encoding="latin-1")) or "unknown"
    return "unknown"


def _licence_named(terms: str) -> str:
    name = next((name for name, sign in LICENCES.items() if re.search(sign, terms, re.IGNORECASE)), "")
    return "OFL-1.0" if name == "OFL-1.1" and re.search(r"License,? Version 1\.0", terms, re.I) else name
