"""PDF, TIFF and HEIC in; text files, searchable PDFs and importable folders out."""

import itertools
import shutil
import subprocess
from pathlib import Path

import jiwer
import numpy as np
import pikepdf
import pillow_heif
import pypdfium2
import pytest
from lxml import etree
from PIL import Image, ImageOps

import synthgen
import trainer
from synthgen.documents import TOP, Page, PageLine, Region, Word, read_grey, read_xml, rectangle

WORDS = ["first", "second", "third", "fourth"]


@pytest.fixture(scope="module")
def sheets(sheet_of):
    return [sheet_of([f"this is the {word} page", "and it has two lines"]) for word in WORDS]


def save(pictures, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    first, *others = (each.copy() for each in pictures)  # Pillow leaves one encoder's settings on a picture
    first.save(path, save_all=True, append_images=others, resolution=150)


def texts_of(pdf):
    return [" ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(pdf)]


def assert_reads(texts, words):
    """Each page is nearer to its own text than to any other's, and about right."""
    truths = {word: f"this is the {word} page and it has two lines" for word in WORDS}
    errors = [
        {word: jiwer.cer(truth, " ".join(text.split())) for word, truth in truths.items()} for text in texts
    ]
    assert [min(each, key=each.get) if min(each.values()) < 0.15 else None for each in errors] == words


def pictures_in(pdf):
    with pikepdf.open(pdf) as opened:
        return [
            each.read_raw_bytes()
            for page in opened.pages
            for each in page.Resources.get("/XObject", {}).values()
        ]


def page_with(text, picture, size):
    """Its words are 100 pixels apart."""
    words = [Word(word, 1, (50 + 100 * n, 100, 135 + 100 * n, 140)) for n, word in enumerate(text.split())]
    right = words[-1].box[2]
    line = PageLine(text, rectangle(50, 100, right, 140), np.array([[50, 132], [right, 132]]), words=words)
    return Page(picture.name, size, [Region("text", TOP, lines=[line])], picture)


def test_a_box_of_scans_becomes_a_text_file_for_each_document(run, sheets):
    save(sheets[:2], "box/diary.PDF")
    save(sheets[2:], "box/diary.tif")
    Path("box/letters").mkdir()
    pillow_heif.register_heif_opener()
    for name, sheet in zip(("p1.png", "P2.HEIC", "p10.jpg"), sheets, strict=False):
        sheet.save(f"box/letters/{name}")
    Path("box/letters/p3.jpg").write_text("damaged")
    Path("box/cut.pdf").write_bytes(Path("box/diary.PDF").read_bytes()[:200])
    with pikepdf.open("box/diary.PDF") as pdf:
        pdf.save("box/locked.pdf", encryption=pikepdf.Encryption(user="secret", owner="secret"))
    result = run("predict", "pretrained", "box", "--format", "txt", "--out", "read")
    assert result.exit_code == 1 and "box/locked.pdf is locked" in result.stderr
    assert (
        result.stderr.splitlines()[-1]
        == "Could not be read: box/cut.pdf, box/letters/p3.jpg, box/locked.pdf."
    )
    files = {
        file.name: file.read_text().split("\f") for file in Path("read").rglob("[!.]*") if file.is_file()
    }
    assert files.keys() == {"diary.PDF.txt", "diary.tif.txt", "letters.txt"}
    assert_reads(files["diary.PDF.txt"] + files["diary.tif.txt"], WORDS)
    assert_reads(files["letters.txt"], ["first", "second", None, "third"])


def test_a_pdf_keeps_all_that_it_had_and_gets_its_text_once(run, sheets):
    save(
        [sheets[0], sheets[1].transpose(Image.Transpose.ROTATE_90), Image.new("L", (300, 400), 240)],
        "plain.pdf",
    )
    with pikepdf.open("plain.pdf") as pdf:
        pdf.pages[1].Rotate = 90
        with pdf.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("Second", 1))
        pdf.save("scan.pdf")
    assert run("predict", "pretrained", "scan.pdf", "--format", "pdf", "--out", "once").exit_code == 0
    assert_reads(texts_of("once/scan.pdf"), ["first", "second", None])
    assert pictures_in("once/scan.pdf") == pictures_in("scan.pdf")
    before, after = pypdfium2.PdfDocument("scan.pdf"), pypdfium2.PdfDocument("once/scan.pdf")
    for old, new in zip(before, after, strict=True):
        assert np.array_equal(old.render().to_numpy(), new.render().to_numpy())
    assert [(mark.get_title(), mark.get_dest().get_index()) for mark in after.get_toc()] == [("Second", 1)]
    again = run("predict", "pretrained", "once/scan.pdf", "--format", "pdf", "--out", "twice")
    assert texts_of("twice/scan.pdf") == texts_of("once/scan.pdf") and "--replace-text" in again.stderr


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_each_word_lies_on_its_ink_however_the_page_is_turned_and_cropped(rotation, tmp_path):
    scan, out = tmp_path / "scan.pdf", tmp_path / "out.pdf"
    with pikepdf.new() as pdf:
        page = pdf.add_blank_page(page_size=(500, 500))
        page.CropBox, page.Rotate = [20, 40, 470, 440], rotation
        pdf.save(scan)
    size = (900, 800) if rotation % 180 == 0 else (800, 900)
    synthgen.write_searchable(lambda: [page_with("one two three", scan, size)], out)
    page = pypdfium2.PdfDocument(out)[0]
    text, to_picture = page.get_textpage(), page.render(2).get_posconv(page).to_bitmap
    left, bottom, right, top = text.get_charbox(text.search("two").get_next()[0] + 1)
    x, y = to_picture((left + right) / 2, (bottom + top) / 2)
    assert abs(x - 192) < 4 and abs(y - 120) < 4


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
@pytest.mark.parametrize("text", ["Żółć déjà ſo (a\\b)", "Съешь ещё этихъ", "שלום עולם", "𝔄 中文"])
def test_pdftotext_finds_any_script(text, sheets, tmp_path):
    sheets[0].save(scan := tmp_path / "scan.png")
    synthgen.write_searchable(lambda: [page_with(text, scan, sheets[0].size)], tmp_path / "out.pdf")
    done = subprocess.run(
        ["pdftotext", tmp_path / "out.pdf", "-"], capture_output=True, text=True, check=True
    )
    assert not done.stderr and all(word in done.stdout for word in text.split())


def test_invisible_text_is_replaced_only_when_asked(sheets, tmp_path):
    sheets[0].save(scan := tmp_path / "scan.png")
    first, kept, replaced = (tmp_path / f"{name}.pdf" for name in ("first", "kept", "replaced"))
    synthgen.write_searchable(lambda: [page_with("old", scan, sheets[0].size)], first)
    pages = [page_with("new words", first, sheets[0].size)]
    assert synthgen.write_searchable(lambda: pages, kept) == 1
    assert synthgen.write_searchable(lambda: pages, replaced, replace_text=True) == 0
    assert texts_of(kept) + texts_of(replaced) == ["old words", "new words"]


def test_replacing_text_moves_nothing_visible_and_a_careless_page_does_not_move_ours(tmp_path):
    scan, out = tmp_path / "scan.pdf", tmp_path / "out.pdf"
    with pikepdf.new() as pdf:
        page = pdf.add_blank_page(page_size=(300, 300))
        page.add_resource(
            pikepdf.Dictionary(Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica),
            pikepdf.Name.Font,
            pikepdf.Name.F,
        )
        page.contents_add(
            b"BT /F 9 Tf 3 Tr 9 40 Td (old) Tj 0 -20 Td (gap) Tj 0 Tr (stamp) Tj ET 9 0 0 9 0 0 cm q"
        )
        pdf.save(scan)
    synthgen.write_searchable(lambda: [page_with("new", scan, (600, 600))], out, replace_text=True)
    assert np.array_equal(read_grey(scan, ""), read_grey(out, "")) and read_grey(out, "").min() < 100
    page = pypdfium2.PdfDocument(out)[0]
    assert (
        page.get_textpage().get_text_bounded(0, 200, 100, 300).strip() == "new"
        and "old" not in texts_of(out)[0]
    )


def test_a_damaged_page_is_named_and_keeps_its_place(run, sheets):
    save(sheets[:3], "whole.tif")
    Path("cut.tif").write_bytes(
        Path("whole.tif").read_bytes()[: 2 * sheets[0].width * sheets[0].height + 400]
    )
    save(sheets[:3], "whole.pdf")
    with pikepdf.open("whole.pdf") as pdf:
        pdf.pages[1].Resources.XObject.image.write(b"no picture", filter=pikepdf.Name.DCTDecode)
        pdf.save("spoilt.pdf")
    result = run("predict", "pretrained", "cut.tif", "spoilt.pdf", "--format", "pdf", "--out", "out")
    assert result.stderr.splitlines()[-1] == "Could not be read: cut.tif#p3, spoilt.pdf#p2."
    assert_reads(
        texts_of("out/cut.pdf") + texts_of("out/spoilt.pdf"),
        ["first", "second", None, "first", None, "third"],
    )


def test_pictures_go_into_a_pdf_as_they_look_and_without_loss(tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    picture, files = Image.fromarray(colours).resize((300, 200), Image.Resampling.NEAREST), []
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x112] = orientation
        picture.save(file := tmp_path / f"{orientation}.jpg", exif=exif, quality=98, subsampling=0)
        files.append(file)
    for mode, suffix in (
        ("CMYK", "jpg"),
        ("RGB", "png"),
        ("P", "gif"),
        ("L", "tif"),
        ("1", "tif"),
        ("RGBA", "png"),
    ):
        picture.convert(mode).save(file := tmp_path / f"{mode}.{suffix}")
        files.append(file)
    synthgen.write_searchable(
        lambda: [Page(file.name, picture=file) for file in files], out := tmp_path / "out.pdf"
    )
    for number, (file, stored) in enumerate(zip(files, pictures_in(out), strict=True), 1):
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB"), int)
        error = np.abs(np.asarray(synthgen.open_picture(out, "out", "RGB", number)) - shown).mean()
        assert error <= (35 if file.stem == "CMYK" else 2 if file.suffix == ".jpg" else 0), file.name
        assert file.suffix != ".jpg" or stored == file.read_bytes()


def test_machines_share_one_book_and_an_interrupted_one_continues(sheets, tmp_path):
    save(sheets, scan := tmp_path / "book.pdf")

    def work(rank):
        return trainer.predict_into(
            "pretrained", scan, tmp_path / "out", format="pdf", rank=rank, world_size=2
        )

    next(interrupted := work(1))
    interrupted.close()
    assert {each.name.partition("#")[2][:2] for each in work(0)} == {"p1", "p3"}
    assert not (tmp_path / "out/book.pdf").exists()
    assert [each.picture is None for each in work(1)] == [True, True, False, False]
    assert_reads(texts_of(tmp_path / "out/book.pdf"), WORDS)
    assert [file.name for file in (tmp_path / "out").iterdir() if not file.name.startswith(".ranks")] == [
        "book.pdf"
    ]
    with pytest.raises(synthgen.UserError, match="holds something already"):
        next(trainer.predict_into("pretrained", scan, tmp_path / "out", format="txt", rank=0, world_size=2))


@pytest.mark.parametrize("format", ["page", "alto"])
def test_xml_comes_with_scans_that_its_points_fit(format, run, sheets, validate):
    save(sheets[:2], "in/book.pdf")
    (exif := Image.Exif())[0x112] = 6
    sheets[2].transpose(Image.Transpose.ROTATE_90).save("in/phone.jpg", exif=exif)
    sheets[3].save("in/plain.png")
    assert run("predict", "pretrained", "in", "--format", format, "--out", "out").exit_code == 0
    shutil.rmtree("in")
    pages = [read_xml(file, file.name).pages[0] for file in sorted(Path("out").glob("*.xml"))]
    assert [page.image for page in pages] == ["book.p1.jpg", "book.p2.jpg", "phone.jpg", "plain.png"]
    assert all(Image.open(page.picture).size == page.size == sheets[0].size for page in pages)
    validate(etree.parse("out/book.p2.xml").getroot())
    read = itertools.groupby(trainer.predict("pretrained", "out"), lambda each: each.input)
    assert_reads([" ".join(each.text for each in own) for _, own in read], WORDS)


def test_a_preview_has_the_page_and_room_for_its_text(run, sheets):
    save(sheets[:2], "book.tif")
    assert run("predict", "pretrained", "book.tif", "--format", "preview", "--out", "out").exit_code == 0
    preview = read_grey(Path("out/book.p2.jpg"), "")
    assert preview[:, : sheets[0].width].min() < 100 and preview[:100, sheets[0].width + 10 :].min() < 150


def test_a_sheet_draws_every_character_differently():
    blank = np.zeros((8, 8), np.uint8)
    assert len({synthgen.contact_sheet([(blank, [each])]).tobytes() for each in "?ſsжѣωłő中文"}) == 10
