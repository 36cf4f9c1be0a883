"""Fonts and pen alphabets behind one interface."""

from collections import Counter
from unicodedata import category

import numpy as np
import pytest

import synthgen
from synthgen import Recipe, SyntheticLines, SyntheticPages
from synthgen.core.files import bundled_folder
from synthgen.core.style import StyleSampler
from synthgen.fonts.outlines import LAST, Y
from synthgen.writing.font_hand import FaceCache, FontHand
from synthgen.writing.hands import PEN_ALPHABETS, pen_hand
from synthgen.writing.pen_hand import PenHand

CYRILLIC = """\
г b1 <> 0,0 0,10! 6,10
е b1 <> 0,5 6,6 3,10 0,5 3,0 7,1
о b1 <> 3,10 0,5 3,0 6,5 3,10
т b1 <> 3,0 3,10; + 0,10 6,10
U+0308 b1 - + -2,4.6 -1.8,3.8; + 2,4.6 2.2,3.8
"""
DIGITS = "0 b1 - 4,18 0,9 4,0 8,9 4,18\n1 b1 - 0,14 3,18! 3,0\n"
STEADY = {"writer": {"glyph_variation": 0, "letter_forms": 0, "haste": 0, "joins": -1}}


def style_of(changes, key=1):
    return StyleSampler(Recipe().updated(changes)).draw(key)


@pytest.fixture(params=["font", *PEN_ALPHABETS])
def hand(request):
    if request.param == "font":
        return FontHand(synthgen.check_fonts(bundled_folder("fonts"))[0], FaceCache())
    return pen_hand(request.param)


@pytest.fixture
def latin():
    return pen_hand("latin")


def test_a_hand_writes_what_it_says_it_can_and_nothing_else(hand):
    for character in (each for each in hand.characters if category(each)[0] not in "CMZ"):
        for key in range(8):
            line = hand.write(f"{character} {character}", style_of({}, key), key, key)
            assert set(line.owners) == {0, 2} and np.isfinite(line.points).all(), character
    assert " " in hand.characters and "☃" not in hand.characters
    assert hand.write("☃", style_of({}), 0, 0) is None


def test_a_writer_keeps_the_forms_of_letters_from_line_to_line(hand):
    style = style_of({"writer": STEADY["writer"] | {"letter_forms": 1}})
    letter = min(filter(str.isalnum, hand.characters))

    def shape(habits, key):
        return hand.write(letter, style, habits, key).points[:, :2].round(2).tobytes()

    # The usual form, now and then a second, and in Kurrent also those of its Latin words.
    assert len({shape(7, key) for key in range(20)}) <= (4 if "kurrent" in hand.name else 2)
    assert len({shape(habits, 7) for habits in range(20)}) == 20


def test_a_page_has_one_hand_with_one_set_of_habits(bare, monkeypatch):
    calls, write = [], FontHand.write

    def spy(hand, text, style, habits, key):
        calls.append((hand.name, habits, key))
        return write(hand, text, style, habits, key)

    monkeypatch.setattr(FontHand, "write", spy)
    SyntheticPages(recipe=bare)[0]
    names, habits, keys = map(set, zip(*calls, strict=True))
    assert len(names) == len(habits) == 1 and len(keys) == len(calls) > 3


def test_a_family_of_many_files_is_no_likelier_than_a_family_of_one(bare, make_font, text_file, tmp_path):
    for number in range(5):
        make_font(tmp_path / f"{number}.ttf", family="Many" if number else "One", design=number)
    lines = SyntheticLines(recipe=bare, fonts=tmp_path, corpus=text_file("ab"), length=200)
    assert 80 < sum(line["font"] == "0.ttf" for line in lines) < 120


def test_accents_go_above_or_below_and_replace_a_dot(latin):
    def points(text):
        return latin.write(text, style_of(STEADY), 3, 3).points

    assert points("é")[:, Y].max() > points("e")[:, Y].max() + 0.4
    assert points("ç")[:, Y].min() < -0.4 and points("ç")[:, Y].max() < 1.2
    assert points("í")[:, LAST].sum() == points("i")[:, LAST].sum() == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "latin",
            "ąćęłńóśźżĄĆĘŁŃÓŚŹŻ čďěňřšťůžľĺŕ őűŐŰ ășțâîĂȘȚ āēģīķļņū ėįų ğıİş đćžĐ åøæðþÅØÆÐÞ ħċġ ŵŷẁ ñ¿¡",
        ),
        ("latin", "ắằẳẵặấầẩẫậếềểễệốồổỗộớờởỡợứừửữựỳỷỹỵỉĩịẮẦỂỖỢỰ"),
        ("cyrillic", "абвгдеёжзийклмнопрстуфхцчшщъыьэюя ґєії ў ђјљњћџ ѓѕќ ѣѳ"),
        ("greek", "αβγδεζηθικλμνξοπρστυφχψως άέήίόύώϊϋ"),
        ("kurrent", "äöüßſ"),
    ],
)
def test_an_alphabet_has_the_letters_of_its_languages(name, text):
    assert not set(text + text.upper()) - pen_hand(name).characters


def test_each_script_goes_to_its_alphabet_even_where_no_font_has_it(bare, make_font, text_file, tmp_path):
    recipe = bare.updated({"pen_from_families": 1, "writer": {"pen_alphabet": 1}})
    corpus = text_file("того гёте\n\nplain words\n\nκαλή μέρα")
    make_font(tmp_path / "a.ttf")
    for share in (1, 0.001):
        recipe = recipe.updated({"writer": {"pen_alphabet": share}})
        lines = SyntheticLines(recipe=recipe, corpus=corpus, fonts=tmp_path / "a.ttf", length=9)
        assert {line["text"]: line["font"] for line in lines} == {
            "того гёте": "pen alphabet: cyrillic",
            "καλή μέρα": "pen alphabet: greek",
            "plain words": "pen alphabet" if share == 1 else "a.ttf",
        }
    recipe = recipe.updated({"page": {"lines": 3, "line_length": 15, "manuscript": 0}})
    corpus = text_file("того гёте " * 50, "pages.txt")
    synthgen.render(
        tmp_path / "set", pages=3, recipe=recipe, corpus=corpus, fonts=tmp_path / "a.ttf", workers=1
    )
    assert synthgen.inspect(tmp_path / "set").fonts == {"pen alphabet: cyrillic": 3}


def test_alphabets_share_lines_by_their_weights(bare, text_file):
    recipe = bare.updated({"writer": {"pen_alphabet": 1}, "alphabets": {"latin": 0.25, "fields": 0.75}})
    lines = SyntheticLines(recipe=recipe, corpus=text_file("10 01"), length=400)
    assert 70 < Counter(line["font"] for line in lines)["pen alphabet"] < 130


def test_small_letters_of_any_script_flatten_with_haste(text_file):
    hand, style = PenHand("", text_file(CYRILLIC)), style_of({"writer": STEADY["writer"] | {"haste": 2}})
    line = hand.write("о" * 9, style, 1, 1)
    assert np.ptp(line.points[line.owners == 8, Y]) < 0.8 * np.ptp(line.points[line.owners == 0, Y])


def test_a_final_form_comes_only_at_the_end_of_a_word(text_file):
    hand = PenHand("", text_file("i b1 - 0,0 0,10\ni b1000$ - 0,0 0,40"))
    line = hand.write("iii ii", style_of(STEADY), 1, 1)
    assert set(line.owners[line.points[:, Y] > 3]) == {2, 5}


def test_kurrent_has_some_whole_words_in_its_base_and_otherwise_none_of_its_letters(text_file):
    text_file("i b1 - 0,0 0,10", "base.txt")
    hand = PenHand("", text_file("base = base.txt\nreplaces = i\nbase_words = 0.2\ni b1 - 0,0 0,40"))
    line = hand.write("ii " * 300, style_of(STEADY), 1, 1)
    tall = np.isin(np.arange(900), line.owners[line.points[:, Y] > 3]).reshape(300, 3)
    assert (tall[:, 0] == tall[:, 1]).all() and 0.72 < tall[:, 0].mean() < 0.88


def test_a_form_may_have_any_number_of_knots(text_file):
    zigzag = " ".join(f"{x / 10},{x % 2 * 10}!" for x in range(200))
    line = PenHand("", text_file(f"m b1 - {zigzag}")).write("mmm", style_of(STEADY), 1, 1)
    assert np.bincount(line.owners).min() >= 200


@pytest.mark.parametrize(
    ("text", "cause"),
    [("smal = a", "Line 3 of"), ("a 0,0 1,1", "Line 3 of"), ("like = é=e+0301", "cannot make é")],
)
def test_a_mistake_in_an_alphabet_is_named(text_file, text, cause):
    with pytest.raises(ValueError, match=cause):
        PenHand("", text_file(DIGITS + text))


def test_held_out_splits_have_no_pen_alphabet(bare, numbered_corpus, tmp_path):
    recipe = bare.updated({"writer": {"pen_alphabet": 1}})
    synthgen.render(tmp_path, lines=5, validation=5, recipe=recipe, corpus=numbered_corpus, workers=1)
    assert synthgen.inspect(tmp_path).fonts == {"pen alphabet": 5}
    assert "pen alphabet" not in synthgen.inspect(tmp_path, "validation").fonts
