import csv
import shutil

import pytest
from fontTools.ttLib import TTCollection, TTFont

import synthgen
from synthgen import SyntheticLines
from synthgen.core.files import bundled_folder
from synthgen.fonts import library
from synthgen.fonts.catalogue import Catalogue
from synthgen.writing import font_hand


def test_every_container_format_draws_the_same(make_font, bare, tmp_path):
    paths = [make_font(tmp_path / "a.TTF"), make_font(tmp_path / "b.otf")]
    paths += [make_font(tmp_path / f"c.{flavor.title()}", flavor=flavor) for flavor in ("woff", "woff2")]
    lines = [
        SyntheticLines(fonts=path, recipe=bare.updated({"text": {"alphabet": "aehnt"}}))[0] for path in paths
    ]
    for line in lines[1:]:
        assert line["width"] == pytest.approx(lines[0]["width"], abs=2)
        assert line["mask"].mean() == pytest.approx(lines[0]["mask"].mean(), rel=0.03)


def test_every_face_of_a_collection_is_used(make_font, bare, tmp_path):
    collection = TTCollection()
    collection.fonts = [TTFont(make_font(tmp_path / f"{design}.ttf", design=design)) for design in (1, 2)]
    collection.save(tmp_path / "both.ttc")
    lines = SyntheticLines(fonts=tmp_path / "both.ttc", recipe=bare, length=30)
    assert {line["font"] for line in lines} == {"both.ttc", "both.ttc#1"}


def test_the_built_in_families_are_usable_variable_ones_included():
    fonts = synthgen.check_fonts(bundled_folder("fonts"))
    assert len({font.family for font in fonts if not font.audit.rejection}) >= 8
    assert {"Caveat[wght].ttf", "DancingScript[wght].ttf"} <= {font.file for font in fonts}
    assert "unknown" not in {font.licence for font in fonts}


def test_the_catalogue_lists_enough_pen_families():
    assert len({entry.family for entry in Catalogue(bundled_folder("fonts")).downloads if entry.pen}) >= 60


def test_a_folder_takes_its_own_fonts_and_its_catalogue(make_font, bare, tmp_path):
    make_font(tmp_path / "f/deep/down/own.ttf")
    (tmp_path / "f/catalogue.toml").write_text('packages = [{ module = "fontpkg_zeyada" }]')
    lines = SyntheticLines(fonts=tmp_path / "f", recipe=bare, length=40)
    assert {line["font"] for line in lines} == {"own.ttf", "Zeyada.ttf"}


@pytest.mark.parametrize(
    "damage", [lambda font: b"", lambda font: b"not a font", lambda font: font[: len(font) // 2]]
)
def test_a_broken_font_is_named_and_skipped(make_font, cli, refused, tmp_path, damage):
    good = make_font(tmp_path / "f/good.ttf")
    (tmp_path / "f/bad.ttf").write_bytes(damage(good.read_bytes()))
    result = cli("preview", "--fonts", "f")
    assert result.exit_code == 0 and "Skipping bad.ttf" in result.stderr
    good.unlink()
    assert "No usable font in f (bad.ttf" in refused("preview", "--fonts", "f")


def test_a_font_is_audited_once_wherever_it_moves(make_font, tmp_path, monkeypatch):
    first = synthgen.check_fonts(make_font(tmp_path / "a.ttf"))[0]
    monkeypatch.setattr(library, "audit", None)
    assert synthgen.check_fonts(shutil.move(tmp_path / "a.ttf", tmp_path / "b.ttf"))[0].audit == first.audit


def test_forgetting_outlines_to_save_memory_changes_no_pixel(bare, monkeypatch):
    roomy = [SyntheticLines(recipe=bare).row(index) for index in range(3)]
    monkeypatch.setattr(font_hand, "MOST_POINTS", 2000)
    monkeypatch.setattr(font_hand, "MOST_OPEN_FONTS", 1)
    lines = SyntheticLines(recipe=bare)
    assert [lines.row(index) for index in reversed(range(30))][::-1][:3] == roomy


def test_check_prints_the_findings_and_draws_specimens(make_font, cli, tmp_path):
    make_font(tmp_path / "f/gappy.ttf", glyphs={"ç": []})
    (tmp_path / "f/bad.otf").write_bytes(b"junk")
    report = cli("fonts", "check", "f").stdout
    assert "blank: ç" in report and "bad.otf: left out" in report and "1 of 2 fonts" in report
    assert (tmp_path / "specimens.png").stat().st_size > 1000


def test_the_audit_agrees_with_the_labels_of_real_fonts(shared):
    audits = {font.file: font.audit for font in synthgen.check_fonts(shared / "fonts")}
    with (shared / "fonts/fonts.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            audit = audits[row["file"].rpartition("/")[2]]
            assert bool(audit.rejection) == (row["guide_lines"] == "1"), row["file"]
            assert audit.capitals_only == (row["case"] == "caps"), row["file"]
            assert not set(row["blank_glyphs"] + row["accent_dropped"]) & set(audit.characters), row["file"]


@pytest.mark.parametrize("language", ["ar", "de", "el", "hi", "ru", "zh"])
def test_real_text_in_other_scripts_has_ink_for_every_letter(shared, bare, language):
    corpus = shared / f"text/languages/{language}.txt"
    lines = list(SyntheticLines(fonts=shared / "fonts", corpus=corpus, recipe=bare, length=40))
    assert sum(not line["text"].isascii() for line in lines) > 5
    for line in lines:
        for character, (left, top, right, bottom) in zip(line["text"], line["character_boxes"], strict=True):
            assert not character.isalpha() or line["mask"][top:bottom, left:right].any()
