"""Measuring a font: which characters it truly draws, and its proportions. Names play no part."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
import uharfbuzz as hb

from synthgen.core.randomness import Floats
from synthgen.fonts.outlines import COLUMNS, LAST, RADIUS, X, Y, edge_positions, glyph_points
from synthgen.fonts.raster import fill_outlines
from synthgen.fonts.scripts import holds_another_script, unshaped
from synthgen.fonts.shaping import shape

JOINERS = "\u200c\u200d"
SHORT_LETTERS, TALL_LETTERS, HANGING_LETTERS = "acemnorsuvwxz", "bdhkl", "gpqy"
CAPITALS_RATIO = 0.85
PLACEHOLDER_COPIES = 10  # more than the look-alikes that honest fonts share between alphabets
SIGNATURE_LETTERS, SIGNATURE_SIZE = "aefgkrs", 8


@dataclass(frozen=True)
class Audit:
    """Lengths are in x-heights, except `unit`: the x-height itself, in font units."""

    characters: str = ""
    rejection: str = ""
    blank: str = ""
    accentless: str = ""
    unshaped: str = ""
    """Characters that it has, but cannot form conjuncts with or join."""
    capitals_only: bool = False
    unit: float = 1.0
    pitch: float = 1.0
    ascender: float = 0.9
    descender: float = 0.8
    radius: float = 0.08
    slant: float = 0.0
    joined: bool = False
    signature: str = field(default="", repr=False)
    """Small pictures of a few letters, for finding near-identical families."""


def audit(font: hb.Font) -> Audit:
    glyphs = _Glyphs(font)
    blank = glyphs.blank()
    accentless = glyphs.accentless(blank)
    drawn = set(glyphs.mapped) - blank - accentless
    if not any(character.isalnum() for character in drawn):
        return Audit(rejection="it draws no letters or digits")
    has_latin = drawn.issuperset(SHORT_LETTERS + TALL_LETTERS + HANGING_LETTERS)
    sample = "etaoinshrdlu" if has_latin and drawn.issuperset("it") else _spread_sample(drawn)
    unit = glyphs.median("top", SHORT_LETTERS) if has_latin else 0.7 * glyphs.median("height", sample)
    unit = max(unit, 0.1 * font.face.upem)
    if rejection := _guides_or_icons(glyphs, drawn, unit):
        return Audit(rejection=rejection)
    capitals_only = has_latin and any(
        glyphs.median("height", SHORT_LETTERS) > CAPITALS_RATIO * glyphs.median("height", long)
        for long in (TALL_LETTERS + HANGING_LETTERS, "bdh")
    )
    legacy = holds_another_script({c: glyphs.extents[glyphs.mapped[c]] for c in drawn}, capitals_only)
    if capitals_only:
        drawn = {character for character in drawn if not character.islower()}
        unit = 0.6 * max(glyphs.median("top", "".join(drawn & set("EHKNT")) or TALL_LETTERS), unit)
    points = np.concatenate([glyphs.points(character, unit) for character in sample])
    if not len(points):
        return Audit(rejection="its letters have no outlines")
    advances = [font.get_glyph_h_advance(glyphs.mapped[c]) for c in sample]
    usual, faulty = has_latin and not capitals_only, unshaped(font, drawn)
    return Audit(
        characters="".join(sorted(drawn - faulty | {" ", *JOINERS})),
        # It is measured all the same, for the splits and the text order of stored sets that list it.
        rejection="it draws another script in place of the Latin letters" if legacy else "",
        unshaped="".join(sorted(faulty)),
        blank="".join(sorted(blank)),
        accentless="".join(sorted(accentless)),
        capitals_only=capitals_only,
        unit=unit,
        pitch=max(float(np.mean(advances)) / unit, 0.3) if usual else Audit.pitch,
        ascender=max(glyphs.median("top", TALL_LETTERS) / unit - 1, 0.2) if usual else Audit.ascender,
        descender=max(-glyphs.median("bottom", HANGING_LETTERS) / unit, 0.2) if usual else Audit.descender,
        radius=max(float(np.median(points[:, RADIUS])), 0.005),
        slant=_slant(glyphs, unit) if has_latin else 0.0,
        joined=has_latin and _count_blots(draw_plainly(glyphs.font, "nunemunamen", unit)) <= 5,
        signature=_signature(glyphs, SIGNATURE_LETTERS if has_latin else sample, unit),
    )


class _Glyphs:
    def __init__(self, font: hb.Font) -> None:
        self.font = font
        self.mapped = {
            chr(code): font.get_nominal_glyph(code) or 0
            for code in font.face.unicodes
            if code < 0x110000 and unicodedata.category(chr(code))[0] not in "CZ" and code != 0xFFFD
        }
        self.extents = {
            g: tuple(font.get_glyph_extents(g) or (0, 0, 0, 0)) for g in {0, *self.mapped.values()}
        }

    def points(self, character: str, unit: float) -> Floats:
        return glyph_points(self.font, self.mapped[character], unit)

    def median(self, measure: str, characters: str) -> float:
        _, top, _, depth = np.array([self.extents[self.mapped[c]] for c in characters]).T
        return float(np.median({"top": top, "bottom": top + depth, "height": -depth}[measure]))

    def outline(self, glyph: int) -> Floats:
        return glyph_points(self.font, glyph, self.font.face.upem / 2)

    def blank(self) -> set[str]:
        """Characters drawn as nothing, as the font's box for missing glyphs, or as one shared placeholder."""
        by_extents = defaultdict(list)
        for character, glyph in self.mapped.items():
            by_extents[self.extents[glyph]].append(character)
        blank, box = set(), self.outline(0).tobytes()
        for extents, characters in by_extents.items():
            if 0 in extents[2:]:
                blank.update(characters)
            elif extents == self.extents[0] or len(characters) >= PLACEHOLDER_COPIES:
                by_outline = defaultdict(list)
                for character in characters:
                    by_outline[self.outline(self.mapped[character]).tobytes()].append(character)
                for outline, copies in by_outline.items():
                    different = {unicodedata.normalize("NFKD", c)[0].lower() for c in copies}
                    if outline == box or len(different) >= PLACEHOLDER_COPIES:
                        blank.update(copies)
        return blank

    def accentless(self, blank: set[str]) -> set[str]:
        """Accented letters that look just like the letter without its last accent."""
        found = set()
        for character, glyph in self.mapped.items():
            parts = unicodedata.normalize("NFD", character)
            if len(parts) < 2 or not unicodedata.combining(parts[-1]) or character in blank:
                continue
            plain = unicodedata.normalize("NFC", parts[:-1])
            for base in {plain, plain.replace("i", "ı")} & self.mapped.keys():
                if self._look_alike(glyph, self.mapped[base]):
                    found.add(character)
        return found

    def _look_alike(self, one: int, other: int) -> bool:
        differences = np.subtract(self.extents[one][2:], self.extents[other][2:])
        if np.abs(differences).max() > 0.02 * self.font.face.upem:
            return False
        outlines = self.outline(one), self.outline(other)
        inks = [_rasterise(points, 48).sum() for points in outlines]
        same_parts = outlines[0][:, LAST].sum() == outlines[1][:, LAST].sum()
        return bool(same_parts and abs(inks[0] - inks[1]) <= 0.02 * inks[1])


def draw_plainly(font: hb.Font, text: str, unit: float | None = None) -> Floats:
    """The text's ink, undeformed and cropped tight, with `unit` font units to 24 pixels."""
    unit = unit or 0.4 * font.face.upem
    parts, pen = [np.empty((0, COLUMNS), np.float32)], 0
    for glyph, _, advance, x_offset, y_offset in shape(font, text)[1].T.tolist():
        parts.append(glyph_points(font, glyph, unit))
        parts[-1][:, :2] += ((pen + x_offset) / unit, y_offset / unit)
        pen += advance
    return _rasterise(np.concatenate(parts), 24)[::-1]


def _rasterise(points: Floats, scale: float) -> Floats:
    if not len(points):
        return np.zeros((1, 1), np.float32)
    edges = edge_positions(points)
    scale = min(scale, 2000 / max(float(np.ptp(edges)), 1e-3))
    placed = points.copy()
    placed[:, :2] = (points[:, :2] - edges.min(0)) * scale
    placed[:, RADIUS] *= scale
    width, height = (np.ptp(edges, axis=0) * scale).astype(int) + 1
    return fill_outlines(placed, int(height), int(width))


def _spread_sample(drawn: set[str]) -> str:
    letters = sorted(c for c in drawn if c.isalpha()) or sorted(c for c in drawn if c.isalnum())
    return "".join(letters[:: max(len(letters) // 12, 1)][:12])


def _guides_or_icons(glyphs: _Glyphs, drawn: set[str], unit: float) -> str:
    space = glyphs.font.get_nominal_glyph(ord(" "))
    if space and len(glyphs.outline(space)):
        return "it draws guide lines, even in spaces"
    # Letters may join into one long stroke, but digits and stops never do.
    if len(apart := [c for c in "a1e.c7,0" if c in drawn]) >= 4:
        picture = draw_plainly(glyphs.font, "".join(apart), unit)
        if (picture > 0.02).mean(axis=1).max() > 0.98:
            return "it draws guide lines through its letters"
    if drawn.issuperset("ilmw"):
        slight, heavy = ([c for c in group if c in drawn] for group in ("il.,'", "mwMW"))
        ink = [np.median([_rasterise(glyphs.points(c, unit), 16).sum() for c in g]) for g in (slight, heavy)]
        if ink[0] > 0.7 * ink[1]:
            return "it draws icons or boxes in place of letters"
    return ""


def _count_blots(picture: Floats) -> int:
    return cv2.connectedComponents((picture > 0.2).astype(np.uint8))[0] - 1


def _slant(glyphs: _Glyphs, unit: float) -> float:
    """The lean of upright strokes, as run over rise."""
    points = np.concatenate([glyphs.points(c, unit) for c in "bdhklmnpqu"])
    steps = np.diff(edge_positions(points), axis=0)[points[:-1, LAST] == 0]
    run, rise = steps[:, X] * np.sign(steps[:, Y]), np.abs(steps[:, Y])
    slant = 0.2
    for reach in (1.0, 0.5, 0.3):
        upright = np.abs(run - slant * rise) < reach * rise
        slant = float(run[upright].sum() / (rise[upright].sum() + 1e-6))
    return slant


def _signature(glyphs: _Glyphs, letters: str, unit: float) -> str:
    size = (SIGNATURE_SIZE, SIGNATURE_SIZE)
    pictures = [_rasterise(glyphs.points(c, unit), 24) for c in (letters * 7)[:7] if c in glyphs.mapped]
    small = np.zeros((7, *size))
    small[: len(pictures)] = [cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for picture in pictures]
    return (small * 255).astype(np.uint8).tobytes().hex()
