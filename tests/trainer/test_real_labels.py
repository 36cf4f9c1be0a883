"""Only what a person wrote for a picture becomes its label, and held-out pages stay whole."""

import re
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from lxml import etree

import trainer
from synthgen import UserError
from synthgen.documents import picture_search
from synthgen.documents.naming import pages_of
from trainer import RealData
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real
from trainer.evaluation.unseen import remember_training
from trainer.training import stages

TEXTS = ["first line", "the second & <last>"]


def texts(real, split="all"):
    return sorted(line.text for line in each_line(open_real(real).splits[split]()))


@pytest.fixture
def folder(tmp_path, draw):
    (folder := tmp_path / "lines").mkdir()
    for number in range(3):
        cv2.imwrite(str(folder / f"{number}.png"), draw(f"line {number}"))
    return folder


@pytest.mark.parametrize("heading", ["image,writer\n", "Bild,Hand\n", "", "image,label\n"])
def test_a_side_table_never_replaces_labels(heading, pairs):
    expected = texts(pairs)
    (pairs / "a.csv").write_text(heading + "".join(f"{each.name},anna\n" for each in pairs.glob("*.png")))
    assert texts(pairs) == expected


@pytest.mark.parametrize("heading", ["image,text\n", ""])
def test_a_side_table_without_headings_gives_way_to_a_table_of_labels(heading, folder):
    (folder / "a.csv").write_text("0.png,anna\n1.png,anna\n2.png,anna\n")
    (folder / "b.csv").write_text(heading + "0.png,one\n1.png,two\n")
    assert texts(folder) == ["one", "two"]


def test_a_table_about_scans_does_not_make_lines_of_them(make_xml, tmp_path):
    make_xml("page", tmp_path / "scan.xml")
    (tmp_path / "hands.csv").write_text("scan.png,anna\n")
    assert texts(tmp_path) == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "image,text,Ground Truth\n0.png,ocr,right"),
        ("a.jsonl", '{"image": "0.png", "text": "ocr", "Ground Truth": "right"}'),
    ],
)
def test_two_label_columns_are_named_and_one_can_be_chosen(name, content, folder, run):
    (folder / name).write_text(content)
    assert "`text` and `Ground Truth`" in run("check", folder).stdout
    assert texts(RealData(folder, label_column="ground truth")) == ["right"]
    assert run("check", folder, "--label-column", "text").exit_code == 0


def test_a_second_label_column_that_adds_nothing_is_no_obstacle(folder):
    (folder / "a.csv").write_text("image,text,label,gt\n0.png,,same,same")
    assert texts(folder) == ["same"]


@pytest.mark.parametrize("last", ['bye"', "bye"])
def test_a_stray_quote_costs_only_its_own_row(last, folder):
    (folder / "a.csv").write_text(f'image,text,note\n0.png,"Hello,\n1.png,b,"two\nrows"\n2.png,{last},\n')
    assert texts(folder) == ["b", last]
    assert [problem.place for problem in trainer.check(folder).problems] == ["a.csv:2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", 'filename,words\n0.png,"No", he said\n1.png,a, b\n2.png,a, b\n'),
        ("labels.csv", 'filename,words\n0.png,"""No"", he said"\n1.png,"a, b"\n2.png,"a, b"\n'),
        ("labels.csv", 'filename,words,\n0.png,"""No"", he said",\n1.png,"a, b",\n2.png,"a, b",\n'),
        ("labels.txt", '0.png "No", he said\n1.png a, b\n2.png a, b\n'),
        ("rec_gt.txt", 'train_data/lines/0.png\t"No", he said\n["1.png", "2.png"]\ta, b\n'),
    ],
    ids=["EasyOCR", "EasyOCR through a spreadsheet", "with an empty column", "trdg", "PaddleOCR"],
)
def test_the_label_files_of_other_programs_are_found_and_read(name, content, folder):
    (folder / name).write_text(content)
    (folder / "Label.txt").write_text('0.png\t[{"transcription": "x", "points": [[0, 0]]}]\n')
    (folder / "fileState.txt").write_text("0.png\t1\n")
    (folder / "README.txt").write_text("Some lines\nfrom a letter\n")
    assert texts(folder) == ['"No", he said', "a, b", "a, b"]


@pytest.mark.parametrize("stored", ["e\u0301te\u0301".encode(), "été".encode("cp437")])
def test_names_in_a_zip_file_without_the_utf8_flag(stored, folder, tmp_path):
    placeholder = "Q" * len(stored)
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        archive.write(folder / "0.png", f"set\\{placeholder}.png")
        archive.writestr("set\\été.gt.txt", "found")
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), stored))
    assert texts(path) == ["found"]


def test_each_namesake_in_a_table_is_looked_at_once(folder, monkeypatch):
    for page in range(30):
        (folder / f"page{page}").mkdir()
        shutil.copy(folder / "0.png", folder / f"page{page}")
    rows = [f"C:\\scans\\page{page}\\0.png,{page}" for page in range(60)]
    (folder / "a.csv").write_text("\n".join(["image,text", *rows]))
    calls, closeness = [], picture_search._closeness
    monkeypatch.setattr(picture_search, "_closeness", lambda *each: calls.append(1) or closeness(*each))
    found = {line.text: line.image.parent.name for line in each_line(open_real(folder).split("all"))}
    assert all(found[str(page)] == f"page{page}" for page in range(30)) and len(calls) < 70


def test_invisible_marks_go_but_joiners_and_a_printed_hyphen_stay(folder):
    labels = ["\u200fto\u200b the b\xadarn\u200e\ufeff", "har\xad", "می\u200cخواهم"]
    for number, label in enumerate(labels):
        (folder / f"{number}.gt.txt").write_text(label, encoding="utf-8")
    assert texts(folder) == ["har-", "to the barn", "می\u200cخواهم"]


@pytest.mark.parametrize(
    ("label", "kept"),
    [
        ("of\u200cfi\u200dce\ufe0f\u3164 \u200d", ["office"]),
        ("IRMÃ É", ["IRMÃ É"]),
        *((each, []) for each in ("\u200d", "###", "#NAME?", "cafÃ©", "itâ€™s", "caf\ufffd")),
    ],
)
def test_only_what_the_picture_can_show_is_a_label(label, kept, folder):
    (folder / "0.gt.txt").write_text(label, encoding="utf-8")
    assert texts(folder) == kept


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("test.txt", "page3-{}.png"),
        ("lists/test_files.lst", "C:\\data\\pairs\\PAGE3-{}.gt.txt"),
        ("te.txt", "page3-{}"),
        ("list.test", "data/page3-{}.lstmf"),
    ],
)
def test_a_list_of_files_gives_a_split(name, row, pairs):
    (pairs / name).parent.mkdir(exist_ok=True)
    (pairs / name).write_text("\n".join(map(row.format, range(3))))
    (pairs / "train.txt").write_text("\n".join(each.name for each in pairs.glob("*.png")))
    assert texts(pairs, "test") == [f"page 3 line {number}" for number in range(3)]
    assert len(texts(pairs, "train") + texts(pairs, "val")) == 27


def test_a_list_tells_pages_of_one_name_apart(make_xml, tmp_path):
    for shade, volume in enumerate("ab"):
        make_xml("page", tmp_path / volume / "1.xml", shade=shade)
    (tmp_path / "val.txt").write_text("./b/1.xml\n")
    assert {line.name for line in each_line(open_real(tmp_path).split("val"))} == {"b/1.xml#l0", "b/1.xml#l1"}


def test_a_copy_of_a_test_picture_is_not_trained_on_with_other_punctuation(pairs):
    (pairs / "test").mkdir()
    shutil.copy(pairs / "page0-0.png", pairs / "test/a.png")
    (pairs / "test/a.gt.txt").write_text("Page 0, line 0")
    assert "page 0 line 0" not in texts(pairs)


def test_a_label_without_ink_is_left_out_but_faint_ink_is_not(folder, draw):
    paper = np.random.default_rng(0).normal(220, 4, (48, 300)).astype(np.uint8)
    paper[30:32], paper[10:13, 100:103] = 90, 40
    pictures = {"ruled and specked": paper, "faint": draw("faint") // 10 + 200, "negative": ~draw("negative")}
    for number, (label, picture) in enumerate(pictures.items()):
        cv2.imwrite(str(folder / f"{number}.png"), picture)
        (folder / f"{number}.gt.txt").write_text(label)
    assert texts(folder) == ["faint", "negative"]
    assert str(*trainer.check(folder).problems) == "0.gt.txt: a label but no ink"


@pytest.mark.parametrize(
    "pattern",
    [
        "p{:03d}_region{}_line{}",
        "scan{}_TextRegion_1520586482298_{}_line_1469098625593_{}.png",
        "f{}_eSc_textblock_ab12cd3{}_eSc_line_9f8e7d6{}",
        "box/{}-block{}-row{}",
        "{}_tr_{}_tl_{}",
        "letter{}_line{}_word{}",
        "page{}_{}_{}",
        "scan{}/region{}/line{}",
        "line{1}{2}_page{0}",
        "line_{0}_{1}{2}",
    ],
)
def test_the_lines_of_a_page_are_told_by_their_names(pattern):
    pages = [[pattern.format(page, a, b) for a in range(2) for b in range(2)] for page in range(3)]
    found = pages_of(name for page in pages for name in page)
    assert len(set(found.values())) == 3 and all(len({found[name] for name in page}) == 1 for page in pages)


def test_pages_that_were_whole_keep_the_names_that_decide_their_split():
    names = {"a01-000u-03": "a01-000u", "p02-147-00": "p02-147", "p1_region0_line2": "p1_region0"}
    names |= {"x/letter3_r1l2.png": "x/letter3", "p7_row3": "p7_row", "vol1/block2/a-1": "vol1/block2/a"}
    assert pages_of(names) == names


def test_no_page_is_on_both_sides(pairs):
    for file in list(pairs.iterdir()):
        file.rename(file.with_name(re.sub(r"page(\d)-(\d)", r"p00\1_region\2_line0", file.name)))
    train, val = ({text.split()[1] for text in texts(pairs, split)} for split in ("train", "val"))
    assert val and train.isdisjoint(val)


def test_a_test_folder_is_scored_without_the_training_folder(pairs, tmp_path):
    for split, others in {"train": "page[01]*", "test": "page[2-9]*"}.items():
        shutil.copytree(pairs, tmp_path / "set" / split, ignore=shutil.ignore_patterns(others))
    result = trainer.evaluate("pretrained", tmp_path / "set")
    assert (result.split, result.score.lines) == ("test", 6)


def test_evaluate_avoids_what_a_model_has_or_may_have_learned(pairs, folder, tmp_path):
    trainer.export("pretrained", model := tmp_path / "tuned.safetensors")
    for number in range(3):
        (folder / f"{number}.gt.txt").write_text(f"line {number}")
    data = open_real(pairs)
    assert [trainer.evaluate(model, each).split for each in (pairs, folder)] == ["val", "val"]
    remember_training(model, "pretrained", data.split("train"))
    assert [trainer.evaluate(model, each).split for each in (pairs, folder)] == ["val", "all"]
    assert trainer.evaluate(model, pairs, split="all").score.lines == 30
    test = shutil.copytree(pairs, tmp_path / "test")
    assert trainer.evaluate(model, test).score.lines == len(data.split("val"))


def test_a_run_records_what_it_has_learned(pretrained, pairs, folder, tmp_path):
    for number in range(3):
        (folder / f"{number}.gt.txt").write_text(f"line {number}")
    assert trainer.evaluate(pretrained, pairs).split == "all"
    tuned, settings = tmp_path / "run", trainer.Training(steps=1, workers=0)
    trainer.finetune(pairs, start=pretrained, out=tuned, settings=settings)
    assert [trainer.evaluate(tuned, each).split for each in (pairs, folder)] == ["val", "all"]


def test_no_set_is_trained_on_for_the_test_lines_of_another(pairs, tmp_path):
    for split, others in {"test": "page[1-9]*", "val": "page[02-9]*", "train": "page[013-9]*"}.items():
        shutil.copytree(pairs, tmp_path / "set" / split, ignore=shutil.ignore_patterns(others))
    assert "page 0 line 0" in texts(pairs, "train")
    training, _ = stages._join([open_real(pairs), open_real(tmp_path / "set")])
    assert not any(text.startswith(("page 0", "page 1")) for text in training.texts())


def test_labels_in_a_script_that_the_model_lacks_are_said_to_be_unreadable(folder, caplog):
    (folder / "0.gt.txt").write_text("строка", encoding="utf-8")
    trainer.evaluate("pretrained", folder)
    assert "cannot read the script" in caplog.text


def edit(path, old, new):
    content = Path(path).read_text(encoding="utf-8")
    assert old in content
    Path(path).write_text(content.replace(old, new, 1), encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "format"),
    [("page", "xml"), ("page", "alto"), ("alto", "page"), ("old alto", "xml"), ("rimes", "xml")],
)
def test_a_reading_becomes_truth_only_when_a_person_corrects_it(kind, format, make_xml, run, tmp_path):
    make_xml(kind, Path("in/p.xml"))
    run("predict", "pretrained", "in", "--format", format, "--out", "out", "--replace-text")
    shutil.copy("in/p.png", "out")
    assert texts("out") == [] and "read by pretrained" in Path("out/p.xml").read_text()
    assert len(texts(RealData("out", accept_machine_text=True))) == 2
    Path("out/p.xml").write_text(Path("out/p.xml").read_text().replace("first", "mended"))
    assert texts("out") == ["mended line"]
    assert "in 1 lines" in run("predict", "pretrained", "out", "--format", "xml", "--out", "again").stderr
    shutil.copy("in/p.png", "again")
    assert texts("again") == ["mended line"]


def test_filling_in_takes_back_a_pages_status_until_it_is_given_again(make_xml, run):
    metadata = "<Creator>Ann</Creator><Created>2016-01-01T00:00:00</Created>"
    metadata += "<LastChange>2018-01-01T00:00:00</LastChange>"
    edit(
        make_xml("page", Path("in/p.xml")),
        "<Page ",
        f'<Metadata>{metadata}<TranskribusMetadata status="GT"/></Metadata><Page ',
    )
    run("predict", "pretrained", "in", "--format", "xml", "--out", "kept")
    assert b'status="GT"' in (kept := Path("kept/p.xml").read_bytes()) and b"pretrained" not in kept
    run("predict", "pretrained", "in", "--format", "xml", "--out", "out", "--replace-text")
    root = etree.parse("out/p.xml")
    assert "pretrained" in root.findtext(".//{*}Creator") and root.findtext(".//{*}LastChange") > "2020"
    shutil.copy("in/p.png", "out")
    assert texts("out") == []
    edit("out/p.xml", "IN_PROGRESS", "GT")
    assert len(texts("out")) == 2


def test_a_line_is_accepted_by_altos_correction_status(make_xml, run, validate):
    make_xml("page", Path("in/p.xml"))
    run("predict", "pretrained", "in", "--format", "alto", "--out", "out", "--replace-text")
    validate(etree.parse("out/p.xml").getroot())
    shutil.copy("in/p.png", "out")
    edit("out/p.xml", "<TextLine ", '<TextLine CS="true" ')
    assert texts("out") == ["first line"]


@pytest.mark.parametrize(
    ("kind", "changes", "expected"),
    [
        ("page", {'index="1"': 'index="0"'}, TEXTS[:1]),
        ("page", {'index="1"': 'conf="0.8"'}, TEXTS[1:]),
        (
            "page",
            {
                'index="1"': 'conf="0.8"',
                "<Page ": "<Metadata><Creator>escriptorium</Creator></Metadata><Page ",
            },
            TEXTS,
        ),
        ("alto", {"<String ": '<String WC="0.8" '}, TEXTS),
        (
            "alto",
            {"<String ": '<String WC="0.8" ', "</Description>": "<softwareName/></Description>"},
            TEXTS[1:],
        ),
    ],
    ids=["LAREX", "a recogniser's PAGE", "eScriptorium's PAGE", "eScriptorium's ALTO", "a recogniser's ALTO"],
)
def test_the_readings_of_other_programs_are_no_truth(kind, changes, expected, make_xml, tmp_path):
    xml = make_xml(kind, tmp_path / "p.xml")
    for old, new in changes.items():
        edit(xml, old, new)
    assert texts(xml) == expected


def test_a_table_of_readings_is_truth_where_it_was_corrected(folder, run):
    run("predict", "pretrained", "lines", "--out", "read.tsv")
    assert texts("read.tsv") == []
    edit("read.tsv", "\t", "\tmended ")
    assert [text.split()[0] for text in texts("read.tsv")] == ["mended"]
    (folder / "a.csv").write_text("image,text,confidence\n0.png,guess,0.61\n1.png,sure,\n")
    assert texts(folder) == ["sure"]


def test_a_page_model_leaves_a_transcribed_file_alone(make_xml, run):
    make_xml("page", Path("in/p.xml"))
    model = Path(__file__).parent / "fixtures/format-2/faster-dan-small.safetensors"
    run("predict", model, "in", "--format", "xml", "--out", "out")
    shutil.copy("in/p.png", "out")
    assert texts("out") == TEXTS


def test_a_table_with_unknown_headings_needs_its_label_column_named(folder):
    (table := folder / "a.csv").write_text("Bild,Wortlaut\n0.png,eins\n")
    with pytest.raises(UserError, match="--label-column"):
        open_real(table)
    assert texts(RealData(table, label_column="Wortlaut")) == ["eins"]
