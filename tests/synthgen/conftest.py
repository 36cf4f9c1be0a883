import random
import unicodedata

import pytest
from click.testing import CliRunner
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen

from synthgen import Recipe
from synthgen.cli import main

ASCII = "".join(map(chr, range(33, 127)))


def bars_of(character, design):
    """A glyph as rectangles (left, bottom, right, top): a stem, and bars that differ for every character."""
    base, *accents = unicodedata.normalize("NFD", character)
    chance = random.Random(f"{design}{base}")
    if base in ".,'":
        return (
            [(100, 0, 180, 80)]
            if base == "."
            else [(100, -90, 170, 70)]
            if base == ","
            else [(100, 550, 160, 750)]
        )
    top = 500 if base in "aceimnorsuvwxzgpqy" else 800
    bottom = -250 if base in "gpqy" else 0
    stem = chance.randrange(60, 340)
    bars = [(stem, bottom, stem + 70, top)]
    for _ in range(0 if base in "il" else 4 if base in "mwMW" else 2):
        level = chance.randrange(0, 430)
        bars.append((chance.randrange(20, 60), level, chance.randrange(380, 460), level + 70))
    return bars + [(150, top + 80, 300 + ord(accent) % 50, top + 150) for accent in accents]


@pytest.fixture(scope="session")
def make_font():
    def make(
        path, characters=ASCII, *, glyphs=None, family=None, design=0, scale=1.0, features="", flavor=None
    ):
        """`glyphs` overrides drawings, by character or by the name of an unmapped glyph."""
        drawings = {".notdef": [(50, 0, 450, 700)], " ": []} | {c: bars_of(c, design) for c in characters}
        drawings |= glyphs or {}
        names = {key: f"uni{ord(key):04X}" if len(key) == 1 else key for key in drawings}
        is_ttf = path.suffix.lower() != ".otf"
        builder = FontBuilder(1000, isTTF=is_ttf)
        builder.setupGlyphOrder(list(names.values()))
        builder.setupCharacterMap({ord(key): name for key, name in names.items() if len(key) == 1})
        outlines, metrics = {}, {}
        for key, bars in drawings.items():
            pen = TTGlyphPen(None) if is_ttf else T2CharStringPen(500 * scale, None)
            for left, bottom, right, top in ([round(scale * edge) for edge in bar] for bar in bars):
                pen.moveTo((left, bottom))
                for corner in ((left, top), (right, top), (right, bottom)):
                    pen.lineTo(corner)
                pen.closePath()
            outlines[names[key]] = pen.glyph() if is_ttf else pen.getCharString()
            metrics[names[key]] = (
                round(500 * scale),
                round(scale * min((bar[0] for bar in bars), default=0)),
            )
        builder.setupGlyf(outlines) if is_ttf else builder.setupCFF("Tiny", {}, outlines, {})
        builder.setupHorizontalMetrics(metrics)
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": family or path.stem, "styleName": "Regular"})
        builder.setupOS2()
        builder.setupPost()
        if features:
            builder.addOpenTypeFeatures(features)
        builder.font.flavor = flavor
        path.parent.mkdir(parents=True, exist_ok=True)
        builder.save(path)
        return path

    return make


@pytest.fixture(scope="session")
def bars():
    return bars_of


@pytest.fixture(scope="session")
def bare():
    """Every deformation, but black ink from the fonts alone on white paper, with all the labels."""
    return Recipe().updated(
        {
            "text": {"patterns": 0, "upper_case": 0, "title_case": 0, "hyphens": 0, "rare_characters": 0},
            "writer": {"pen_alphabet": 0},
            "ink": {"contrast": 1, "unevenness": 0},
            "paper": {"brightness": 255, "yellowing": 0, "texture": 0, "lined": 0, "squared": 0},
            "scan": {"neighbours": 0, "shadow": 0, "blur": 0, "noise": 0, "jpeg_quality": 98},
            "labels": {"boxes": True, "mask": True},
        }
    )


@pytest.fixture
def text_file(tmp_path):
    def write(text, name="text.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def numbered_corpus(tmp_path_factory):
    """300 articles in which every word is unique and tells its article."""
    path = tmp_path_factory.mktemp("corpus") / "numbered.txt"
    path.write_text("\n\n".join(" ".join(f"a{a}w{w}" for w in range(20 + a % 40)) for a in range(300)))
    return path


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in an empty folder. An exception that would show a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def refused(cli):
    """Runs a command that must fail, and returns its one line of error."""

    def run(*words):
        result = cli(*words)
        errors = result.stderr[result.stderr.index("Error: ") :].splitlines()
        assert result.exit_code != 0 and len(errors) == 1
        return errors[0]

    return run
