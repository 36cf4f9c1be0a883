"""The alphabet and the scores."""

import random
import unicodedata

import jiwer
import pytest

from trainer.core.alphabet import Alphabet, as_on_paper, clean_text
from trainer.evaluation.metrics import Score


def test_scores_agree_with_jiwer():
    generator = random.Random(0)

    def sentence(fewest_words):
        words = generator.randint(fewest_words, 6)
        return " ".join("".join(generator.choices("abAé,", k=generator.randint(1, 3))) for _ in range(words))

    references, readings = [sentence(1) for _ in range(200)], [sentence(0) for _ in range(200)]
    score = Score()
    for reference, reading in zip(references, readings, strict=True):
        score.add(reference, reading)
    assert score.cer == pytest.approx(100 * jiwer.cer(references, readings))
    assert score.wer == pytest.approx(100 * jiwer.wer(references, readings))


def test_composed_and_decomposed_text_score_alike_and_long_s_survives():
    score = Score()
    score.add("café ſo", unicodedata.normalize("NFD", "café ſo"))
    assert score.cer == 0
    assert clean_text(" ſo\u00a0 ﬁne ") == "ſo ﬁne"


def test_growing_keeps_known_classes():
    small = Alphabet().grown("cab")
    assert small.grown("zéa!").encode("abc") == small.encode("abc") == [1, 2, 3]


@pytest.mark.parametrize(
    ("reading_order", "on_paper"),
    [
        ("plain (text) 12", "plain (text) 12"),
        ("אב > גד", "דג > בא"),
        ("אבג 12.5 דה", "הד 12.5 גבא"),
        ("אבג ab c דהו", "והד ab c גבא"),
        ("the word אבג here", "the word גבא here"),
    ],
)
def test_labels_are_learned_in_their_order_on_paper(reading_order, on_paper):
    alphabet = Alphabet().grown(reading_order)
    classes = alphabet.encode(reading_order)
    assert "".join(alphabet.characters[index - 1] for index in classes) == on_paper
    assert alphabet.decode(classes) == reading_order


def test_jumbled_scripts_come_back_as_text_that_looks_the_same():
    generator, characters = random.Random(0), "abאבم12٣.,-> "
    released, today = Alphabet(characters), Alphabet().grown(characters)
    changed = 0
    for _ in range(3000):
        text = clean_text("".join(generator.choices(characters, k=generator.randint(0, 14))))
        assert released.decode(released.encode(text)) == text
        changed += as_on_paper(today.decode(today.encode(text))) != as_on_paper(text)
    assert changed < 10  # the search for the reading order is not exhaustive
