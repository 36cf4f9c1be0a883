"""The n-gram model, beam search and alignment, each against brute force."""

import itertools
import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import jiwer
import numpy as np
import pytest
import torch
from torch.nn import functional

import trainer
from synthgen import UserError
from synthgen.documents import read_grey
from trainer.core.alphabet import Alphabet
from trainer.decoding.alignment import align, describe
from trainer.decoding.beam import Languages, advance, beam_search
from trainer.decoding.forgetting import without_rare_strings
from trainer.decoding.included import Guesser, included_language
from trainer.decoding.ngrams import ANY_DIGIT, LanguageModel
from trainer.inference.model_file import ModelFile, read_language, write_language

ALPHABET = Alphabet("ab ")


def babble(seed):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("aab"), random.integers(1, 6))) for _ in range(200)]


def log_probability(languages, classes):
    states = languages.roots.copy()
    advance(languages, states, languages.space)
    return sum(advance(languages, states, each) for each in classes)


def random_frames(seed, frames=5):
    return torch.randn(frames, 4, generator=torch.Generator().manual_seed(seed)).log_softmax(-1)


@pytest.mark.parametrize("most", [4, 30, 10_000])
def test_after_any_text_the_next_character_has_probability_one(most):
    model = LanguageModel.learn(babble(0), order=5, most_ngrams=most)
    languages = Languages.of([model, LanguageModel.learn(babble(1), order=2)], Alphabet("ab ?"))
    assert len(model.children) <= most + 1
    for context in np.random.default_rng(0).integers(1, 5, (40, 6)).tolist():
        before = log_probability(languages, context)
        following = [log_probability(languages, [*context, each]) - before for each in range(1, 5)]
        assert np.exp(following).sum() == pytest.approx(1, abs=5e-3)


def test_a_longer_context_predicts_unseen_prose_better(shared):
    text = (shared / "text/en.txt").read_text(encoding="utf-8")
    unseen = " ".join(text[-3000:].split())
    alphabet = Alphabet().grown(unseen)
    bits = [
        -log_probability(
            Languages.of([LanguageModel.learn([text[:400_000]], order)], alphabet), alphabet.encode(unseen)
        )
        / (len(unseen) * np.log(2))
        for order in (1, 3, 8)
    ]
    assert bits[0] > bits[1] + 1 > bits[2] + 1.4 and bits[2] < 2.6


@pytest.mark.parametrize("models", [0, 1, 2])
@pytest.mark.parametrize("seed", range(6))
def test_a_wide_beam_finds_the_best_of_all_texts(seed, models):
    frames = random_frames(seed)
    languages = Languages.of([LanguageModel.learn(babble(each), order=3) for each in range(models)], ALPHABET)

    def total(text):
        targets = torch.tensor([[*text, 1]])
        seen = -functional.ctc_loss(frames[:, None], targets, [5], [len(text)], reduction="sum").item()
        ends = [index + 1 for index, each in enumerate([*text, 3]) if each == 3]
        gains = [
            0.7 * log_probability(languages, [*text, 3][:end]) + 0.4 * min(end, len(text)) for end in ends
        ]
        return seen + bool(models) * np.maximum(np.diff(gains, prepend=0), -2).sum()  # no word costs more

    every = [list(text) for length in range(6) for text in itertools.product([1, 2, 3], repeat=length)]
    found, best = (
        beam_search(frames.numpy(), languages, 0.7, 0.4, 400, best=4),
        sorted(every, key=total)[:-5:-1],
    )
    assert [each.classes for each in found] == best
    assert [each.score for each in found] == pytest.approx(list(map(total, best)), abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_narrow_beam_keeps_what_a_plain_search_keeps(seed):
    frames = (2 * random_frames(seed, 14)).log_softmax(-1).clamp(min=-8).numpy()
    languages = Languages.of([LanguageModel.learn(babble(each), order=3) for each in range(2)], ALPHABET)

    def prior(text):
        ends = [*(index + 1 for index, each in enumerate(text) if each == 3), len(text)]
        gains = [0.7 * log_probability(languages, text[:end]) + 0.9 * end for end in ends]
        return np.maximum(np.diff(gains, prepend=0), -2).sum()

    beams = {(): np.array([1.0, 0])}  # the probabilities of ending in a blank and in a character
    for frame in np.exp(frames):
        reached = defaultdict(lambda: np.zeros(2))
        for text, (blank, character) in beams.items():
            reached[text] += (blank + character) * frame[0], character * frame[text[-1] if text else 0]
            for each in (1, 2, 3):
                reached[(*text, each)][1] += (blank + character * (text[-1:] != (each,))) * frame[each]
        ranked = sorted(reached, key=lambda text: -np.log(reached[text].sum() + 1e-99) - prior(text))
        beams = {text: reached[text] for text in ranked[:5]}
    found = beam_search(frames, languages, 0.7, 0.9, 5, best=5, handicap=0)
    assert {tuple(each.classes): each.score - each.prior for each in found} == pytest.approx(
        {text: np.log(paths.sum()) for text, paths in beams.items()}, abs=1e-3
    )


def test_doubts_about_early_words_do_not_crowd_out_the_right_spelling_of_a_later_one():
    seen, rival = "11 22 33 44 55 66 and the lcnife", "77 88 99 00 11 22 and the lknife"
    alphabet = Alphabet().grown(seen + rival)
    frames = doubtful_frames(seen, rival, alphabet)
    frames[2 * seen.index("l"), [0, *alphabet.encode("l")]] = np.log([0.02, 0.98])  # the l may be nothing
    languages = Languages.of([included_language("en")], alphabet)
    plain, default = (beam_search(frames, languages, **own)[0] for own in ({"handicap": 0}, {}))
    assert alphabet.decode(default.classes) == "11 22 33 44 55 66 and the knife"
    assert plain.score < default.score


def test_a_language_model_has_less_say_only_when_another_language_is_chosen():
    own, other = (LanguageModel.learn([text] * 50) for text in ("aab", "abb"))
    model = trainer.Recogniser.untrained(trainer.ARCHITECTURES["easter-3x3"], "ab ")
    model = replace(model, languages=(replace(own, lang="fr"), other))
    frames = doubtful_frames("aab", "abb", model.alphabet)
    read = {
        lang: model.alphabet.decode(model._searcher("lm", lang)(frames)[0].classes)
        for lang in ("auto", "none")
    }
    assert read == {"auto": "aab", "none": "abb"}


def doubtful_frames(text, rival, alphabet):
    """They show `text`, but the other character of `rival` is only a little less likely."""
    frames = np.full((2 * len(text), alphabet.class_count), -20, np.float32)
    frames[1::2, 0] = 0
    for frame, seen, other in zip(frames[::2], alphabet.encode(text), alphabet.encode(rival), strict=True):
        frame[other] = np.log(0.45)
        frame[seen] = np.log(0.55)
    return frames


def read_doubtful(text, rival, model):
    alphabet = Alphabet().grown(text + rival + " ")
    frames = doubtful_frames(text, rival, alphabet)
    return alphabet.decode(beam_search(frames, Languages.of([model], alphabet))[0].classes)


@pytest.mark.parametrize(
    ("seen", "rival", "read"),
    [
        ("in tbe town", "in the town", "in the town"),
        ("in Londen", "in London", "in London"),
        ("born in 1186 and", "born in 1986 and", "born in 1186 and"),
        ("paid 80,957", "paid 80,954", "paid 80,957"),
        ("paid 6d on May", "paid 60 on May", "paid 6d on May"),
        ("paid 60 on May", "paid 6d on May", "paid 60 on May"),
        ("the 21sb of May", "the 21st of May", "the 21sb of May"),
        ("to Zvukqer Xhobl", "to Zvukger Xhoal", "to Zvukqer Xhobl"),
        ("code QX7T-K2ZO", "code QX7T-K2Z0", "code QX7T-K2ZO"),
    ],
)
def test_a_language_model_mends_words_and_leaves_numbers_names_and_codes_to_the_ink(seen, rival, read):
    assert read_doubtful(seen, rival, included_language("en")) == read
    assert read_doubtful(seen, rival, trainer.load("pretrained").languages[0]) == read


def test_a_model_of_another_language_has_little_say_and_a_users_own_always_has_its_share(tmp_path):
    def read(langs, lang):
        texts = (["the hat and the hat"] * 9, ["the hot and the hot"] * 9)
        models = [
            replace(LanguageModel.learn(text), lang=own) for text, own in zip(texts, langs, strict=True)
        ]
        model = replace(trainer.load("pretrained"), languages=tuple(models))
        ModelFile(model).write(tmp_path / "model.safetensors")
        search = trainer.load(tmp_path / "model.safetensors")._searcher("lm", lang)
        return model.alphabet.decode(search(doubtful_frames("the hat", "the hot", model.alphabet))[0].classes)

    assert read(("fr", None), "none") == read(("fr", "none"), "none") == "the hot"
    assert read((None, None), "none") == read((None, "fr"), "none") == "the hat"


SENTENCES = {
    "en": "we walked to the station in the rain and waited",
    "fr": "nous sommes allés à la gare sous la pluie",
    "de": "wir gingen im Regen zum Bahnhof und warteten",
    "es": "fuimos a la estación bajo la lluvia y esperamos",
    "it": "siamo andati alla stazione sotto la pioggia",
    "pt": "não fomos à estação por causa da chuva",
    "nl": "wij liepen door de regen naar het station",
    "pl": "poszliśmy w deszczu na dworzec i czekaliśmy",
    "cs": "šli jsme v dešti na nádraží a čekali",
    "hu": "az esőben elmentünk az állomásra és vártunk",
    "ro": "ne-am dus la gară prin ploaie și am așteptat",
    "sv": "vi gick till stationen i regnet och väntade",
}


def guess(*lines):
    alphabet = Alphabet().grown("".join(lines))
    return Guesser(alphabet)(list(map(alphabet.encode, lines)))


def test_a_document_gets_its_language_and_a_foreign_line_its_own():
    assert [guess(text)[0] for text in SENTENCES.values()] == list(SENTENCES)
    assert guess(*[SENTENCES["fr"]] * 4, "station", "", SENTENCES["pl"]) == ["fr"] * 6 + ["pl"]
    assert (
        guess("мы шли на вокзал под дождём") + guess("kävelimme sateessa asemalle ja odotimme")
        == ["none"] * 2
    )


def test_a_few_letters_among_numbers_show_no_language_but_the_words_of_a_ledger_do():
    assert guess("1250", "36,50", "7o0", "18 de", "4500", "120") == ["none"] * 6
    assert guess("12 1871 pour le pain 36,50", "13 1871 chez nous 120,00") == ["fr"] * 2


def test_lines_that_are_in_doubt_alone_together_show_a_second_language():
    french, english = (
        [SENTENCES["fr"]] * 12,
        ["be able to", "at the funeral", "he is still", "to his bed", "with love"],
    )
    assert guess(*french, english[0])[-1] == "fr"
    assert guess(*english[:2], *french, *english[2:]) == ["en"] * 2 + ["fr"] * 12 + ["en"] * 3


def test_the_language_is_chosen_unless_it_is_named(shared):
    real = shared / "data/copiste-lines"
    pictures = [read_grey(file, "") for file in sorted(real.glob("*.jpg"))[:40]]
    truths = [file.read_text("utf-8").strip() for file in sorted(real.glob("*.gt.txt"))[:40]]
    cer = {
        lang: jiwer.cer(truths, trainer.load("pretrained", lang=lang).read(pictures))
        for lang in ("auto", "FR", "pl")
    }
    assert cer["auto"] == pytest.approx(cer["FR"], abs=0.003) and cer["FR"] < cer["pl"]
    with pytest.raises(UserError, match="Choose from auto, none, en"):
        trainer.load("pretrained", lang="xx")


def test_the_language_is_named_in_the_output_and_can_be_set_for_a_loaded_model(draw, tmp_path, caplog):
    caplog.set_level("INFO")
    cv2.imwrite(line := tmp_path / "line.png", draw(SENTENCES["en"]))
    line.with_suffix(".gt.txt").write_text(SENTENCES["en"])
    model = trainer.load("pretrained")
    list(trainer.predict(model, line, lang="pt-BR"))
    assert "Language of the text" not in caplog.text
    list(trainer.predict(model, line))
    assert "Language of the text: en." in caplog.text
    for lang, used in {"auto": ["en"], "pt_BR": ["pt"], "none": []}.items():
        assert trainer.evaluate("pretrained", tmp_path, split="all", lang=lang).as_dict()["languages"] == used


def test_a_second_look_mends_real_lines(shared, monkeypatch):
    real, model = shared / "data/copiste-lines", trainer.load("pretrained", lang="fr")
    pictures = [read_grey(file, "") for file in sorted(real.glob("*.jpg"))[:100]]
    truths = [file.read_text("utf-8").strip() for file in sorted(real.glob("*.gt.txt"))[:100]]
    twice = model.read(pictures)
    assert [model.read([each])[0] for each in pictures[:10]] == twice[:10]
    monkeypatch.setattr("trainer.decoding.second_look.is_doubtful", lambda _: False)
    assert jiwer.cer(truths, twice) < 0.99 * jiwer.cer(truths, model.read(pictures))


def strings_in(model):
    strings = [""]
    for parent, count in enumerate(model.children):
        strings += [
            strings[parent] + model.characters[each] for each in model.symbols[len(strings) :][:count]
        ]
    return {each for each in strings if len(each) > 1}


@pytest.mark.parametrize("most", [400, 100_000])
@pytest.mark.parametrize("seed", range(4))
def test_forgetting_leaves_only_common_strings_and_probabilities_that_sum_to_one(seed, most):
    text = " ".join(["", *babble(seed), ""])
    counts = Counter(
        text[start : start + size] for size in range(2, 9) for start in range(len(text) - size + 1)
    )
    common = {string for string, count in counts.items() if count >= 3}
    assert strings_in(LanguageModel.learn(babble(seed), least_count=3)) == common
    model = without_rare_strings(LanguageModel.learn(babble(seed), most_ngrams=most))
    assert strings_in(model) == common if most > len(counts) else set() < strings_in(model) <= common
    languages = Languages.of([model], Alphabet("ab ?"))
    for context in np.random.default_rng(seed).integers(1, 4, (20, 7)).tolist():
        following = [log_probability(languages, [*context, each]) for each in range(1, 5)]
        assert np.exp(np.subtract(following, log_probability(languages, context))).sum() == pytest.approx(
            1, abs=0.02
        )


def test_no_file_of_a_run_gives_back_a_rare_name_or_a_number(pretrained, draw, tmp_path):
    (ledger := tmp_path / "ledger").mkdir()
    for number, name in enumerate(["Okafor", "Lindqvist", "Przybyl", "Tanaka", "Whitcombe", "Nguyen"]):
        cv2.imwrite(str(ledger / f"sheet{number}-0.png"), draw(text := f"Paid to {name} on account 73920415"))
        (ledger / f"sheet{number}-0.gt.txt").write_text(text)
    trainer.finetune(
        ledger, start=pretrained, out=tmp_path / "run", settings=trainer.Training(steps=1, workers=0)
    )
    for file in (tmp_path / "run").glob("*.safetensors"):
        strings = strings_in(trainer.load(file).languages[-1])
        assert "Paid to " in strings and all(
            each in " Paid to  on account " + ANY_DIGIT * 8 + " Paid to" for each in strings
        )
        assert not re.search(rb"[0-9a-f]{64}", file.read_bytes())


def test_export_removes_the_rare_strings_and_numbers_of_an_older_file(tmp_path):
    older = Path(__file__).parent / "fixtures/format-1/model.safetensors"
    assert max(map(len, strings_in(trainer.load(older).languages[-1]))) == 8
    trainer.export(older, tmp_path / "fixture.safetensors")
    assert (
        max(map(len, strings_in(trainer.load(tmp_path / "fixture.safetensors").languages[-1])), default=0) < 5
    )
    trainer.export("pretrained", tmp_path / "included.safetensors")
    strings = strings_in(trainer.load(tmp_path / "included.safetensors").languages[0])
    assert " the " in strings and not re.search("[0-9]{2}", " ".join(strings))


@pytest.mark.parametrize("classes", [[1], [2, 2], [1, 2, 3], [3, 3, 1]])
def test_alignment_follows_the_likeliest_path(classes):
    frames = random_frames(1, 6).numpy()
    paths = [
        path
        for path in itertools.product(range(4), repeat=6)
        if [each for each, _ in itertools.groupby(path) if each] == classes
    ]
    best = max(paths, key=lambda path: frames[range(6), path].sum())
    runs = [list(run) for each, run in itertools.groupby(range(6), best.__getitem__) if each]
    peaks = [max(run, key=lambda frame: frames[frame, best[frame]]) for run in runs]
    found, probs = align(frames, np.array(classes))
    assert found.tolist() == peaks
    assert probs == pytest.approx(np.exp(frames[peaks, classes]))


def test_right_to_left_words_come_in_reading_order():
    alphabet, ink = Alphabet("אבג "), np.zeros((8, 40), np.uint8)
    ink[:, 2:7] = ink[:, 18:38] = 255
    classes = alphabet.encode("אב ג")
    frames = (9 * np.eye(5, dtype=np.float32) - 9)[[classes[0], classes[1], classes[2], 0, classes[3]]]
    words = describe(classes, frames, ink, (16, 80), alphabet).words
    assert [(word.text, word.box) for word in words] == [("אב", (36, 0, 77, 16)), ("ג", (4, 0, 15, 16))]


def test_a_language_model_from_any_text_joins_in(run, pretrained, pairs, tmp_path):
    rows = [{"text": "Ein Satz über Flüsse und Wälder."}, {"text": "Keep this ßecret test line out."}]
    (tmp_path / "text.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "test.txt").write_text(rows[1]["text"], encoding="utf-8")
    assert run("lm", "text.jsonl", "--exclude", "test.txt").exit_code == 0
    added = trainer.load(pretrained, lm="language.safetensors").languages[-1]
    assert set(added.characters) == set(rows[0]["text"])
    assert "lm decoder" in run("evaluate", pretrained, "--real", pairs, "--lm", "language.safetensors").stdout
    assert "exists already" in run("lm", "text.jsonl").stderr


def test_a_language_model_that_is_no_trie_is_refused(tmp_path):
    model = LanguageModel.learn(babble(0))
    model.children[3] += 1000
    write_language(model, tmp_path / "broken")
    with pytest.raises(UserError, match="damaged"):
        read_language(tmp_path / "broken")
