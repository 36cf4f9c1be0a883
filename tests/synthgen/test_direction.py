"""The generator draws right-to-left text in the order in which the trainer learns it."""

import random

import pytest

from synthgen import SyntheticLines
from trainer.core.alphabet import Alphabet


def on_paper(alphabet, text):
    return "".join(alphabet.characters[index - 1] for index in alphabet.encode(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("אב hello world", "בא hello world"),
        ("ab אבג דה", "הד גבא ab"),
        ("אבג 50% דה", "הד 50% גבא"),
        ("אבג $7 דה", "הד $7 גבא"),
        ("אבגדה BBC 4", "BBC 4 הדגבא"),
        ("אבג (ab) דה", "הד )ab( גבא"),
    ],
)
def test_labels_are_learned_as_they_are_drawn(make_font, text_file, bare, tmp_path, text, expected):
    font = make_font(tmp_path / "a.ttf", "".join(set(text) - {" "}))
    upright = bare.updated({"writer": {"slant": 0, "letter_spacing": 0.5}})
    boxes = SyntheticLines(fonts=font, corpus=text_file(text), recipe=upright)[0]["character_boxes"]
    drawn = "".join(text[index] for index in (boxes[:, 0] + boxes[:, 2]).argsort() if text[index] != " ")
    alphabet = Alphabet().grown(text)
    assert on_paper(alphabet, text) == expected and drawn == expected.replace(" ", "")
    assert alphabet.decode(alphabet.encode(text)) == text


@pytest.mark.parametrize("text", ["سلم 50%", "سلم 12-05-2020 سلم", "the word שָׁלוֹמְ is here"])
def test_what_depends_on_the_letter_before_is_read_back(text):
    alphabet = Alphabet().grown(text)
    assert alphabet.decode(alphabet.encode(text)) == text


def test_a_released_model_keeps_the_order_that_it_learned():
    text = "אבג 50% דה"
    released = Alphabet("".join(sorted(set(text)))).grown("ו")
    assert on_paper(released, text) == "הד %50 גבא" and released.decode(released.encode(text)) == text


def test_a_released_model_reads_back_any_text_that_it_learned():
    chance, released = random.Random(0), Alphabet("abאבم12٣.,-> ")
    for _ in range(1000):
        text = " ".join("".join(chance.choices(released.characters, k=14)).split())
        assert released.decode(released.encode(text)) == text
