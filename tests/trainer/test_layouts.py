"""PAGE, ALTO and RIMES: as training data, and filled in by `predict`."""

import shutil
import zipfile

import cv2
import numpy as np
import pytest
from lxml import etree

import synthgen.cli
import trainer.cli
from synthgen import UserError
from synthgen.documents import OUTPUT_FORMATS, PageLine, read_xml, rectangle
from synthgen.documents.xml import points
from trainer.core.cutting import Scan
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real

TEXTS = ["first line", "the second & <last>"]


def lines_of(path):
    return sorted(each_line(open_real(path).split("all")), key=lambda line: line.text)


@pytest.mark.parametrize(
    ("kind", "scale"), [("page", 1), ("page", 2), ("alto", 1), ("old alto", 4), ("rimes", 1)]
)
def test_each_format_gives_the_lines_that_were_put_on_the_page(kind, scale, make_xml, draw, tmp_path):
    lines = lines_of(make_xml(kind, tmp_path / "a page.xml", scale=scale))
    assert [line.text for line in lines] == TEXTS
    assert all(np.array_equal(line.grey(), draw(line.text)) for line in lines)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_transkribus_export_counts_each_page_once(zipped, make_xml, tmp_path):
    for number in range(3):
        folder = tmp_path / "export/123/Letters"
        for kind in ("page", "alto"):
            make_xml(
                kind,
                folder / kind / f"{number}.xml",
                folder / f"{number}.JPG",
                named=f"upload{number}.tif",
                shade=40 * number,
            )
    (folder / "mets.xml").write_text("<mets/>")
    export = (
        shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
        if zipped
        else tmp_path / "export"
    )
    findings = trainer.check(export)
    assert (findings.lines, findings.problems) == ({"train": 4, "val": 2}, [])


def test_a_filled_in_copy_does_not_displace_the_transcription(make_xml, tmp_path):
    xml = make_xml("alto", tmp_path / "page.xml")
    (tmp_path / "filled").mkdir()
    (tmp_path / "filled/page.xml").write_text(xml.read_text().replace("first line", "fist lime"))
    xml.write_text(xml.read_text().replace("the second &amp; &lt;last&gt;", ""))
    assert [line.text for line in lines_of(tmp_path)] == ["first line"]
    assert "filled/page.xml: a second transcription; page.xml is used" in trainer.check(tmp_path).report()


def test_another_volumes_scan_never_stands_in_for_a_missing_one(make_xml, tmp_path):
    make_xml("alto", tmp_path / "A/0001.xml")
    make_xml("alto", tmp_path / "B/0001.xml").with_suffix(".png").unlink()
    assert [line.name[0] for line in lines_of(tmp_path)] == ["A", "A"]


def test_a_zip_file_beside_its_content_counts_once(make_xml, tmp_path):
    make_xml("page", tmp_path / "both/export/page.xml")
    shutil.make_archive(tmp_path / "both/export", "zip", tmp_path / "both/export")
    assert [line.text for line in lines_of(tmp_path / "both")] == TEXTS


def test_lines_are_cut_once_and_again_when_their_outline_changes(make_xml, tmp_path):
    xml = make_xml("alto", tmp_path / "page.xml")
    first = lines_of(xml)[0].image
    stamp = first.stat().st_mtime_ns
    xml.write_text(xml.read_text().replace("first line", "corrected"))
    assert (lines_of(xml)[0].text, lines_of(xml)[0].image.stat().st_mtime_ns) == ("corrected", stamp)
    xml.write_text(xml.read_text().replace('POINTS="40 30', 'POINTS="20 30'))
    assert lines_of(xml)[0].grey().shape[1] == cv2.imread(str(first)).shape[1] + 20


@pytest.mark.parametrize("degrees", [-90, -20, 3, 35, 180])
def test_a_turned_line_is_cut_level_and_maps_back_to_the_page(degrees, draw, tmp_path):
    picture = draw("turned")
    height, width = picture.shape
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1) + np.array([[0, 0, 200], [0, 0, 200]])
    page = cv2.warpAffine(picture, turn, (400, 400), borderMode=cv2.BORDER_REPLICATE)
    cv2.imwrite(str(tmp_path / "page.png"), page)
    corners = cv2.transform(rectangle(0, 0, width, height)[None], turn)[0]
    crop = Scan(tmp_path / "page.png", None).cut(PageLine("", corners, corners[[3, 2]]))
    assert cv2.matchTemplate(crop.pixels, picture[2:-2, 2:-2], cv2.TM_CCOEFF_NORMED).max() > 0.9
    whole = crop.on_page((0, 0, *crop.pixels.shape[::-1]))
    assert whole == pytest.approx([*corners.min(0), *corners.max(0)], abs=2)


def test_ink_outside_the_polygon_is_left_out(tmp_path):
    page = np.full((60, 200), 220, np.uint8)
    page[:10, 150:] = 0
    cv2.imwrite(str(tmp_path / "page.png"), page)
    notched = points("-9,-9 140,0 140,20 900,20 200,60 0,60")
    crop = Scan(tmp_path / "page.png", None).cut(PageLine("", notched))
    assert crop.pixels.shape == (60, 200) and crop.pixels.min() == 220


BOMB = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(10))


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda xml: xml[:-30], "bad.xml:6 is damaged"),
        (lambda xml: f"<!DOCTYPE alto [{BOMB}]>" + xml.replace("first line", "&e9;"), "bad.xml"),
        (
            lambda xml: '<!DOCTYPE alto [<!ENTITY e SYSTEM "good.xml">]>' + xml.replace("pixel", "&e;"),
            "entities",
        ),
        (lambda xml: xml.replace("<TextBlock>", "<a>" * 5000), "damaged"),
        (lambda xml: xml.replace('="40 ', '="1e99 nan '), "bad.xml:4: no outline"),
        (lambda xml: xml.replace("first line", " "), "bad.xml:4: no label"),
    ],
)
def test_a_bad_page_is_named_and_the_others_are_kept(spoil, fault, make_xml, tmp_path):
    make_xml("alto", tmp_path / "good.xml")
    bad = make_xml("alto", tmp_path / "bad.xml", shade=0)
    bad.write_text(spoil(bad.read_text()))
    findings = trainer.check(tmp_path)
    assert fault in str(findings.problems[0]) and sum(findings.lines.values()) in (2, 3)


def test_a_page_without_its_picture_is_counted(make_xml, tmp_path):
    make_xml("page", tmp_path / "page.xml").with_suffix(".png").unlink()
    with pytest.raises(UserError, match=r"2 with no picture of the page \(page.png\)"):
        lines_of(tmp_path)


def test_a_zip_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("page.xml", "x")
        archive.filelist[0].file_size = 2**31 - 1
    with pytest.raises(UserError, match="would swell"):
        open_real(tmp_path / "bomb.zip")


@pytest.mark.parametrize("kind", ["page", "alto", "old alto", "rimes"])
def test_predict_fills_in_a_copy_of_the_xml(kind, make_xml, run, tmp_path):
    source = make_xml(kind, tmp_path / "in/box/page.xml", scale=1 if kind == "rimes" else 2)
    source.write_text(before := source.read_text().replace("first line", "to be replaced"))
    assert (
        run("predict", "pretrained", "in", "--format", "xml", "--out", "out", "--replace-text").exit_code == 0
    )
    filled = read_xml(tmp_path / "out/box/page.xml", "")
    readings = list(trainer.predict("pretrained", source))
    assert [line.text for line in filled.pages[0].lines] == [reading.text for reading in readings]
    assert readings[0].text == "first line" and source.read_text() == before
    for line, reading in zip(filled.pages[0].lines, readings, strict=True):
        boxes = np.array([word.box for word in reading.words]).reshape(-1, 2)
        assert (boxes >= line.polygon.min(0)).all() and (boxes <= line.polygon.max(0)).all()
    if kind == "page":
        line = etree.fromstring(filled.original).find(".//{*}TextLine")
        assert [etree.QName(child).localname for child in line] == [
            "Coords",
            "Baseline",
            "TextEquiv",
            "TextStyle",
        ]
        assert line.get("custom") == "readingOrder {index:0;}"
        assert line.getparent().findtext("{*}TextEquiv/{*}Unicode").startswith("first line\n")
    assert (
        "holds something already"
        in run("predict", "pretrained", "in", "--format", "xml", "--out", "in").stderr
    )


def test_both_commands_offer_every_format_that_can_be_written():
    """They list the names themselves, so that --help does not wait for the formats to load."""
    for command in (trainer.cli.predict, synthgen.cli.main.commands["export"]):
        (option,) = (each for each in command.params if each.name == "format")
        assert set(option.type.choices) >= set(OUTPUT_FORMATS)


@pytest.mark.parametrize(
    ("folder", "count", "text"),
    [("alto-peraire", 106, "l’air sans nuages"), ("page-bronod", 38, "Mars 1745"), ("kraken", 49, "$pag:39")],
)
def test_real_exports(folder, count, text, shared):
    lines = lines_of(shared / "data/formats" / folder)
    assert len(lines) == count and any(text in line.text for line in lines)
