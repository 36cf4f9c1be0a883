"""IAM, pairs and shards as `--real`."""

import shutil
import unicodedata

import cv2
import pytest

import synthgen
import trainer
from synthgen import UserError
from trainer import RealData
from trainer.data.lines import each_line, hold_out
from trainer.data.sources.iam_spacing import join_tokens
from trainer.data.sources.real import open_real

FORMS = [f"a01-{number:03d}" for number in range(20)]
XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE form SYSTEM "form-metadata.dtd">
<form id="a01-000" writer-id="000">
<machine-printed-part><machine-print-line text="prompt" /></machine-printed-part>
<handwritten-part><line id="a01-000-00" text="&amp;quot;Café&amp;quot;" /></handwritten-part></form>"""


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")


def labels(data, split):
    return {line.name: line.text for line in each_line(data.split(split))}


@pytest.fixture
def iam(tmp_path, draw):
    """FKI's layout: twenty forms of two lines, by ten writers."""
    root = tmp_path / "iam"
    rows = ["# a comment"]
    for form in FORMS:
        rows += [f"{form}-00 ok 154 19 408 746 1661 89 it|'s|#|,|M Ps", f"{form}-01 err 1 2 -1 4 5 6 stop|."]
        (root / "lines/a01" / form).mkdir(parents=True)
        for line in ("00", "01"):
            cv2.imwrite(str(root / "lines/a01" / form / f"{form}-{line}.png"), draw("x"))
    write(root / "ascii/lines.txt", *rows)
    write(root / "ascii/forms.txt", *(f"{form} {index // 2:03d} 2 prt" for index, form in enumerate(FORMS)))
    return root


def open_iam(root, **options):
    return open_real(RealData("iam", root, **options))


def test_without_lists_iam_is_split_by_writer(iam):
    data = open_iam(iam)
    writers = [{int(name[4:7]) // 2 for name in labels(data, split)} for split in ("train", "val", "test")]
    assert "split by writer" in data.description
    assert all(writers) and len(writers[0]) >= 6
    assert sum(map(len, writers)) == len(set.union(*writers)) == 10


def test_aachen_lists_come_before_official_ones_and_may_name_forms(iam):
    for name, line in {"trainset": "000", "validationset1": "001", "validationset2": "002"}.items():
        write(iam / f"task/{name}.txt", f"a01-{line}-00")
    assert "official" in open_iam(iam).description
    assert labels(open_iam(iam), "val").keys() == {"a01-001-00", "a01-002-00"}
    write(iam / "splits/train.uttlist", "a01-005")
    write(iam / "splits/validation.uttlist", "a01-006")
    assert "Aachen" in open_iam(iam).description
    assert labels(open_iam(iam), "train").keys() == {"a01-005-00", "a01-005-01"}


def test_a_validation_line_in_the_training_list_is_not_trained_on(iam, caplog):
    write(iam / "splits/train.txt", "a01-000-00", "a01-001-00")
    write(iam / "splits/val.txt", "a01-001-00")
    assert labels(open_iam(iam), "train").keys() == {"a01-000-00"}
    assert "a01-001-00" in caplog.text


def test_iam_reads_the_same_however_it_is_unpacked_saved_and_named(iam, tmp_path, monkeypatch):
    expected = labels(open_iam(iam), "train")
    (iam / "lines/a01").rename(tmp_path / "elsewhere")
    (iam / "a01").symlink_to(tmp_path / "elsewhere")
    moved = (iam / "ascii/lines.txt").rename(iam / "lines.txt")
    moved.write_text(moved.read_text(), encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("IAM_ROOT", str(iam))
    assert labels(open_real("iam"), "train") == labels(open_real(iam), "train") == expected


def test_labels_come_from_the_xml_then_from_lines_txt(iam):
    write(iam / "splits/train.txt", "a01-000")
    write(iam / "splits/val.txt", "a01-001")
    (iam / "a01-000.xml").write_text(XML, encoding="latin-1")
    assert labels(open_iam(iam), "train") == {"a01-000-00": '"Café"', "a01-000-01": "stop."}
    assert labels(open_iam(iam), "val")["a01-001-00"] == "it's #, M Ps"
    assert labels(open_iam(iam, spacing="tokenised"), "train")["a01-000-00"] == "it 's # , M Ps"


def test_punctuation_is_joined_back_to_its_words():
    form = {
        "said|John|,|\"|but|we|'ll|pay": "said John, \"but we'll pay",
        'for|it|.|"|He|left|-|(|at|last|)|!': 'for it." He left - (at last)!',
        "'|The|Pearl|'|,|he|wrote|:|'|is|here|.|'": "'The Pearl', he wrote: 'is here.'",
    }
    assert list(join_tokens([row.split("|") for row in form])) == list(form.values())


def test_missing_and_broken_images_are_counted_and_named(iam, caplog):
    write(iam / "splits/train.txt", "a01-000", "a01-001")
    write(iam / "splits/val.txt", "a01-002")
    (iam / "lines/a01/a01-000/a01-000-01.png").unlink()
    (iam / "lines/a01/a01-001/a01-001-00.png").write_bytes(b"")
    assert len(open_iam(iam).split("train")) == 2
    assert "1 with no image (a01-000-01)" in caplog.text
    assert "1 with an unreadable image (a01-001-00)" in caplog.text


def test_a_damaged_iam_row_is_named(iam):
    write(iam / "ascii/lines.txt", "# comment", "a01-000-00 ok 154")
    with pytest.raises(UserError, match=r"Row 2 of .*lines\.txt"):
        open_iam(iam)


def test_the_real_iam(shared):
    data = open_iam(shared / "data/iam")
    validation = labels(data, "val")
    assert data.description == "IAM (Aachen lists, natural spacing from lines.txt)"
    assert len(validation) == 976
    assert not any(" ," in text or "|" in text for text in validation.values())
    with pytest.raises(UserError, match="no test split"):
        data.split("test")


def test_the_real_pairs(shared):
    data = open_real(shared / "data/copiste-lines")
    pages = [{name.rpartition("-")[0] for name in labels(data, split)} for split in ("train", "val")]
    assert len(data.split("all")) == 600
    assert pages[1] and pages[0].isdisjoint(pages[1])


def test_pairs_are_split_by_page(pairs):
    data = open_real(pairs)
    train, val = ({name.partition("-")[0] for name in labels(data, split)} for split in ("train", "val"))
    assert 1 <= len(val) <= 3 and len(train) + len(val) == len(train | val) == 10


def test_a_folder_that_is_mostly_untranscribed_still_has_validation_lines(pairs):
    for label in pairs.glob("page[2-9]*.gt.txt"):
        label.unlink()
    data = open_real(pairs)
    assert len(data.split("train")) == len(data.split("val")) == 3


def test_labels_that_cannot_be_one_line_of_writing_are_left_out(pairs, caplog):
    (pairs / "page0-0.gt.txt").write_text("two\nlines")
    (pairs / "page0-1.gt.txt").write_text("a bell \a")
    assert len(open_real(pairs).split("all")) == 28
    assert (
        "several lines (page0-0.gt.txt)" in caplog.text
        and "control codes in the label (page0-1.gt.txt)" in caplog.text
    )


def test_pairs_in_split_folders_keep_them(pairs, tmp_path):
    for split, pages in {"train": "page[5-9]*", "Val-d-Or": "page[0-2]*", "validation": "page[0-4]*"}.items():
        shutil.copytree(pairs, tmp_path / "own" / split, ignore=shutil.ignore_patterns(pages))
    data = open_real(tmp_path / "own")
    assert all(name.startswith("validation/") for name in labels(data, data.default_split))
    assert len(data.split("train")) == len(data.split("val")) == 15


def test_labels_from_windows_and_macs_are_the_same_text(pairs):
    (pairs / "page0-0.gt.txt").write_text("été\n\n", encoding="utf-8-sig", newline="\r\n")
    (pairs / "page0-1.gt.txt").write_text(unicodedata.normalize("NFD", " été"), encoding="utf-8")
    found = labels(open_real(pairs), "all")
    assert found["page0-0"] == found["page0-1"] == "été"
    (pairs / "page0-2.gt.txt").write_text("été", encoding="cp1252")
    assert "page0-2.gt.txt: a label that is not UTF-8" in trainer.check(pairs).report()


def test_adding_or_moving_pages_never_turns_a_training_page_into_a_validation_page():
    pages = [f"page{number}" for number in range(300)]
    for count in range(4, 300, 7):
        trained, _ = hold_out(pages[:count], str)
        _, later = hold_out([f"moved/{page}" for page in pages[: count + 7]], str)
        assert later and not {f"moved/{page}" for page in trained} & set(later)
    assert 20 < len(later) < 40


def test_many_lines_left_out_are_listed_in_a_file(pairs, caplog):
    for label in pairs.glob("*-0.gt.txt"):
        label.write_text(" \n")
    assert len(open_real(pairs).split("all")) == 20
    assert "10 with no label" in caplog.text
    (report,) = (path for path in synthgen.cache_folder("left-out").iterdir() if str(path) in caplog.text)
    assert report.read_text().split() == [f"page{page}-0.gt.txt" for page in range(10)]


def test_shards_are_divided_without_loss_or_overlap(shards):
    data = open_real(shards)
    train, val = labels(data, "train"), labels(data, "val")
    assert (len(train), len(val)) == (len(data.split("train")), len(data.split("val")))
    assert sorted([*train.values(), *val.values()]) == sorted(row.text for row in synthgen.Shards(shards))
