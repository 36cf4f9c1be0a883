"""Placing typed transcripts on lines, and putting a person's text in place of a model's."""

import itertools
import json
import random
import shutil
import string
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from lxml import etree

import trainer
from synthgen import UserError
from synthgen.documents import find_scans
from trainer.core.alphabet import Alphabet
from trainer.inference.corrections import Corrections, Place
from trainer.inference.folders import XmlWriter
from trainer.labelling.placing import Placer
from trainer.labelling.transcripts import Transcript

PROSE = (Path(__file__).parents[2] / "corpora/starter/letters.txt").read_text("utf-8").split()
HEBREW = "אבגדהוזחטיכלמנסעפצקרשתםןףך"
ALPHABET = Alphabet().grown(" ".join(PROSE) + "&-" + HEBREW)
PAGES = [
    ["We left the harbour at dawn, and", "by noon the wind had quite dis-", "appeared. Mr. Zyx was sick."],
    ["On Friday we sighted the island", "where nobody has landed since", "the lighthouse was abandoned."],
]
TYPED = (
    "We left the harbour at dawn, and by noon [the ink is faded] the wind had quite disappeared. Mr. Zyx was sick. "
    "Editor: a leaf is missing here. On Friday we sighted the island the lighthouse was abandoned."
)
LABELS = [PAGES[0], [PAGES[1][0], "", PAGES[1][2]]]


def frames_of(text, chance, errors=0.0):
    """What a model might give, which prefers a wrong letter for a share of them."""
    rows = []
    for own in ALPHABET.encode(text):
        row = np.full((3, ALPHABET.class_count), 1e-5)
        row[[0, 2], 0] = 1
        row[1, own] = 0.1
        row[1, ALPHABET.encode(chance.choice("aeionrstm"))[0] if chance.random() < errors else own] += 0.9
        rows.append(row)
    return np.log(np.concatenate(rows)).astype(np.float32)


def placed(lines, typed, errors=0.0, seed=0):
    chance, transcript = random.Random(seed), Transcript(typed)
    frames = [frames_of(line, chance, errors) for line in lines]
    reading = " ".join(ALPHABET.decode(filter(None, each.argmax(1).tolist())) for each in frames)
    found = Placer(ALPHABET).place(frames, transcript, transcript.window_for(reading, 0))
    return [each.text if each.is_sure else None for each in found]


def lines_from(first, count):
    return [" ".join(PROSE[start : start + 7]) for start in range(first, first + 7 * count, 7)]


@pytest.mark.parametrize("seed", range(5))
def test_a_poorly_read_page_is_found_in_a_long_transcript(seed):
    lines = lines_from(random.Random(seed).randrange(len(PROSE) - 140), 20)
    found = placed(lines, " ".join(PROSE), errors=0.3, seed=seed)
    assert all(text in (line, None) for text, line in zip(found, lines, strict=True))
    assert found.count(None) <= 2


def test_lines_may_come_in_another_order_and_passages_may_be_missing():
    lines = lines_from(100, 12)
    half = " ".join(lines[9].split()[:3])
    typed = " ".join(
        [*lines[4:8], "A note by the editor stands here.", *lines[:3], lines[8], half, *lines[10:]]
    )
    assert placed(lines, typed) == [*lines[:3], None, *lines[4:9], None, *lines[10:]]


def test_a_note_inside_a_line_is_never_part_of_its_label():
    lines = lines_from(300, 6)
    first, rest = lines[2].split(" ", 1)
    noted = [*lines[:2], f"{first} (the writer means his brother) {rest}", *lines[3:]]
    assert placed(lines, " ".join(noted)) == [*lines[:2], None, *lines[3:]]


def test_another_pages_text_places_nothing_even_with_the_same_greeting():
    greeting = "My dear brother and sister,"
    assert placed([greeting, *lines_from(0, 12)], " ".join([greeting, *lines_from(700, 12)])) == [None] * 13


def test_signs_stay_with_their_words_and_only_a_written_hyphen_is_labelled():
    lines = [
        "he asked: why not?",
        '"Because the car-',
        "riage is broken &",
        "the horses are hun",
        "gry and well-",
        "known",
    ]
    typed = 'he asked: why not? "Because the carriage is broken & the horses are hungry and well-known'
    assert placed(lines, typed) == lines


def test_a_typists_line_breaks_and_marks_do_not_reach_the_labels():
    lines = [
        "we walked along the river",
        "until the carpenter over-",
        "took us with his cart",
        "and bamboo poles",
        "at last",
    ]
    typed = "we walked al-\nong the river¹ [p. 3] until the carpenter (Sic) over-\n"
    typed += "took us with his cart and bamb[oo] poles at last"
    assert placed(lines, typed) == [*lines[:3], None, lines[4]]


def test_right_to_left_lines_are_placed():
    lines = [
        line.lower().translate(str.maketrans(string.ascii_lowercase, HEBREW)) for line in lines_from(40, 5)
    ]
    assert placed(lines, " ".join(lines)) == lines


@pytest.mark.parametrize("seed", range(20))
def test_passages_cut_a_text_without_loss(seed):
    chance = random.Random(seed)
    transcript = Transcript("".join(chance.choices("abÉß1  .«»(-'&\n", k=60)))
    places = [0, *sorted(chance.sample(range(1, len(transcript.letters)), 4)), len(transcript.letters)]
    parts = [transcript.passage(*pair) for pair in itertools.pairwise(places)]
    assert "".join(parts).replace(" ", "") == transcript.text.replace(" ", "")
    assert [len(Transcript(part).letters) for part in parts] == np.diff(places).tolist()


@pytest.fixture(scope="module")
def book(tmp_path_factory, sheet_of):
    file = tmp_path_factory.mktemp("aligning") / "log.pdf"
    sheet_of(PAGES[0]).save(file, save_all=True, append_images=[sheet_of(PAGES[1])], resolution=150)
    file.with_name("LOG.TXT").write_text(TYPED.replace(". ", ".\r\n\r\n"), "utf-16")
    return file


@pytest.fixture(scope="module")
def aligned(book):
    result = trainer.align("pretrained", book, book.with_name("aligned"))
    assert (result.lines, result.placed, result.failures) == (6, 5, [])
    return result.out


def labels_in(folder):
    return [
        [line.text * (line.author == "person") for line in each.pages[0].lines] for each in find_scans(folder)
    ]


def test_a_pdf_becomes_page_files_that_training_takes(aligned, validate):
    assert labels_in(aligned) == LABELS
    for file in aligned.glob("*.xml"):
        validate(etree.parse(file).getroot())
    assert trainer.check(aligned).lines["train"] + trainer.check(aligned).lines["val"] == 5


def test_predict_writes_the_persons_text_in_every_format(book, aligned, tmp_path, run):
    renamed = shutil.copy(book, tmp_path / "renamed.pdf")
    for format in ("text", "jsonl", "txt", "pdf", "alto"):
        result = run(
            "predict", "pretrained", renamed, "--corrections", aligned, "--format", format, "--out", format
        )
        assert result.exit_code == 0 and "belong to no line" not in result.output
    rows = [json.loads(row) for row in Path("jsonl").read_text("utf-8").splitlines()]
    assert [row["text"] * row.get("corrected", False) for row in rows] == [*LABELS[0], *LABELS[1]]
    assert labels_in(Path("alto")) == LABELS
    for text in (
        Path("text").read_text("utf-8"),
        Path("txt/renamed.txt").read_text("utf-8"),
        pypdfium2.PdfDocument("pdf/renamed.pdf")[0].get_textpage().get_text_range(),
    ):
        assert PAGES[0][2] in text


def test_corrections_for_other_scans_change_nothing_and_are_reported(aligned, sheet_of, tmp_path, caplog):
    sheet_of(PAGES[0][::-1]).save(tmp_path / "other.png")
    readings = list(trainer.predict("pretrained", tmp_path / "other.png", corrections=aligned))
    assert len(readings) == 3 and not any(each.corrected for each in readings)
    assert "5 of 5 corrections belong to no line" in caplog.text


def test_a_models_own_text_is_no_transcript(book, tmp_path, run):
    run("predict", "pretrained", book, "--format", "txt", "--out", "read")
    shutil.copy(book, "read")
    shutil.copytree("read", "copied", ignore=shutil.ignore_patterns(".*"))
    Path("read/log.txt").write_text(f"A title\n{Path('read/log.txt').read_text('utf-8')}", "utf-8")
    for folder in ("read", "copied"):
        result = run("align", "pretrained", folder, "--out", f"{folder}-out")
        assert "Placed 0 of 6" in result.output and "uncorrected reading" in result.output


def test_an_interrupted_run_continues(book, tmp_path, monkeypatch):
    pages, write = [], XmlWriter.write

    def interrupted(self, readings):
        pages.append(readings)
        if len(pages) == 2:
            raise KeyboardInterrupt
        return write(self, readings)

    monkeypatch.setattr(XmlWriter, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        trainer.align("pretrained", book, tmp_path / "out")
    assert trainer.align("pretrained", book, tmp_path / "out").placed == 5
    assert len(pages) == 3 and labels_in(tmp_path / "out") == LABELS


def test_a_bad_transcript_stops_only_its_own_pages_until_it_is_mended(sheet_of, tmp_path):
    for name, lines in zip("ab", PAGES, strict=True):
        sheet_of(lines).save(tmp_path / f"{name}.png")
    with pytest.raises(UserError, match=r"Put a \.txt file of the same name"):
        trainer.align("pretrained", tmp_path, tmp_path / "out")
    (tmp_path / "a.txt").write_text(f"{TYPED} Déjà vu.", "cp1252")
    (tmp_path / "b.txt").write_text(TYPED)
    first = trainer.align("pretrained", tmp_path, tmp_path / "out")
    assert first.placed == 2 and "a.txt is not UTF-8" in first.failures[0]
    (tmp_path / "a.txt").write_text(TYPED)
    assert not trainer.align("pretrained", tmp_path, tmp_path / "out").failures
    assert labels_in(tmp_path / "out") == LABELS


def test_a_correction_does_not_reach_the_sloping_line_below_its_own(tmp_path):
    own, below = Place("scan", (5, 10, 90, 20)), Place("scan", (5, 13, 90, 20))
    row = {
        "name": f"page.jpg{own.fragment}",
        "text": "mine",
        "page": "scan",
        "image": "data:image/png;base64,AAAA",
    }
    (tmp_path / "saved.jsonl").write_text(json.dumps(row))
    corrections = Corrections(tmp_path / "saved.jsonl")
    assert [corrections.text_at(each, [own, below]) for each in (own, below)] == ["mine", ""]
