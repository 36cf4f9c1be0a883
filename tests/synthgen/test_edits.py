"""Where a label differs from all that the picture shows: long s, and words that are raised or struck out."""

import cv2
import numpy as np
import pytest

from synthgen import Recipe, SyntheticLines, SyntheticPages

TEXT = "Mme Rose passes this house"


@pytest.fixture
def lines(bare, text_file):
    def make(changes, text=TEXT):
        steady = {"pen_alphabet": 1, "baseline_drift": 0, "slope": 0, "slant": 0}
        recipe = bare.updated({"writer": steady, "labels": {"boxes": True, "mask": True}})
        recipe = recipe.updated({"alphabets": {"latin": 0, "cursive": 1}}).updated(changes)
        return list(SyntheticLines(recipe=recipe, corpus=text_file(text), length=8))

    return make


def test_a_long_s_is_drawn_inside_words_and_labelled_s_unless_it_is_kept(lines):
    plain, long = lines({}), lines({"writer": {"long_s": 1}})
    kept = lines({"writer": {"long_s": 1}, "text": {"keep_long_s": True}})
    assert {line["text"] for line in long} == {TEXT}
    assert {line["text"] for line in kept} == {"Mme Roſe paſſes this houſe"}
    for short, tall, same in zip(plain, long, kept, strict=True):
        assert np.ptp(tall["character_boxes"][6, 1::2]) > 1.5 * np.ptp(short["character_boxes"][6, 1::2])
        assert np.array_equal(tall["image"], same["image"])
    assert lines({}, "the houſe")[0]["text"] == "the house"


@pytest.mark.parametrize("keep", [False, True])
def test_the_alphabet_and_the_labels_of_pages_follow_the_rule_for_a_long_s(keep, bare, text_file):
    changes = {"writer": {"pen_alphabet": 1, "long_s": 1}, "alphabets": {"latin": 0, "cursive": 1}}
    recipe = bare.updated(changes | {"text": {"keep_long_s": keep}, "page": {"lines": 3, "line_length": 20}})
    pages = SyntheticPages(recipe=recipe, corpus=text_file("houses " * 99))
    assert ("ſ" in pages[0]["text"]) == ("ſ" in pages.alphabet) == keep


@pytest.mark.parametrize("length", [0.5, 1, 2.7])
def test_clipping_shortens_long_strokes_and_leaves_every_sign_some_ink(lines, length):
    text, writer = "l'été, j'ai filé", {"ascenders": length, "descenders": length}
    whole, clipped = (lines({"writer": writer, "scan": {"clipped": share}}, text) for share in (0, 1))
    lost = 0
    for before, after in zip(whole, clipped, strict=True):
        assert after["text"] == text and not (after["mask"] > before["mask"]).any()
        lost += np.count_nonzero(before["mask"] > after["mask"])
        for character, (left, top, right, bottom) in zip(text, before["character_boxes"], strict=True):
            assert character == " " or after["image"][top:bottom, left:right].min() < 200
    assert 0 < lost < 0.25 * sum(np.count_nonzero(line["mask"]) for line in whole)


def test_a_struck_out_word_has_ink_but_neither_label_nor_box(lines):
    for line in lines({"writer": {"struck_out": 1}}):
        assert line["text"] == TEXT
        assert (len(line["character_boxes"]), len(line["word_boxes"])) == (len(TEXT), 5)
        outside = line["mask"].copy()
        for left, top, right, bottom in line["word_boxes"]:
            outside[top:bottom, left:right] = 0
        assert np.count_nonzero(outside) > 0.05 * np.count_nonzero(line["mask"])
        assert not line["character_boxes"][[each == " " for each in TEXT]].any()


def test_an_abbreviation_is_raised_and_labelled_in_its_place(lines):
    for line in lines({"writer": {"raised": 1}}):
        boxes = line["character_boxes"]
        assert line["text"] == TEXT and boxes[1:3, 3].max() < boxes[5, 3] - 3


@pytest.mark.parametrize(
    "changes", [{"writer": {"inserted": 1}}, {"writer": {"underlined": 1}}, {"paper": {"boxed": 1}}]
)
def test_other_edits_change_the_picture_and_keep_the_label_and_its_boxes(changes, lines):
    edited = lines(changes)
    assert any(not np.array_equal(a["image"], b["image"]) for a, b in zip(lines({}), edited, strict=True))
    for line in edited:
        assert (
            line["text"] == TEXT and (np.diff(line["word_boxes"][:, 2] + line["word_boxes"][:, 0]) != 0).all()
        )
        for left, top, right, bottom in line["word_boxes"]:
            assert line["mask"][top:bottom, left:right].any()


def test_an_ampersand_is_labelled_as_it_is_drawn(lines):
    assert {line["text"] for line in lines({"text": {"ampersands": 1}}, "sand and sea")} == {"sand & sea"}


def test_old_russian_has_its_endings_and_other_languages_keep_theirs(lines):
    old = {"text": {"old_russian": 1}}
    assert {line["text"] for line in lines(old, "Мы знаем их решение, мать")} == {
        "Мы знаемъ ихъ решеніе, мать"
    }
    old["text"]["upper_case"] = 1
    assert {line["text"] for line in lines(old, "Мы в 1812 г. вошли в дом. Был снег.")} == {
        "МЫ ВЪ 1812 Г. ВОШЛИ ВЪ ДОМ. БЫЛЪ СНЕГЪ."
    }
    old["text"]["upper_case"] = 0
    assert {line["text"] for line in lines(old, "Він був там")} == {"Він був там"}


def test_a_pointed_nib_fades_on_the_way_up_but_keeps_a_dash(lines):
    plain, pointed = (
        lines({"ink": {"swell": swell, "stroke_width": 0.15}}, "minimum - mum") for swell in (0, 1.5)
    )
    for even, line in zip(plain, pointed, strict=True):
        parts = [cv2.connectedComponents(each["mask"])[0] for each in (even, line)]
        left, top, right, bottom = line["word_boxes"][1]
        assert parts[1] > parts[0] and line["mask"][top:bottom, left:right].any()


def test_overlapping_digits_stay_in_order(lines):
    apart, touching = (lines({"writer": {"overlap": each}}, "20583046") for each in (0, 0.5))
    assert sum(line["width"] for line in touching) < 0.9 * sum(line["width"] for line in apart)
    assert all((np.diff(line["character_boxes"][:, ::2].sum(1)) > 0).all() for line in touching)


def test_what_shows_through_does_not_depend_on_the_text(lines):
    def ghost(text):
        line, clean = (lines({"paper": {"bleed_through": each}}, text)[0] for each in (0.35, 0))
        return (clean["image"].astype(float) - line["image"])[:, :150].ravel()

    assert np.corrcoef(ghost(TEXT), ghost(f"{TEXT} by night"))[0, 1] > 0.7


def test_a_share_of_lines_is_printed(lines):
    names = {line["font"] for line in lines({"writer": {"printed": 1}})}
    assert all(name.startswith(("EBGaramond", "LibreBaskerville", "IBMPlexMono")) for name in names)


def test_crowded_digits_do_not_swallow_a_decimal_mark(text_file):
    changes = {"writer": {"pen_alphabet": 1, "struck_out": 0}, "paper": {"boxed": 0}, "text": {"patterns": 0}}
    recipe = Recipe.load("fields").updated(changes | {"labels": {"boxes": True, "mask": True}})
    for line in SyntheticLines(recipe=recipe, corpus=text_file("20.58"), length=50):
        left, top, right, bottom = line["character_boxes"][line["text"].index(".")]
        parts = cv2.connectedComponents(line["mask"])[1]
        box = parts[top:bottom, left:right]
        assert np.bincount(parts.ravel())[box[box > 0]].min() <= box.size


def test_thresholding_keeps_pale_writing_beside_a_blot(lines):
    ink = {"contrast": 0.4, "blots": 1, "fading": 0.6, "stroke_width": 0.07}
    for line in lines({"scan": {"thresholded": 1, "coarseness": 1.2}, "ink": ink}):
        assert (line["image"] < 128)[line["mask"] > 0].mean() > 0.9


def test_thresholding_keeps_the_writing_under_a_shadow(lines):
    changes = {"scan": {"thresholded": 1, "shadow": 0.5}, "ink": {"contrast": 0.4}}
    for line in lines(changes):
        black, written = line["image"] < 128, line["mask"] > 0
        assert black[written].mean() > 0.9 and black.sum() < 2 * written.sum()
