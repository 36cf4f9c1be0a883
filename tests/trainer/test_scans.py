"""Whatever a picture or its XML declares, the same writing is read, and no work is lost."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from rapidfuzz.distance import Levenshtein

import synthgen
import trainer
from synthgen import UserError
from synthgen.documents import read_grey, read_xml
from trainer.core.preprocessing import Preprocessing, dark_on_light
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real
from trainer.inference import predict
from trainer.inference.recogniser import LineRecogniser

ROWS = [
    "the miller paid four pounds in May",
    "and the carter brought the seed",
    "to the barn behind the church",
]


@pytest.fixture(scope="module")
def model():
    return trainer.load("pretrained", "cpu")


@pytest.fixture
def sheet(draw):
    def sheet(rows=ROWS):
        page = np.full((420, 800), 240, np.uint8)
        for number, picture in enumerate(map(draw, rows)):
            page[40 + 70 * number :, 30:][:48, : picture.shape[1]] = picture
        return page

    return sheet


def mended(text):
    """A letter or two may be misread even in the right crop."""
    return next((row for row in ROWS if Levenshtein.distance(row, text) <= 2), text)


def read(model, *paths):
    return [each.error or mended(each.text) for each in trainer.predict(model, paths)]


SAVED = {
    **{
        f"{bits} bits.png": lambda grey, bits=bits: grey.astype(np.uint16) << bits - 8 for bits in (8, 10, 12)
    },
    "12-bit colour.png": lambda grey: np.dstack([grey.astype(np.uint16) << 4] * 3),
    "10-bit colour.tif": lambda grey: np.dstack([grey.astype(np.uint16) << 2] * 3),
    "32 bits.tif": lambda grey: grey.astype(np.int32) << 16,
    "fractions.tif": lambda grey: grey.astype(np.float32) / 255,
    "floats.tif": lambda grey: grey.astype(np.float32) * 256,
}


@pytest.mark.parametrize("name", SAVED)
def test_any_depth_gives_the_same_grey(name, draw, tmp_path):
    cv2.imwrite(str(tmp_path / name), SAVED[name](grey := draw("deep")))
    assert np.array_equal(read_grey(tmp_path / name, name), grey)


@pytest.mark.parametrize("mode", ["LAB", "CMYK", "YCbCr"])
def test_any_colour_space_gives_the_same_grey(mode, draw, tmp_path):
    Image.fromarray(grey := draw("space")).convert("RGB").convert(mode).save(tmp_path / "a.tif")
    assert np.abs(read_grey(tmp_path / "a.tif", "").astype(int) - grey).max() < 4


def test_negatives_read_as_their_positives(model, draw, sheet, tmp_path):
    assert np.abs(Preprocessing(40)(~draw(ROWS[0])) - Preprocessing(40)(draw(ROWS[0])).astype(int)).mean() < 1
    cv2.imwrite(str(tmp_path / "a.png"), ~sheet())
    assert read(model, tmp_path / "a.png") == ROWS


def test_dim_paper_on_a_white_ground_is_no_negative(draw):
    dim = np.pad(draw(ROWS[0]) // 4 + 60, ((10, 10), (0, 0)), constant_values=255)
    assert np.array_equal(dark_on_light(dim), dim)


def test_every_page_of_a_tiff_is_read_but_no_thumbnail(model, sheet, run):
    first, second = Image.fromarray(sheet()), Image.fromarray(sheet(ROWS[:0:-1])).resize((600, 315))
    first.save("a.tif", append_images=[first.resize((200, 105)), second], save_all=True)
    assert read(model, "a.tif") == ROWS + ROWS[:0:-1]
    run("predict", "pretrained", "a.tif", "--format", "xml", "--out", "out")
    Path("out/a.p1.xml").unlink()
    Path("a.tif").rename("out/a.tif")
    assert read(model, "out") == ROWS[:0:-1] + ROWS


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_no_failure_of_one_file_ends_the_batch(model, pairs, monkeypatch):
    failures = [MemoryError()]

    def is_page(grey):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(predict, "is_page", is_page)
    (pairs / "z.tif").write_bytes(b"II*\0\x08\0\0\0\xff\xff")
    failed = [Path(each.name).name for each in trainer.predict(model, pairs) if each.error]
    assert len(failed) == 2 and failed[1] == "z.tif"


def test_small_print_is_read_too(model, sheet, draw):
    page = np.pad(sheet(ROWS + ROWS[:2]), ((0, 60), (0, 0)), constant_values=240)
    for row, text in zip((410, 426), (ROWS, ROWS[::-1]), strict=True):
        small = cv2.resize(draw(" ".join(text)), None, fx=0.35, fy=0.35, interpolation=cv2.INTER_AREA)
        page[row:, 30:][: len(small), : small.shape[1]] = small
    found = [line.text for line in model.read_page(page).lines]
    assert len(found) == 7 and all("carter" in text for text in found[5:])


def write_page(path, size, body, picture="p.png"):
    path.write_text(
        f'<PcGts><Page imageFilename="{picture}" imageWidth="{size[0]}" imageHeight="{size[1]}">{body}</Page></PcGts>'
    )
    return path


def marked(draw, place=lambda x, y: (x, y), shape="Coords"):
    lines = ""
    for number, text in enumerate(ROWS):
        right, top = 30 + draw(text).shape[1], 40 + 70 * number
        corners = [(30, top), (right, top), (right, top + 48), (30, top + 48)]
        points = corners if shape == "Coords" else [(30, top + 36), (right, top + 36)]
        listed = " ".join("{},{}".format(*place(*point)) for point in points)
        lines += f'<TextLine><{shape} points="{listed}"/><TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextLine>'
    return f"<TextRegion>{lines}</TextRegion>"


def assert_right_crops(model, xml):
    """For reading, for training on lines, and for training on whole pages."""
    assert read(model, xml) == ROWS
    lines = list(each_line(open_real(xml).split("all")))
    assert list(map(mended, model.read(line.grey() for line in lines))) == [line.text for line in lines] != []
    (page,) = each_line(open_real(xml, pages=True).split("all"))
    grey, inside = page.grey(), np.zeros_like(page.grey())
    for line in page.regions[0].lines:
        cv2.fillPoly(inside, [(line.polygon * len(grey) / page.size[1]).astype(np.int32)], 1)
    assert inside[grey < 100].mean() > 0.97


@pytest.mark.parametrize(
    ("size", "scale"), [((1600, 840), 1), ((400, 210), 1), ((800, 900), 1), ((400, 210), 0.5)]
)
def test_the_ink_decides_whether_a_header_is_right(size, scale, model, sheet, draw, tmp_path):
    cv2.imwrite(str(tmp_path / "p.png"), sheet())
    body = marked(draw, lambda x, y: (x * scale, y * scale))
    assert_right_crops(model, write_page(tmp_path / "p.xml", size, body))


def test_a_scan_that_was_cropped_since_is_refused(sheet, draw, tmp_path):
    cv2.imwrite(str(tmp_path / "p.png"), sheet()[35:])
    with pytest.raises(UserError, match="describes a page of 800 x 420"):
        open_real(write_page(tmp_path / "p.xml", (800, 420), marked(draw))).split("all")


def test_lines_with_only_a_baseline_get_outlines(model, sheet, draw, tmp_path):
    cv2.imwrite(str(tmp_path / "p.png"), sheet())
    assert_right_crops(model, write_page(tmp_path / "p.xml", (800, 420), marked(draw, shape="Baseline")))


TURNED = {
    0: lambda x, y: (x, y),
    1: lambda x, y: (y, 800 - x),
    2: lambda x, y: (800 - x, 420 - y),
    3: lambda x, y: (420 - y, x),
}


@pytest.mark.parametrize(
    ("quarters", "declared"),
    [(1, 'orientation="90"'), (2, 'orientation="180"'), (3, 'readingOrientation="-90"')],
)
def test_a_declared_turn_is_applied_and_survives_conversion(quarters, declared, model, sheet, draw, tmp_path):
    cv2.imwrite(str(tmp_path / "p.png"), page := np.rot90(sheet(), quarters))
    body = marked(draw, TURNED[quarters]).replace("<TextRegion", f"<TextRegion {declared}")
    assert_right_crops(model, xml := write_page(tmp_path / "p.xml", page.shape[::-1], body))
    list(trainer.fill_in(trainer.predict(model, xml), tmp_path / "alto", "alto"))
    assert read(model, tmp_path / "alto/p.xml") == ROWS


@pytest.mark.parametrize(
    ("stored", "tag", "drawn"), [(0, 6, 0), (1, 6, 1), (1, 6, 0), (2, 3, 2), (2, 3, 0), (3, 8, 3)]
)
def test_lines_may_be_drawn_before_or_after_the_exif_turn(stored, tag, drawn, model, sheet, draw, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = tag
    Image.fromarray(np.rot90(sheet(), stored)).save(tmp_path / "p.png", exif=exif)
    size = (420, 800) if drawn % 2 else (800, 420)
    assert_right_crops(model, write_page(tmp_path / "p.xml", size, marked(draw, TURNED[drawn])))


def test_a_converted_file_measures_in_the_scans_pixels(model, make_xml, tmp_path):
    xml = make_xml("old alto", tmp_path / "p.xml", scale=4)
    list(trainer.fill_in(trainer.predict(model, xml), tmp_path / "out", "page"))
    (page,) = read_xml(tmp_path / "out/p.xml", "").pages
    assert page.size == (520, 260) and page.lines[0].polygon[0].tolist() == [40, 30]


def content(path):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "", file.read_text("latin-1")) for file in files]


@pytest.mark.parametrize("format", ["text", "jsonl", "page"])
def test_an_interrupted_predict_continues(format, run, pairs, draw, monkeypatch):
    monkeypatch.setattr("trainer.inference.recogniser._SORTED_TOGETHER", 1)
    monkeypatch.setattr("trainer.inference.nonsense.is_odd", lambda *_: False)  # such lines are read twice
    decode, seen = LineRecogniser._decode, []

    def interrupted(*arguments):
        seen.append(1)
        if len(seen) == 21:
            raise KeyboardInterrupt
        return decode(*arguments)

    monkeypatch.setattr(LineRecogniser, "_decode", interrupted)
    command = "predict", "pretrained", "pairs", "--format", format, "--out"
    out = Path("pairs/out")
    assert run(*command, out).exit_code == 130
    assert (out / "UNFINISHED").exists() if format == "page" else not out.exists()
    assert "another command" in run(*command, out, "--decoder", "beam").stderr
    cv2.imwrite("pairs/page0-1.png", draw("scanned again"))
    assert "Wrote 30 lines" in run(*command, out).stderr and len(seen) == 21 + 12
    out = out.rename("out")
    run(*command, "whole")
    assert content(out) == content(Path("whole"))


def test_a_partial_file_holds_what_was_read(pairs, tmp_path):
    readings = trainer.predict_into("pretrained", pairs, tmp_path / "a.jsonl", format="jsonl")
    first = next(readings)
    readings.close()
    assert json.loads((tmp_path / "a.jsonl.partial").read_text())["text"] == first.text


def test_repeated_sets_are_all_passed_on(run, monkeypatch):
    def refuse(*given, **options):
        raise UserError(repr(options.get("synthetic") or given[0]))

    for name in ("pretrain", "finetune"):
        monkeypatch.setattr(trainer, name, refuse)
    assert "['a', 'b']" in run("pretrain", "--data", "a", "--data", "b").stderr
    assert "['a', 'b']" in run("finetune", "--real", "x", "--synthetic", "a", "--synthetic", "b").stderr


@pytest.mark.parametrize("format", ["xml", "alto"])
def test_a_line_with_only_an_outline_is_written_with_a_baseline(format, make_xml, tmp_path):
    xml = make_xml("page", tmp_path / "in/scan.xml")
    xml.write_text(re.sub("<Baseline[^>]*>", "", xml.read_text()))
    list(trainer.predict_into("pretrained", xml, tmp_path / "out", format=format, replace_text=True))
    first, _ = read_xml(tmp_path / "out/scan.xml", "scan.xml").pages[0].lines
    assert first.baseline.tolist() == [[40, 64], [first.polygon[:, 0].max(), 64]]


def test_one_alto_file_can_hold_all_the_pages_of_a_tiff(make_xml, tmp_path):
    xml = make_xml("alto", tmp_path / "in/scan.xml", tmp_path / "scan.png", named="scan.tif")
    page = Image.open(tmp_path / "scan.png")
    Image.new("L", page.size, 240).save(xml.with_suffix(".tif"), save_all=True, append_images=[page])
    xml.write_text(xml.read_text().replace("<Layout>", '<Layout><Page WIDTH="520" HEIGHT="260"/>'))
    assert sum(trainer.check(xml.parent).lines.values()) == 2
    assert len(list(trainer.predict_into("pretrained", xml.parent, tmp_path / "out", format="page"))) == 2
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == [
        "scan.p1.xml",
        "scan.p2.xml",
        "scan.tif",
    ]


@pytest.mark.parametrize("details", [False, True])
def test_lines_in_a_script_that_the_model_lacks_are_said_to_be_unreadable(details, model, tmp_path, caplog):
    texts = {"en": "the old man went home and slept", "ru": "шёл дождь, и жёлтые листья блестели"}
    for seed in range(8):
        for name, text in texts.items():
            synthgen.render_text(text, seed=seed).save(tmp_path / f"{name}{seed}.png")
    marked = [
        Path(each.name).name[:2]
        for each in trainer.predict(model, tmp_path, details=details)
        if each.unreadable
    ]
    assert set(marked) == {"ru"} and len(marked) >= 6
    assert f"{len(marked)} of 16 lines seem unreadable" in caplog.text
