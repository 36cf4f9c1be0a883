"""Forms, tables and registers, what is added to pages, and photographs of them."""

import itertools
import json

import cv2
import datasets
import numpy as np
import pytest
import yaml
from lxml import etree, html
from PIL import Image
from pycocotools.coco import COCO

import synthgen
from synthgen import Recipe, Shards, SyntheticPages, UserError
from synthgen.core.pictures import decode
from synthgen.core.recipe import LAYOUT_NAMES
from synthgen.documents import lines_of, read_xml

SMALL = {"lines": [3, 6], "line_length": [15, 30]}
ADDED = dict.fromkeys(("letterheads", "stamps", "insertions", "sideways"), 1) | {"writers": 3, "curve": 0.8}
SEEN = dict.fromkeys(("surround", "bound", "folds", "tears"), 0.5) | {
    "perspective": [0, 0.2],
    "sheet_curl": [0, 0.06],
}
FIELDS = "Name: name comb; <b>Sum</b> & more: amount box; Paid: tick\nName: text rule"


def only(*layouts, **settings):
    return {"page": {name: float(name in layouts) for name in LAYOUT_NAMES} | SMALL | settings}


def filled(shape, polygons):
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.asarray(polygon, np.int32)], 1)
    return mask > 0


@pytest.fixture(scope="module")
def documents(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("documents") / "set"
    changes = only("form", "table", "letter", fields=FIELDS, blank=0.15, sideways=0.5, perspective=0.05)
    recipe = Recipe().updated(changes | {"height": 32, "labels": {"boxes": True}})
    synthgen.render(folder, pages=14, validation=2, recipe=recipe, shard_lines=10, workers=1)
    return folder, recipe, [page for group in (0, 1) for page in Shards(folder).read_pages(group)]


@pytest.mark.parametrize("layout", LAYOUT_NAMES)
def test_all_of_a_lines_ink_lies_in_its_polygon_under_every_distortion(layout, bare, monkeypatch):
    """Only one line in three is inked, so that no other outline can stand in for its own."""
    from synthgen.pages import renderer

    monkeypatch.setattr(renderer, "_draw_strokes", lambda *given: np.zeros(given[-2:], np.float32))
    label, count = renderer._label, itertools.count()
    monkeypatch.setattr(
        renderer, "_label", lambda page, *rest: label(page.copy() if next(count) % 3 else page, *rest)
    )
    changes = only(layout, skew=[-8, 8], **ADDED, **SEEN) | {"height": 32, "labels": {"mask": True}}
    for index in range(4):
        count = itertools.count()
        page = SyntheticPages(recipe=bare.updated(changes))._sampler.sample(index)
        ink, lines = decode(page.mask) > 0, lines_of(page.regions)[::3]
        assert ink.any() and not (ink & ~filled(ink.shape, (line.polygon for line in lines))).any()
        corners = [box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) for line in lines for box in line.word_boxes]
        assert (ink & ~filled(ink.shape, corners)).sum() < 0.002 * ink.sum()
        assert all(
            ink[top:bottom, left:right].any()
            for line in lines
            for left, top, right, bottom in line.word_boxes
            if right - left > 20
        )


def test_a_sheet_has_its_real_size_and_holds_all_its_writing(bare):
    changes = only(*LAYOUT_NAMES, sheet="A5", dpi=100, blank=0.1, drawings=0.5, **ADDED)
    for page in SyntheticPages(recipe=bare.updated(changes), length=16):
        assert page["image"].shape == (827, 583)
        assert (page["layout"] == "blank") == (not page["regions"]) == (page["image"].min() > 200)
        assert all((each.polygon > 0).all() and (each.polygon < (583, 827)).all() for each in page["regions"])


def test_a_form_pairs_each_printed_caption_with_its_written_answer(bare):
    kinds = set()
    for page in SyntheticPages(recipe=bare.updated(only("form", fields=FIELDS, letterheads=0.5)), length=12):
        regions = page["regions"]
        captions = [each for each in regions if each.type == "caption"]
        assert [each.lines[0].text for each in captions] == ["Name", "<b>Sum</b> & more", "Paid", "Name"]
        assert {each.lines[0].production for each in captions} == {"print"}
        name, amount, paid, _ = (regions[index] for each in captions for index in each.answers)
        assert all(line.production == "handwriting" for line in (*name.lines, *amount.lines))
        assert all(any(map(str.isdigit, line.text)) for line in amount.lines)
        x, y = paid.polygon.mean(0).astype(int)
        assert paid.type != "unticked" or page["image"][y - 3 : y + 3, x - 3 : x + 3].min() > 200
        kinds |= {paid.type, bool(amount.lines)}
    assert kinds >= {"tick", "cross", "unticked", True}


@pytest.mark.parametrize("layout", ["table", "register"])
def test_the_cells_fill_their_table_once_and_lie_in_the_order_of_their_numbers(layout, bare):
    for page in SyntheticPages(recipe=bare.updated(only(layout, skew=0) | {"height": 32}), length=8):
        cells = [each for each in page["regions"] if each.cell]
        covered = np.zeros((20, 8), int)
        for row, column, rows, columns in (each.cell for each in cells):
            covered[row : row + rows, column : column + columns] += 1
        assert covered.max() == 1 and covered.sum() == covered[0].sum() * covered[:, 0].sum()
        for one, other in itertools.combinations(cells, 2):
            for axis, (start, span) in enumerate(((1, 3), (0, 2))):
                if one.cell[start] + one.cell[span] <= other.cell[start]:
                    assert one.polygon[:, axis].min() < other.polygon[:, axis].min()


@pytest.mark.parametrize("fields", ["Name", "Name: colour", "Name: name circle", ": name", "A: name;" * 201])
def test_a_faulty_description_is_refused(fields):
    with pytest.raises(UserError, match=r"page\.fields"):
        Recipe().updated({"page": {"fields": fields}})


def test_fields_in_another_script_get_figures_and_ask_for_a_locale_for_names(bare, text_file):
    def pages(fields):
        recipe = bare.updated(only("form", fields=fields))
        return SyntheticPages(recipe=recipe, corpus=text_file("Семья жила на берегу реки. " * 50), length=5)

    answers = [
        line.text for page in pages("Дата: date; Сумма: amount") for line in lines_of(page["regions"][2::2])
    ]
    assert answers and not any(map(str.isalpha, "".join(answers)))
    with pytest.raises(UserError, match="--locale"):
        pages("Имя: name")


BLANK_PAGE = """<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
<Page imageFilename="blank.png" imageWidth="1200" imageHeight="800">
<TextRegion id="who" custom="structure {type:Name;}"><Coords points="200,100 1100,100 1100,200 200,200"/></TextRegion>
<TextRegion id="sum" custom="structure {type:amount;}"><Coords points="700,700 1200,700 1200,800 700,800"/></TextRegion>
</Page></PcGts>"""
BLANK_ALTO = """<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description><sourceImageInformation>
<fileName>blank.png</fileName></sourceImageInformation></Description>
<Tags><OtherTag ID="a" LABEL="name"/><OtherTag ID="b" LABEL="amount"/></Tags><Layout><Page WIDTH="600" HEIGHT="400">
<PrintSpace><TextBlock ID="who" TAGREFS="a" HPOS="100" VPOS="50" WIDTH="450" HEIGHT="50"/>
<TextBlock ID="sum" TAGREFS="b" HPOS="350" VPOS="350" WIDTH="250" HEIGHT="50"/></PrintSpace></Page></Layout></alto>"""


@pytest.mark.parametrize("marks", [BLANK_PAGE, BLANK_ALTO], ids=["page", "alto"])
def test_a_users_blank_form_is_filled_in_its_fields(marks, bare, tmp_path):
    blank = np.full((400, 600), 250, np.uint8)
    blank[200:220] = 100
    Image.fromarray(blank).save(tmp_path / "blank.png")
    (form := tmp_path / "blank.xml").write_text(marks)
    for count in (3, 6):
        synthgen.render(tmp_path / "set", pages=count, form=form, recipe=bare, workers=1)
    for page in Shards(tmp_path / "set").read_pages(0):
        pixels, (who, amount) = decode(page.image), page.regions
        assert (who.name, amount.name) == ("who", "sum") and abs(pixels[205:215].mean() - 100) < 5
        assert all(pixels[50:100, 100:550].min() < 150 for _ in who.lines)
        assert min(pixels[120:190].min(), pixels[230:330].min()) > 200
    form.write_text(marks.replace("amount", "colour"))
    with pytest.raises(UserError, match="the region sum has the type 'colour'"):
        SyntheticPages(form=form)


def as_json(regions):
    return json.loads(json.dumps(regions, default=np.ndarray.tolist))


def test_shards_keep_cells_answers_print_and_blank_pages(documents, tmp_path):
    synthgen.render(tmp_path, pages=20, recipe=documents[1], shard_lines=7, workers=1)
    stored = [page for group in range(3) for page in Shards(tmp_path).read_pages(group)]
    assert any(not page.regions for page in stored)
    for page, made in zip(stored, SyntheticPages(recipe=documents[1], length=20), strict=True):
        assert as_json(page.regions) == as_json(made["regions"])


def exported(documents, format, tmp_path):
    synthgen.export(documents[0], format, tmp_path / format)
    return tmp_path / format


@pytest.mark.parametrize("format", ["page", "alto"])
def test_xml_validates_and_gives_the_lines_back_in_order(format, documents, tmp_path, validate):
    out, pages = exported(documents, format, tmp_path), documents[2]
    files = sorted(out.glob("train-*/*.xml"))
    for file, page in zip(files, pages, strict=True):
        validate(etree.parse(file).getroot())
        assert [line.text for line in read_xml(file, file.name).pages[0].lines] == [
            line.text for line in lines_of(page.regions)
        ]
        roles = etree.parse(file).iterfind(".//{*}TableRegion/{*}TextRegion/{*}Roles/{*}TableCellRole")
        cells = [
            tuple(int(role.get(name)) for name in ("rowIndex", "columnIndex", "rowSpan", "colSpan"))
            for role in roles
        ]
        assert cells == [each.cell for each in page.regions if each.cell and format == "page"]


def test_pycocotools_opens_coco(documents, tmp_path):
    coco = COCO((out := exported(documents, "coco", tmp_path)) / "annotations/train.json")
    for image, page in zip(coco.imgs.values(), documents[2], strict=True):
        assert (out / "images" / image["file_name"]).read_bytes() == page.image
        lines, words = (
            coco.loadAnns(coco.getAnnIds(image["id"], coco.getCatIds([each]))) for each in ("line", "word")
        )
        assert [each["text"] for each in lines] == [line.text for line in lines_of(page.regions)]
        assert [each["text"] for each in words] == " ".join(each["text"] for each in lines).split()
        assert len(coco.getAnnIds(image["id"])) == len(lines) + len(words) + len(page.regions)
        for each in lines[:3]:
            assert coco.annToMask(each).sum() == pytest.approx(each["area"], rel=0.1)


def test_yolo_has_a_label_file_with_outlines_for_each_picture(documents, tmp_path):
    out = exported(documents, "yolo", tmp_path)
    described = yaml.safe_load((out / "data.yaml").read_text())
    assert len(list((out / described["val"]).rglob("*.jpg"))) == 2
    for picture, page in zip(sorted((out / described["train"]).rglob("*.jpg")), documents[2], strict=True):
        labels = (out / "labels" / picture.relative_to(out / "images")).with_suffix(".txt")
        rows = [np.array(row.split(), float) for row in labels.read_text().splitlines()]
        assert all(len(row) > 6 and 0 <= row[1:].min() <= row[1:].max() <= 1 for row in rows)
        outlines = [row[1:].reshape(-1, 2) for row in rows if described["names"][int(row[0])] == "line"]
        for outline, line in zip(outlines, lines_of(page.regions), strict=True):
            np.testing.assert_allclose(outline * (page.width, page.height), line.polygon, atol=0.1)


def test_paddleocr_gets_clockwise_boxes_and_level_crops(documents, tmp_path):
    out = exported(documents, "paddleocr", tmp_path)
    detection, recognition = (
        [row.split("\t") for row in (out / f"{task}_train.txt").read_text("utf-8").splitlines()]
        for task in ("det", "rec")
    )
    boxes = [box for name, label in detection if (out / name).is_file() for box in json.loads(label)]
    lines = [line for page in documents[2] for line in lines_of(page.regions)]
    assert any(line.turn for line in lines)
    for box, (name, text), line in zip(boxes, recognition, lines, strict=True):
        corners, (width, height) = np.array(box["points"], np.int32), Image.open(out / name).size
        assert box["transcription"] == text == line.text and cv2.contourArea(corners, oriented=True) > 0
        assert all(cv2.pointPolygonTest(corners, point, True) > -3 for point in line.polygon.tolist())
        assert len(text) < 10 or width > height
        assert set(text) <= {" ", *(out / "dict.txt").read_text("utf-8").splitlines()}


def test_datasets_opens_chats_whose_answers_are_json_html_or_text(documents, tmp_path):
    out, asked = exported(documents, "chat", tmp_path), set()
    rows = datasets.load_dataset("imagefolder", data_dir=out, cache_dir=tmp_path / "cache")["train"]
    for row, page in zip(rows, documents[2], strict=True):
        question, answer = (message["content"][-1]["text"] for message in row["messages"])
        assert row["images"][0].size == (page.width, page.height)
        asked.add(question)
        if "JSON" in question:
            assert list(json.loads(answer)) == ["Name", "<b>Sum</b> & more", "Paid", "Name (2)"]
        elif "HTML" in question:
            cells = list(html.fromstring(answer).iter("th", "td"))
            assert [each.text_content() for each in cells[:2]] == ["Name", "<b>Sum</b> & more"]
            assert len(cells) == sum(bool(each.cell) for each in page.regions)
        else:
            assert answer.splitlines() == [line.text for line in lines_of(page.regions)]
    assert len(asked) == 3


def test_lines_go_to_chat_and_paddleocr_but_not_to_detectors(tmp_path):
    synthgen.render(tmp_path / "set", lines=3, workers=1)
    texts = list(Shards(tmp_path / "set").texts())
    for format in ("chat", "paddleocr"):
        synthgen.export(tmp_path / "set", format, tmp_path / format)
    rows = map(json.loads, (tmp_path / "chat/train/metadata.jsonl").read_text("utf-8").splitlines())
    assert [row["messages"][1]["content"][0]["text"] for row in rows] == texts
    rows = (tmp_path / "paddleocr/rec_train.txt").read_text("utf-8").splitlines()
    assert [row.split("\t")[1] for row in rows] == texts
    with pytest.raises(UserError, match="holds lines"):
        synthgen.export(tmp_path / "set", "coco", tmp_path / "coco")
