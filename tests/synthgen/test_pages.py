"""Whole pages: their labels, their shards and their XML."""

import itertools
import json
import re
from pathlib import Path

import cv2
import datasets
import numpy as np
import pytest
from lxml import etree

import synthgen
from synthgen import TOP, PageLine, Recipe, Region, SyntheticPages, UserError
from synthgen.core.recipe import LAYOUT_NAMES
from synthgen.documents import Document, Page, encode
from synthgen.documents.regions import untagged

SMALL = {"lines": [3, 9], "line_length": [15, 35]}


def only(layout, **settings):
    return {"page": {name: float(name == layout) for name in LAYOUT_NAMES} | SMALL | settings}


def lines_of(regions):
    return [line for region in regions for line in region.lines]


def filled(shape, polygons):
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [polygon.astype(np.int32)], 1)
    return mask > 0


@pytest.fixture(scope="module")
def page_set(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("pages") / "set"
    recipe = Recipe().updated({"page": SMALL, "labels": {"boxes": True, "mask": True}})
    synthgen.render(folder, pages=23, validation=2, recipe=recipe, shard_lines=12, workers=1)
    return folder


@pytest.mark.parametrize("layout", ["paragraph", "letter", "manuscript", "double"])
@pytest.mark.parametrize("pen", [0, 1])
def test_outlines_hold_all_the_ink_and_every_word_has_some(bare, layout, pen):
    recipe = bare.updated(only(layout, skew=[-8, 8]) | {"writer": {"pen_alphabet": pen}})
    for page in SyntheticPages(recipe=recipe, length=6):
        ink, lines = page["image"] < 110, lines_of(page["regions"])
        assert not (ink & ~filled(ink.shape, (line.polygon for line in lines))).any()
        for region in page["regions"]:
            holders = [region] + [page["regions"][region.parent]] * (region.parent != TOP)
            for holder, line in itertools.product(holders, region.lines):
                assert all(
                    cv2.pointPolygonTest(holder.polygon, point, False) >= 0 for point in line.polygon.tolist()
                )
        for line in lines:
            assert (line.polygon >= 0).all() and (line.polygon <= ink.shape[::-1]).all()
            assert all(
                cv2.pointPolygonTest(line.polygon, point, True) > -3 for point in line.baseline.tolist()
            )
            assert len(line.word_boxes) == len(line.text.split(" "))
            assert all(
                page["image"][top:bottom, left:right].min() < 200
                for left, top, right, bottom in line.word_boxes
            )


def test_the_tagged_text_is_xml_that_says_what_the_regions_say(text_file):
    corpus = text_file("Tom & Jerry wrote <body> and a > b in every one of their long letters. " * 30)
    pages = list(SyntheticPages(corpus=corpus, recipe=Recipe().updated({"page": SMALL}), length=12))
    for page in pages:
        elements = list(etree.fromstring(f"<all>{page['text']}</all>").iterdescendants())
        assert [(each.tag, each.text or "") for each in elements] == [
            (region.type, "\n".join(line.text for line in region.lines)) for region in page["regions"]
        ]
        parents = [
            elements.index(each.getparent()) if each.getparent().tag != "all" else TOP for each in elements
        ]
        assert parents == [region.parent for region in page["regions"]]
        assert untagged(page["text"]) == " ".join(line.text for line in lines_of(page["regions"]))
    assert any("&lt;body&gt;" in page["text"] for page in pages)


def test_each_layout_has_its_regions():
    found = {name: set() for name in LAYOUT_NAMES}
    for page in SyntheticPages(recipe=Recipe().updated({"page": SMALL}), length=60):
        found[page["layout"]] |= {region.type for region in page["regions"]}
        assert page["text"].count("<page>") == {"manuscript": 1, "double": 2}.get(page["layout"], 0)
        for region in page["regions"]:
            if parent := synthgen.REGION_TYPES[region.type]:
                assert page["regions"][region.parent].type == parent
    assert found["letter"] == {"sender", "recipient", "date", "subject", "opening", "body", "postscript"}
    assert found["manuscript"] == found["double"] == {"page", "number", "section", "annotation", "body"}
    assert found["paragraph"] == {"paragraph"}


def test_text_runs_on_from_line_to_line_and_no_page_repeats_another(bare, numbered_corpus):
    pages = SyntheticPages(recipe=bare.updated(only("paragraph")), corpus=numbered_corpus)
    words = [word for index in range(120) for word in pages.text(index).split()]
    numbers = [tuple(map(int, re.findall(r"\d+", word))) for word in words]
    assert len(set(words)) == len(words)
    assert np.mean([(a, w + 1) == after for (a, w), after in itertools.pairwise(numbers)]) > 0.85
    assert pages.text(5) == untagged(pages[5]["text"])


def test_writing_follows_the_ruling(bare):
    ruled = {"paper": {"lined": 1, "ruling_strength": 0.4}, "writer": {"pen_alphabet": 1}}
    for page in SyntheticPages(
        recipe=bare.updated(only("letter", skew=[-3, 3], margins=3) | ruled), length=8
    ):
        lines = lines_of(page["regions"])
        for x, y in (line.baseline[0] for line in lines):
            # Just before a line starts, the paper shows its rule alone.
            beside = page["image"][y - 8 : y + 10, x - 6 : x - 2].mean(1)
            assert beside.min() < 240 < np.median(beside)


def test_lines_slope_and_some_touch(bare):
    touching, slopes = 0, []
    for page in SyntheticPages(recipe=bare.updated(only("paragraph", skew=0)), length=20):
        lines, ink = lines_of(page["regions"]), page["image"] < 110
        masks = [filled(ink.shape, [line.polygon]) for line in lines]
        touching += any((ink & above & below).any() for above, below in itertools.pairwise(masks))
        slopes += [np.polyfit(*line.baseline.T, 1)[0] for line in lines]
        assert (np.diff([line.baseline[0, 1] for line in lines]) > 0).all()
    assert 2 < touching < 20 and np.std(slopes) > 0.005


def test_right_to_left_text_starts_at_the_right(shared):
    (corpus,) = shared.glob("text/languages/ar*")
    recipe = Recipe().updated(only("paragraph", skew=0, lines=9))
    page = SyntheticPages(recipe=recipe, fonts=shared / "fonts/other", corpus=corpus)[0]
    ends = np.array([line.baseline[[0, -1], 0] for line in lines_of(page["regions"])])
    assert np.median(np.abs(np.diff(ends[:, 1]))) < np.median(np.abs(np.diff(ends[:, 0])))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.parquet")}


def test_workers_resuming_extending_and_repairing_give_the_same_bytes(cli, page_set):
    options = ["--recipe", page_set / "recipe.toml", "--validation", 2, "--shard-pages", 12, "--workers", 2]
    assert "14 pages" in cli("pages", "--pages", 12, *options).stdout
    Path("shards/validation-000000.parquet").unlink()
    assert "Rendered 13 pages" in cli("pages", "--pages", 23, *options).stdout
    Path("shards/train-000001.parquet").write_bytes(b"broken")
    assert "Repaired" in cli("verify", "shards", "--repair").stdout
    assert contents(Path("shards")) == contents(page_set)


def test_shards_hold_the_pages_made_on_demand(page_set, tmp_path):
    recipe = Recipe.load(page_set / "recipe.toml")
    synthgen.render(tmp_path / "set", pages=11, recipe=recipe, workers=1)
    (stored,), made = synthgen.Shards(tmp_path / "set").read_pages(1), SyntheticPages(recipe=recipe).row(10)
    np.testing.assert_equal(stored, made._replace(regions=list(made.regions)))


def test_datasets_opens_a_set_of_pages(page_set, tmp_path):
    row = datasets.load_dataset(str(page_set), cache_dir=tmp_path)["train"][1]
    assert row["image"].size == row["mask"].size == (row["width"], row["height"])
    ours = synthgen.Shards(page_set).read_pages(0)[1].regions
    assert [each["type"] for each in row["regions"]] == [each.type for each in ours]
    assert row["regions"][-1]["lines"][0]["polygon"] == ours[-1].lines[0].polygon.tolist()


def test_lines_and_pages_are_not_mixed_up(cli, refused, page_set):
    assert cli("render", "--lines", 5, "--out", "lines").exit_code == 0
    assert "page" not in json.loads(Path("lines/manifest.json").read_text())["recipe"]
    assert "a set of lines" in refused("pages", "--pages", 5, "--out", "lines")
    assert "a set of pages" in refused("render", "--lines", 50, "--out", page_set)
    assert "holds lines" in refused("export", "lines", "--format", "alto", "--out", "x")
    assert "holds pages" in refused("export", page_set, "--format", "pairs", "--out", "x")
    assert "at most 128" in refused("pages", "--pages", 1, "--height", 300)
    assert "Pages:      23 train" in cli("inspect", page_set).stdout
    assert cli("preview", "--pages", 2, "--layout", "letter").exit_code == 0
    with pytest.raises(UserError, match="no layout"):
        SyntheticPages(recipe=Recipe().updated(only("none")))


@pytest.mark.parametrize("format", ["page", "alto"])
def test_exports_validate_against_their_schemas(format, page_set, tmp_path, validate):
    assert synthgen.export(page_set, format, tmp_path / "out") == 25
    files = sorted(tmp_path.glob("out/train-*/*.xml"))
    assert len(files) == 23 and all(file.with_suffix(".jpg").is_file() for file in files)
    for file in files:
        validate(etree.parse(file).getroot())
    odd = np.array([[-3.5, 2], [9, 2], [9, 7.2]])
    for regions in ([], [Region("a b", TOP, odd, [PageLine("<&>", odd, odd[:0])]), Region("c", 0, odd[:0])]):
        ((_, content),) = encode(Document("x", [Page("é & x.jpg", (10, 10), regions)], format))
        validate(etree.fromstring(content))


def test_a_released_set_of_pages_opens_whole():
    folder = Path(__file__).parent / "fixtures/format-2"
    assert not synthgen.verify(folder).faults
    pages = synthgen.Shards(folder).read_pages(0)
    assert [synthgen.tagged_text(page.regions) for page in pages] == list(synthgen.Shards(folder).texts())
    assert len(pages) == 2 and all(lines_of(page.regions) for page in pages)
