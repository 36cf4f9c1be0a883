"""What the audit found in a folder of fonts, in words and as specimens."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from synthgen.core.errors import UserError
from synthgen.documents.contact_sheets import contact_sheet
from synthgen.fonts.audit import draw_plainly
from synthgen.fonts.catalogue import Catalogue
from synthgen.fonts.library import Font, font_files, read_fonts

SPECIMEN = "Jackdaws vex my quiet fog: Blüte, café 1907"
FONTS_PER_SHEET = 100


def check_fonts(folder: str | Path) -> list[Font]:
    """Every font below the folder or in its catalogue, with its audit, sorted by file name."""
    fonts = read_fonts(font_files(Path(folder)) + Catalogue(Path(folder)).files())
    if not fonts:
        raise UserError(f"There are no font files in {folder}. Put TTF, OTF or WOFF files there.")
    return sorted(fonts, key=lambda font: font.name.casefold())


def findings(font: Font) -> str:
    audit = font.audit
    if audit.rejection:
        return f"left out: {audit.rejection}"
    notes = [f"{len(audit.characters):,} characters", f"licence {font.licence}"]
    notes += ["capitals only"] * audit.capitals_only
    faults = {"blank": audit.blank, "accent not drawn": audit.accentless, "not shaped": audit.unshaped}
    notes += [f"{fault}: {found[:24]}{'…' * (len(found) > 24)}" for fault, found in faults.items() if found]
    return "; ".join(notes)


def specimens(fonts: Sequence[Font]) -> Iterator[Image.Image]:
    """Sheets of the fonts as their makers drew them. Those that cannot be opened have no specimen."""
    readable = [font for font in fonts if font.family]
    for first in range(0, len(readable), FONTS_PER_SHEET):
        entries = []
        for font in readable[first : first + FONTS_PER_SHEET]:
            ink = np.pad(draw_plainly(font.open(), _sample(font)), 3)
            entries.append(
                ((255 - 255 * ink[:, : 25 * len(ink)]).astype(np.uint8), [f"{font.name}: {findings(font)}"])
            )
        yield contact_sheet(entries)


def _sample(font: Font) -> str:
    known = font.audit.characters
    text = SPECIMEN.upper() if font.audit.capitals_only else SPECIMEN
    others = re.findall(r"[^\W\d\x00-\u036f\u1d00-\u2dff\ufb00-\ufb06]", known)
    latin = "".join(character for character in text if character in known or not known)
    return f"{latin} {' '.join(others[:: max(len(others) // 8, 1)][:8])}".strip()
