"""The picture must say what the label says."""

import importlib
import random
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from fontTools.ttLib import TTFont

import synthgen
from synthgen import SyntheticLines, UserError
from synthgen.fonts.choice import related_groups
from synthgen.fonts.library import font_files
from synthgen.fonts.shaping import shape
from synthgen.writing.font_hand import FontHand

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.,"
BEH, ALEF, KA, SSA, VIRAMA = "\u0628", "\u0627", "\u0915", "\u0937", "\u094d"


def audit_of(path):
    return synthgen.check_fonts(path)[0].audit


def lines_of(fonts, corpus, recipe, count=60):
    return list(SyntheticLines(fonts=fonts, corpus=corpus, recipe=recipe, length=count))


def blots(line):
    return cv2.connectedComponents((line["image"] < 200).astype(np.uint8))[0] - 1


def test_a_missing_character_goes_to_a_font_that_has_it(make_font, text_file, bare, tmp_path):
    make_font(tmp_path / "f/whole.ttf")
    make_font(tmp_path / "f/partial.ttf", LETTERS)
    lines = lines_of(tmp_path / "f", text_file("up by 50% today\n\nnothing odd here"), bare)
    assert {line["font"] for line in lines if "%" in line["text"]} == {"whole.ttf"}
    assert {line["font"] for line in lines if "%" not in line["text"]} == {"whole.ttf", "partial.ttf"}


def test_words_that_no_font_draws_are_left_out_and_counted(make_font, text_file, cli, tmp_path):
    font = make_font(tmp_path / "partial.ttf", LETTERS)
    result = cli(
        "render", "--fonts", font, "--corpus", text_file("prices rose 50% since the spring"), "--lines", 20
    )
    assert "Left out 1 words" in result.stderr and "%" in result.stderr
    assert {row.text.lower() for row in synthgen.Shards("shards")} == {"prices rose", "since the spring"}


def test_a_line_is_cut_where_no_one_font_covers_both_sides(make_font, text_file, bare, tmp_path):
    make_font(tmp_path / "f/french.ttf", LETTERS + "é")
    make_font(tmp_path / "f/german.ttf", LETTERS + "ü")
    assert {line["text"] for line in lines_of(tmp_path / "f", text_file("café and Tür"), bare)} == {
        "café and",
        "Tür",
    }


def test_blank_boxed_and_placeholder_glyphs_count_as_missing(make_font, tmp_path):
    logo = dict.fromkeys("0123456789", ((0, 0, 400, 300),))
    audit = audit_of(make_font(tmp_path / "a.ttf", glyphs={"ç": [], "ß": [(50, 0, 450, 700)]} | logo))
    assert audit.blank == "0123456789ßç" and not set(audit.blank) & set(audit.characters)


def test_a_glyph_that_shaping_blanks_sends_the_text_to_another_font(make_font, text_file, bare, tmp_path):
    swallow = "feature liga { sub uni0066 uni0069 by nothing; } liga;"
    make_font(tmp_path / "f/trap.ttf", glyphs={"nothing": []}, features=swallow)
    make_font(tmp_path / "f/sound.ttf")
    assert {line["font"] for line in lines_of(tmp_path / "f", text_file("five fish"), bare)} == {"sound.ttf"}


def test_a_font_with_capitals_for_small_letters_writes_only_capitals(
    make_font, bars, text_file, bare, tmp_path
):
    small_capitals = {
        c: [(a, b * 0.9, x, y * 0.9) for a, b, x, y in bars(c.upper(), 0)] for c in LETTERS[:26]
    }
    make_font(tmp_path / "f/caps.ttf", glyphs=small_capitals)
    make_font(tmp_path / "f/usual.ttf")
    lines = lines_of(tmp_path / "f", text_file("LOUD WORDS\n\nquiet words"), bare)
    assert {line["text"] for line in lines if line["font"] == "caps.ttf"} == {"LOUD WORDS"}


def test_an_accent_that_is_not_drawn_counts_as_missing(make_font, bars, tmp_path):
    shifted = [(a + 9, b, x + 9, y) for a, b, x, y in bars("E", 0)]
    audit = audit_of(make_font(tmp_path / "a.ttf", LETTERS + "Ôé", glyphs={"À": bars("A", 0), "Ê": shifted}))
    assert audit.accentless == "ÀÊ" and {"Ô", "é"} <= set(audit.characters) and "À" not in audit.characters


@pytest.mark.parametrize(
    ("drawn", "extra", "reason"),
    [
        (LETTERS + "0123456789 ", [(0, -20, 500, 0)], "guide lines"),
        (LETTERS + "0123456789", [(0, -20, 500, 0)], "guide lines"),
        (LETTERS + "'", [(40, 0, 440, 400)], "icons"),
    ],
)
def test_fonts_of_guides_or_icons_are_left_out_with_the_reason(
    make_font, bars, cli, tmp_path, drawn, extra, reason
):
    make_font(tmp_path / "f/odd.ttf", glyphs={c: (bars(c, 0) if c != " " else []) + extra for c in drawn})
    make_font(tmp_path / "f/usual.ttf")
    result = cli("preview", "--fonts", "f")
    assert result.exit_code == 0 and f"Skipping odd.ttf: it draws {reason}" in result.stderr


def test_the_size_comes_from_the_ink_and_not_from_the_font_metrics(make_font, text_file, bare, tmp_path):
    corpus = text_file("Highly jagged glyphs")
    small, huge = (lines_of(make_font(tmp_path / f"{s}.ttf", scale=s), corpus, bare, 10) for s in (0.35, 2.5))
    for one, other in zip(small, huge, strict=True):
        assert one["width"] == pytest.approx(other["width"], rel=0.03)
        assert one["mask"].mean() == pytest.approx(other["mask"].mean(), rel=0.1)


def test_near_identical_families_stay_on_one_side_of_a_split(make_font, bars, tmp_path):
    make_font(tmp_path / "Plain.ttf", design=1)
    make_font(tmp_path / "Swash.ttf", design=1, glyphs={c: bars(c, 9) for c in LETTERS[26:52]})
    make_font(tmp_path / "Other-Light.ttf", family="Other", design=2)
    make_font(tmp_path / "Other-Bold.ttf", family="Other", design=3)
    make_font(tmp_path / "Third.ttf", design=4)
    groups = {
        frozenset(font.family for font in group) for group in related_groups(synthgen.check_fonts(tmp_path))
    }
    assert groups == {frozenset({"Plain", "Swash"}), frozenset({"Other"}), frozenset({"Third"})}


@pytest.fixture
def arabic_font(make_font, tmp_path):
    tooth = (200, 0, 270, 300)
    forms = {BEH: [tooth, (100, 0, 400, 70)], "init": [tooth, (-10, 0, 270, 70)]}
    forms |= {"medi": [tooth, (-10, 0, 510, 70)], "fina": [tooth, (100, 0, 510, 70)]}
    features = "languagesystem arab dflt;" + "".join(
        f"feature {form} {{ sub uni0628 by {form}; }} {form};" for form in ("init", "medi", "fina")
    )
    return make_font(tmp_path / "arabic.ttf", "0123456789" + ALEF, glyphs=forms, features=features)


def test_arabic_stays_joined_under_the_strongest_letter_effects(arabic_font, text_file, bare):
    wild = bare.updated({"writer": {"glyph_variation": 3, "letter_forms": 3, "letter_spacing": 1.0}})
    for line in lines_of(arabic_font, text_file(f"{BEH * 5} {BEH * 3}"), wild):
        assert blots(line) == 2


def test_arabic_runs_leftwards_with_its_digits_rightwards(arabic_font, text_file, bare):
    text = f"{BEH * 3} 123 {ALEF}"
    for line in lines_of(arabic_font, text_file(text), bare, 10):
        middles = line["character_boxes"][:, [0, 2]].mean(axis=1)
        assert line["text"] == text
        assert sorted([0, 1, 2, 4, 5, 6, 8], key=middles.__getitem__) == [8, 4, 5, 6, 2, 1, 0]


def test_joiners_are_accepted_and_take_effect(arabic_font, text_file, bare):
    text = f"{BEH * 2}\u200c{BEH * 2}\u200d"
    for line in lines_of(arabic_font, text_file(text), bare.updated({"ink": {"stroke_width": 0.08}}), 5):
        assert line["text"] == text and blots(line) == 2


def test_devanagari_conjuncts_form_beside_latin_and_keep_their_headline(make_font, text_file, bare, tmp_path):
    letter = [(-10, 600, 510, 670), (200, 0, 270, 620)]
    glyphs = {KA: letter, SSA: [*letter, (50, 300, 220, 370)], "kssa": [*letter, (50, 100, 450, 170)]}
    glyphs[VIRAMA] = [(100, -200, 300, -130)]
    features = "languagesystem dev2 dflt; feature akhn { sub uni0915 uni094D uni0937 by kssa; } akhn;"
    path = make_font(tmp_path / "deva.ttf", glyphs=glyphs, features=features)
    font = synthgen.check_fonts(path)[0].open()
    glyph_names = [font.get_glyph_name(glyph) for glyph in shape(font, f"ab {KA}{VIRAMA}{SSA}")[0]]
    assert glyph_names[3:] == ["kssa"]
    for line in lines_of(path, text_file(f"{KA}{VIRAMA}{SSA}{KA}{SSA}"), bare):
        assert blots(line) == 1


def test_the_label_is_exact(make_font, text_file, bare, tmp_path):
    text = r"and/or: a, b? C:\new *x* <y> =1+2"
    synthgen.render(
        tmp_path / "s", lines=3, fonts=make_font(tmp_path / "a.ttf"), corpus=text_file(text), recipe=bare
    )
    assert {row.text for row in synthgen.Shards(tmp_path / "s")} == {text}


@pytest.mark.parametrize("pen_alphabet", [0, 1])
def test_the_faintest_and_thinnest_writing_can_still_be_seen(bare, pen_alphabet):
    faint = {"stroke_width": 0.02, "pressure": 0.3, "contrast": 0.3, "unevenness": 0.6}
    recipe = bare.updated({"ink": faint, "writer": {"pen_alphabet": pen_alphabet}})
    for line in SyntheticLines(recipe=recipe, length=40):
        for character, (left, top, right, bottom) in zip(line["text"], line["character_boxes"], strict=True):
            assert not character.isalnum() or line["image"][top:bottom, left:right].min() < 215


def test_workers_do_not_repeat_each_other_and_repeats_are_reported(numbered_corpus, text_file, cli):
    first = cli("render", "--corpus", numbered_corpus, "--lines", 1200, "--shard-lines", 300, "--workers", 2)
    assert "no repeats" in first.stderr and synthgen.inspect("shards").repeats == 0
    second = cli("render", "--corpus", text_file("just one line"), "--lines", 10, "--out", "same")
    texts = [row.text for row in synthgen.Shards("same")]
    assert "repeats 10.0 times" in second.stderr
    assert synthgen.inspect("same").repeats == len(texts) - len(set(texts)) > 0


def test_text_that_never_draws_stops_with_the_cause(text_file, bare, monkeypatch):
    attempts = []
    monkeypatch.setattr(FontHand, "write", lambda *arguments: attempts.append(arguments))
    with pytest.raises(UserError, match="No font draws all of 'hopeless'"):
        SyntheticLines(corpus=text_file("hopeless"), recipe=bare)[0]
    assert len(attempts) < 1000


def test_text_and_fonts_that_do_not_fit_name_the_characters(make_font, text_file, refused, tmp_path):
    font = make_font(tmp_path / "latin.ttf")
    error = refused("render", "--fonts", font, "--corpus", text_file("Жил был 1 жёлтый жук"), "--lines", 5)
    assert "do not fit" in error and "ж" in error and not (tmp_path / "shards").exists()


@pytest.mark.parametrize("mark", ["\u0301", "\u0331"])
@pytest.mark.parametrize("left", [150, -900])
def test_a_mark_without_an_anchor_stands_on_its_own_letter(make_font, text_file, bare, tmp_path, mark, left):
    level = 600 if mark == "\u0301" else -200
    font = make_font(tmp_path / "a.ttf", glyphs={mark: [(left, level, left + 150, level + 80)]})
    still = dict.fromkeys(
        ("slant", "slant_variation", "letter_forms", "glyph_variation", "size_drift", "elastic"), 0
    )
    for line in lines_of(font, text_file(f"x{mark} x"), bare.updated({"writer": still}), 5):
        marked, plain = (box[2:] - box[:2] for box in line["character_boxes"][[0, 3]])
        assert marked[0] == pytest.approx(plain[0], abs=2) and marked[1] > 1.15 * plain[1]


def test_a_font_that_forms_no_conjuncts_gets_none(make_font, text_file, bare, tmp_path):
    letter = [(-10, 600, 510, 670), (200, 0, 270, 620)]
    glyphs = {KA: letter, SSA: [*letter, (50, 300, 220, 370)], VIRAMA: [(100, -200, 300, -130)]}
    features = "languagesystem dev2 dflt; feature akhn { sub uni0915 uni094D uni0937 by kssa; } akhn;"
    make_font(tmp_path / "f/sound.ttf", glyphs=glyphs | {"kssa": letter}, features=features)
    make_font(tmp_path / "f/stripped.ttf", glyphs=glyphs)
    lines = lines_of(tmp_path / "f", text_file(f"{KA}{VIRAMA}{SSA}\n\n{KA}{SSA}"), bare)
    assert {line["font"] for line in lines if VIRAMA in line["text"]} == {"sound.ttf"}
    assert {line["font"] for line in lines if VIRAMA not in line["text"]} == {"sound.ttf", "stripped.ttf"}


def test_a_font_that_cannot_join_arabic_gets_none(make_font, arabic_font, tmp_path):
    assert audit_of(make_font(tmp_path / "apart.ttf", LETTERS + BEH + ALEF)).unshaped == ALEF + BEH
    assert not audit_of(arabic_font).unshaped


@pytest.mark.parametrize(
    ("family", "slots"),
    [
        ("caveat", "абцдефгхийклмнопярстужвьыз"),
        ("caveat", "фисвуапршолдьтщзйкыегмцчня"),
        ("kalam", "ंइबकमिहीपरासउदवचुतेजनअूगल्"),
    ],
)
def test_a_font_with_another_script_at_the_latin_letters_is_left_out(tmp_path, family, slots):
    font = TTFont(font_files(Path(importlib.import_module(f"fontpkg_{family}").__file__).parent)[0])
    glyphs = font.getBestCmap()
    legacy = {ord(latin): glyphs[ord(other)] for latin, other in zip(LETTERS[:26], slots, strict=True)}
    for table in font["cmap"].tables:
        table.cmap = {code: glyph for code, glyph in table.cmap.items() if code < 128} | legacy
    font.save(tmp_path / "legacy.ttf")
    assert "another script" in audit_of(tmp_path / "legacy.ttf").rejection


@pytest.mark.parametrize(
    "syllables",
    [
        ["เรา", "ไป", "โรง", "เรียน"],
        ["ເຮົາ", "ໄປ", "ໂຮງ", "ເຂົ້າ"],
        ["ខ្ញុំ", "ទៅ", "សា", "លា", "រៀន"],
        ["ကျွန်", "တော်", "ကမ္ဘာ", "နှင့်"],
        ["བོད་", "སྐད་", "ཡིག།"],
    ],
)
def test_text_without_spaces_is_cut_between_syllables(make_font, text_file, bare, tmp_path, syllables):
    text = "".join(random.Random(0).choices(syllables, k=300))
    font = make_font(tmp_path / "a.ttf", LETTERS + "".join(set(text)))
    recipe = bare.updated({"text": {"shaped_only": False}})  # these bars form no conjuncts
    lines = SyntheticLines(fonts=font, corpus=text_file(text), recipe=recipe)
    texts = [lines.text(index) for index in range(round(len(text) / 51))]
    assert sum(map(len, texts)) == pytest.approx(len(text), rel=0.1) and max(map(len, texts)) < 130
    assert all(re.fullmatch(f"(?:{'|'.join(syllables)})+", each) for each in texts)
    page = synthgen.SyntheticPages(fonts=font, corpus=text_file(text), recipe=recipe)[0]
    assert max(len(line.text) for region in page["regions"] for line in region.lines) < 100


def test_a_page_gets_a_hand_that_writes_all_its_words(make_font, text_file, bare, tmp_path):
    font = make_font(tmp_path / "polish.ttf", LETTERS + "Ж")
    corpus = text_file(" ".join(("one two three four five six " * 3 + "Жuk") for _ in range(40)))
    recipe = bare.updated({"pen_from_families": 1, "writer": {"pen_alphabet": 1}, "page": {"lines": 10}})
    pages = synthgen.SyntheticPages(fonts=font, corpus=corpus, recipe=recipe)
    assert all("Жuk" in pages.text(index) for index in range(10))


def test_words_that_no_one_font_can_put_on_a_page_are_reported(make_font, text_file, cli, tmp_path):
    make_font(tmp_path / "f/french.ttf", LETTERS + "é")
    make_font(tmp_path / "f/german.ttf", LETTERS + "ü")
    result = cli("pages", "--pages", 1, "--fonts", "f", "--corpus", text_file("un café and a Tür " * 50))
    assert re.search(r"Left out about [12]\d\.\d\d% of the words", result.stderr)
