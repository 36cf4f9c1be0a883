"""Finding the lines of a scan, scoring that, and training a detector."""

import importlib.util
import itertools
import json
from dataclasses import replace

import cv2
import jiwer
import numpy as np
import pytest
from lxml import etree

import synthgen
import trainer
from synthgen.documents import TOP, PageLine, Region, lines_of, read_xml, text_of
from trainer.core.line_maps import LINE_HEIGHT, draw_maps, true_lines
from trainer.evaluation.found_lines import LinesFound, compare
from trainer.segmentation.outlines import cheapest_path
from trainer.segmentation.reading_order import regions_in_order
from trainer.segmentation.ridges import Ridge, find_ridges

NO_LAYOUT = dict.fromkeys(("paragraph", "letter", "manuscript", "double"), 0)
TINY = replace(trainer.ARCHITECTURES["detector"], sizes={"channels": [4, 8, 8]}, batch_lines=2)


@pytest.fixture(scope="module")
def detector():
    return trainer.load_detector(device="cpu")


@pytest.fixture(scope="module")
def model():
    return trainer.load("pretrained", "cpu")


def pages(count, recipe="default", layout="paragraph", **page):
    settings = NO_LAYOUT | {layout: 1, "lines": [5, 9], "line_spacing": [0.9, 1.4]} | page
    changed = synthgen.Recipe.load(recipe).updated({"colour": False, "page": settings})
    return list(synthgen.SyntheticPages(recipe=changed, length=count, seed=5))


def score(detector, samples):
    found = (compare(lines_of(each["regions"]), lines_of(detector.find(each["image"]))) for each in samples)
    return sum(found, LinesFound()).as_dict()


@pytest.mark.parametrize(
    ("recipe", "layout", "page", "least_f"),
    [
        ("default", "paragraph", {"skew": [-15, 15]}, 97),
        ("notebook", "paragraph", {}, 95),
        ("historical", "double", {}, 88),
        ("phone-photo", "paragraph", {}, 95),
        ("default", "columns", {}, 88),
        ("default", "table", {}, 85),
    ],
)
def test_lines_are_found_in_order(recipe, layout, page, least_f, detector):
    found = score(detector, pages(4, recipe, layout, **page))
    assert found["f"] >= least_f and found["order"] >= 90


def test_real_pages_that_it_has_not_learned_from(shared):
    found = trainer.evaluate_detector("detector", shared / "data/hands/peraire")
    assert found.pages == 12 and found.f > 93


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("negative", [False, True])
def test_a_page_reads_alike_however_it_lies_and_keeps_its_coordinates(quarters, negative, model):
    (page,) = pages(1, margins=4)
    places = np.rot90(np.stack(np.indices(page["image"].shape)[::-1], -1), quarters)
    picture = np.ascontiguousarray(np.rot90(255 - page["image"] if negative else page["image"], quarters))
    read = model.read_page(picture).regions
    assert jiwer.cer(text_of(page["regions"]), text_of(read)) < 0.06
    upright = [
        line._replace(baseline=places[line.baseline[:, 1], line.baseline[:, 0]]) for line in lines_of(read)
    ]
    assert compare(lines_of(page["regions"]), upright).f == 100


@pytest.mark.parametrize("count", [1, 2])
def test_a_crop_of_a_line_or_two(count, detector):
    found = score(detector, pages(4, lines=count, margins=0.3))
    assert found["recall"] == 100 and found["precision"] >= 80


def test_small_and_sideways_writing_is_not_dropped(model):
    large, small, sideways = pages(3, lines=5, margins=2)
    parts = (
        large["image"],
        cv2.resize(small["image"], None, fx=0.35, fy=0.35, interpolation=cv2.INTER_AREA),
        np.rot90(sideways["image"]),
    )
    width = max(part.shape[1] for part in parts)
    sheet = np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1])), "edge") for part in parts])
    read = [line.text for line in model.read_page(sheet).lines]
    for page in (large, small, sideways):
        errors = [min(jiwer.cer(line.text, text) for text in read) for line in lines_of(page["regions"])]
        assert sum(error < 0.3 for error in errors) >= len(errors) - 1


@pytest.mark.parametrize("scale", [0.6, 4])
def test_a_scan_reads_alike_at_any_resolution(scale, model):
    samples = pages(3, margins=6)
    read = [
        model.read_page(cv2.resize(page["image"], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        for page in samples
    ]
    assert (
        jiwer.cer([text_of(page["regions"]) for page in samples], [text_of(each.regions) for each in read])
        < 0.025
    )


def test_a_dark_table_around_the_sheet_is_no_writing(model):
    page = pages(1, margins=4)[0]
    grain = np.random.default_rng(0).integers(40, 130, (12, 400)).astype(np.uint8)
    table = cv2.resize(grain, (page["image"].shape[1] + 500, len(page["image"]) + 400))
    table[200:-200, 250:-250] = page["image"]
    assert jiwer.cer(text_of(page["regions"]), text_of(model.read_page(table).regions)) < 0.06


def test_a_blank_ruled_sheet_has_no_lines(detector):
    sheet = np.full((1600, 1200), 245, np.uint8)
    for row in range(100, 1600, 50):
        sheet[row : row + 2] = 150
    sheet[:, 140:143] = 120
    assert detector.find(sheet) == []


def test_an_open_book_is_read_page_by_page(model):
    page = pages(1, lines=12, margins=4)[0]
    found = model.read_page(np.hstack([page["image"]] * 2))
    assert len(found.regions) == 2
    assert jiwer.cer(" ".join([text_of(page["regions"])] * 2), text_of(found.regions)) < 0.025


def test_the_cheapest_path_is_the_cheapest():
    for seed in range(20):
        costs = np.random.default_rng(seed).normal(size=(3, 5)).astype(np.float32)
        paths = [
            np.array(path)
            for path in itertools.product(range(3), repeat=5)
            if np.abs(np.diff(path)).max() < 2
        ]
        best = min(paths, key=lambda path: costs[path, range(5)].sum() + 0.3 * np.abs(np.diff(path)).sum())
        assert cheapest_path(costs, 0.3).tolist() == best.tolist()


def test_true_maps_give_back_their_lines():
    for seed in range(20):
        random, lines = np.random.default_rng(seed), []
        edges = np.cumsum(random.uniform(30, 90, 4))
        for foot in range(40, 200, LINE_HEIGHT):
            slope = random.uniform(-0.02, 0.02)
            for left, right in itertools.pairwise(edges):
                baseline = np.array([[left + 4, foot], [right - 4, foot + slope * (right - left)]])
                lines.append(
                    PageLine("", np.vstack([baseline - [0, 17], baseline[::-1] + np.array([0, 7])]), baseline)
                )
        maps = draw_maps(true_lines([Region("text", TOP, lines=lines)], marks_tables=True), (256, 384))
        ridges = find_ridges(np.nan_to_num(maps))
        assert compare(lines, [PageLine("", baseline=each.baseline) for each in ridges]).f == 100
        assert np.allclose([(each.above, each.below) for each in ridges], [17, 7], atol=1)


def ridge(left, right, foot, opens=False, tabular=False):
    return Ridge(np.array([[left, foot], [right, foot]], float), 17, 7, opens, tabular)


def column(left, right, top, count):
    return [ridge(left, right, top + 24 * row, not row) for row in range(count)]


LAYOUTS = {
    "a heading over two columns": [
        ridge(0, 600, 0),
        *column(0, 280, 30, 6),
        *column(320, 600, 30, 4),
        ridge(0, 600, 200),
    ],
    "a letter": [ridge(400, 600, 0), ridge(0, 150, 50), *column(0, 600, 80, 5), ridge(400, 600, 220)],
    "a note in the margin": [*column(150, 600, 0, 12), *column(0, 120, 96, 3)],
    "a table with tall cells": [
        ridge(left, left + 150, 50 * row + 24 * line, not line, True)
        for row in range(4)
        for left in (0, 200, 400)
        for line in range(2 if left == 200 else 1)
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_reading_order_holds_for_any_tilt_and_any_order_of_finding(name):
    for seed in range(10):
        random = np.random.default_rng(seed)
        angle, shuffled = random.uniform(-0.2, 0.2), random.permutation(len(LAYOUTS[name]))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        ridges = [
            LAYOUTS[name][index]._replace(baseline=LAYOUTS[name][index].baseline @ turn) for index in shuffled
        ]
        assert [shuffled[index] for region in regions_in_order(ridges) for index in region] == sorted(
            shuffled
        )


def test_our_score_agrees_with_the_reference(shared, detector):
    tool = importlib.util.spec_from_file_location("line_score", shared / "tools/line_score.py")
    tool.loader.exec_module(reference := importlib.util.module_from_spec(tool))
    files = sorted((shared / "data/hands/kurrent").glob("*.xml"))[:4]
    for one, other in itertools.pairwise(files):
        drawn, found = (read_xml(file, file.name).pages[0].lines for file in (one, other))
        expected = reference.count_pairs(reference.baselines(one), reference.baselines(other))
        assert compare(drawn, found).matched == expected


@pytest.fixture
def drawn(tmp_path, make_xml):
    """Pages whose lines are drawn, and not transcribed."""
    for number in range(4):
        xml = make_xml("alto", tmp_path / f"drawn/{number}.xml", shade=number)
        tree = etree.parse(xml)
        for string in tree.iterfind(".//{*}String"):
            string.set("CONTENT", "")
        tree.write(xml)
    return tmp_path / "drawn"


def test_a_detector_is_fine_tuned_scored_and_used(run, drawn):
    tuned = run(
        "finetune", "--from", "detector", "--real", drawn, "--steps", 2, "--batch-lines", 2, "--workers", 0
    )
    assert tuned.exit_code == 0 and "3 training and 1 validation pages" in tuned.stderr
    scored = json.loads(run("evaluate", "runs/detector", "--real", drawn, "--json").stdout)
    assert scored["pages"] == 1 and scored["lines"] == 2
    assert run("export", "runs/detector", "--out", "mine.safetensors").exit_code == 0
    read = run("predict", "pretrained", drawn / "0.png", "--detector", "mine.safetensors")
    assert "first line" in read.stdout
    assert "Give it as --detector" in run("predict", "runs/detector", drawn).stderr
    assert "is no line detector" in run("predict", "pretrained", drawn, "--detector", "pretrained").stderr


def test_a_detector_learns_from_nothing(drawn, tmp_path):
    settings = trainer.Training(steps=60, learning_rate=0.03, workers=0, validations=1)
    trainer.finetune(drawn, start="scratch", model=TINY, out=tmp_path / "run", settings=settings)
    records = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    first, *_, last = (record["loss"] for record in records if "loss" in record)
    assert last < 0.85 * first
