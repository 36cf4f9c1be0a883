"""Whole pages as data, and reading plain scans."""

import json
import shutil
from pathlib import Path

import cv2
import jiwer
import numpy as np
import pytest
import torch
from lxml import etree

import synthgen
import trainer
from synthgen.documents import lines_of, read_xml, text_of
from trainer.data.lines import each_line
from trainer.data.page_batches import PageBatches
from trainer.data.sources.real import open_real
from trainer.data.sources.synthetic import ShardLines
from trainer.data.windows import Position, Windows

SMALL = synthgen.Recipe().updated({"page": {"lines": [2, 4], "line_length": [12, 20]}})
FIXTURES = Path(__file__).parent / "fixtures/format-2"
RELEASED_PAGES = Path(__file__).parents[1] / "synthgen/fixtures/format-2"


@pytest.fixture(scope="module")
def page_shards(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("pages") / "shards"
    synthgen.render(folder, pages=24, validation=2, recipe=SMALL, workers=1)
    return folder


@pytest.fixture(scope="module")
def model():
    return trainer.load("pretrained", "cpu")


def paragraphs(count, recipe="default", **page):
    settings = {"letter": 0, "manuscript": 0, "double": 0, "lines": [5, 9], "line_spacing": [0.9, 1.4]} | page
    changed = synthgen.Recipe.load(recipe).updated({"colour": False, "page": settings})
    return list(synthgen.SyntheticPages(recipe=changed, length=count, seed=5))


def pages_of(real, split="all"):
    return sorted(each_line(open_real(real, pages=True).split(split)), key=lambda page: page.name)


def test_found_lines_read_nearly_as_well_as_drawn_ones(shared, tmp_path):
    for name in ("0003_2", "0135_1", "0202"):  # most other sheets have a printed notice without labels
        for each in shared.glob(f"data/copiste/wikitexte_{name}.*"):
            (tmp_path / each.name).symlink_to(each)
    drawn, found = (
        trainer.evaluate("pretrained", trainer.RealData(tmp_path, pages=pages)).score
        for pages in (False, True)
    )
    # Finding the lines adds about as many errors to a good reader's as to a poor one's, so this is no ratio.
    assert found.lines == drawn.lines and found.cer < drawn.cer + 3.1


@pytest.mark.parametrize("format", ["xml", "page", "alto"])
def test_scans_lines_and_blank_sheets_become_valid_xml(format, run, validate, draw, make_xml):
    page = paragraphs(1, skew=6)[0]
    make_xml("page" if format == "alto" else "alto", Path("in/marked.xml"))
    for name, picture in {
        "a & b": page["image"],
        "line": draw("one line"),
        "blank": np.full((900, 700), 235, np.uint8),
    }.items():
        cv2.imwrite(f"in/{name}.png", picture)
    assert run("predict", "pretrained", "in", "--format", format, "--out", "out").exit_code == 0
    documents = {file.stem: read_xml(file, "") for file in Path("out").glob("*.xml")}
    assert {name: len(each.pages[0].lines) for name, each in documents.items()} == {
        "a & b": len(lines_of(page["regions"])),
        "line": 1,
        "blank": 0,
        "marked": 2,
    }
    for name, document in documents.items():
        assert document.format == (format if format != "xml" else "alto" if name == "marked" else "page")
        if (format, name) != ("xml", "marked"):
            validate(etree.parse(f"out/{name}.xml").getroot())
    assert jiwer.cer(text_of(page["regions"]), text_of(documents["a & b"].pages[0].regions)) < 0.06


def test_the_words_of_a_skewed_scan_are_where_they_were_written(model):
    recipe = synthgen.Recipe().updated(
        {"labels": {"boxes": True}, "page": {"skew": 10, "lines": 6, "line_spacing": 1.3}}
    )
    page = synthgen.SyntheticPages(recipe=recipe)[0]
    drawn = [
        pair
        for line in lines_of(page["regions"])
        for pair in zip(line.text.split(), line.word_boxes, strict=True)
    ]
    words = [word for line in model.read_page(page["image"]).lines for word in line.words]
    near = [
        any(text == word.text and np.abs((box - word.box).reshape(2, 2).mean(0)).max() < 16 for word in words)
        for text, box in drawn
    ]
    assert np.mean(near) > 0.7


@pytest.mark.parametrize("format", ["page", "alto"])
def test_exported_pages_come_back_with_their_regions(format, page_shards, tmp_path):
    synthgen.export(page_shards, format, tmp_path / "out")
    pages = pages_of(tmp_path / "out", "train")
    assert [synthgen.tagged_text(page.regions) for page in pages] == list(
        synthgen.Shards(page_shards).texts()
    )
    np.testing.assert_equal(
        pages[0].regions[0].lines[0].polygon,
        next(each_line(ShardLines(page_shards))).regions[0].lines[0].polygon,
    )


def test_real_region_types_are_read(shared):
    assert {"MainZone", "NumberingZone"} <= set(
        open_real(shared / "data/formats/alto-peraire", True).region_types
    )
    (page,) = pages_of(shared / "data/formats/page-bronod")
    assert {region.type for region in page.regions} == {"MainZone"}  # its other region has no lines


@pytest.mark.parametrize("kind", ["page", "old alto", "rimes"])
def test_pages_are_split_as_their_lines_are(kind, make_xml, tmp_path):
    for number in range(8):
        make_xml(kind, tmp_path / f"{number}.xml", scale=2 if kind == "old alto" else 1, shade=200 + number)
    for split in ("train", "val"):
        pages = pages_of(tmp_path, split)
        assert {page.name[0] for page in pages} == {
            line.name[0] for line in each_line(open_real(tmp_path).split(split))
        }
        assert {page.text for page in pages} == {"first line the second & <last>"}


def batches(source, characters, growth=0.0, name="dan-small", regions=synthgen.REGION_TYPES):
    model = trainer.Recogniser.untrained(trainer.ARCHITECTURES[name], characters, regions)
    pages = PageBatches(
        Windows(source, 0), model.alphabet, 48, 6, 48 * 20, "none", torch.device("cpu"), growth
    )
    return (step.pieces[0].load() for step in pages.steps(Position(), 1, 0))


def test_a_line_without_a_label_is_blanked_for_training(make_xml, tmp_path):
    xml = make_xml("alto", tmp_path / "a.xml", scale=3)
    xml.write_text(xml.read_text().replace("first line", ""))
    source = open_real(tmp_path, True).split("all")
    batch = next(batches(source, source.characters, regions={"text": ""}))
    rows = np.flatnonzero(batch.images[0].amax(1) > 100)
    assert batch.line_counts == (1,) and np.ptp(rows) < 48 and abs(batch.guides.mean() - rows.mean()) < 8


def test_in_the_curriculum_pages_grow_from_one_line_until_they_are_whole(page_shards):
    source, counts, heights = ShardLines(page_shards), [], []
    for batch in batches(source, source.characters, growth=8.0):
        counts += batch.line_counts
        heights += batch.heights
        for script, count in zip(batch.scripts, batch.line_counts, strict=True):
            kinds = [batch.kinds[each].name for each in script]
            assert kinds.count("LINE_END") == count and kinds.count("OPENING") == kinds.count("CLOSING")
        if len(counts) >= 5 * 24:
            break
    assert counts[0] == 1 and np.mean(heights[:6]) < np.mean(heights[-24:]) / 1.5
    assert sorted(counts[96:120]) == sorted(page.line_count for page in each_line(source))


def test_iam_paragraphs_pasted_from_lines_match_the_real_forms(shared, tmp_path):
    iam = shared / "data/iam"
    for root in ("pasted", "forms"):
        (tmp_path / root).mkdir()
        files = [iam / "ascii/lines.txt", *iam.glob("lines/a04/a04-043/*"), *iam.glob("lines/e01/e01-018/*")]
        for file in files + list(iam.glob("forms/*")) * (root == "forms"):
            (tmp_path / root / file.name).symlink_to(file)
        (tmp_path / root / "train.txt").write_text("a04-043")
        (tmp_path / root / "val.txt").write_text("e01-018")
    pasted, real = (pages_of(tmp_path / root, "train")[0] for root in ("pasted", "forms"))
    assert "2 paragraphs pasted" in open_real(tmp_path / "pasted", True).description
    assert pasted.text == real.text and np.corrcoef(pasted.grey().ravel(), real.grey().ravel())[0, 1] > 0.8


def test_page_models_go_through_all_the_commands(run, page_shards, validate):
    short = ["--steps", 2, "--validations", 1, "--workers", 0, "--batch-lines", 2]
    pretrained = run("pretrain", "--data", page_shards, *short)
    assert "faster-dan-small" in pretrained.stderr and "weights that come with trainer" in pretrained.stderr
    synthgen.export(page_shards, "alto", "export")
    for file in Path("export").glob("*/*.xml"):
        file.write_text(file.read_text().replace('LABEL="body"', 'LABEL="MainZone"'))
    assert "LOER" in run("finetune", "--real", "export", "--synthetic", page_shards, *short).stdout
    assert dict(trainer.load("runs/finetune").alphabet.regions).keys() > {"MainZone", "sender"}
    figures = json.loads(run("evaluate", "runs/finetune", "--real", "export", "--json").stdout)
    assert figures["pages"] == 2 and figures.keys() >= {"cer", "wer", "loer", "map_cer", "lines"}
    assert (
        run(
            "predict", "runs/finetune", "export/validation-000000", "--format", "page", "--out", "read"
        ).exit_code
        == 0
    )
    assert [validate(etree.parse(file).getroot()) for file in Path("read").glob("*.xml")] == [None, None]
    assert "Regions: " in run("check", "export", "--pages").stdout
    assert "Only line models" in run("export", "runs/finetune", "--out", "a.onnx").stderr


def test_a_page_model_trains_on_forms_and_tables_among_blank_pages(run, tmp_path):
    layouts = {"paragraph": 0, "letter": 0, "manuscript": 0, "double": 0, "form": 1, "table": 1, "blank": 0.3}
    fields = {"fields": "Sum: amount; Paid: tick", "lines": 2}
    recipe = synthgen.Recipe().updated({"page": layouts | fields})
    synthgen.render(tmp_path / "set", pages=12, shard_lines=1, recipe=recipe, workers=1)
    short = ["--steps", 3, "--validations", 1, "--workers", 0, "--batch-lines", 2]
    result = run("pretrain", "--data", tmp_path / "set", *short)
    assert result.exit_code == 0, result.stderr
    assert dict(trainer.load("runs/pretrain").alphabet.regions)["cell"] == "table"


def test_lines_and_pages_are_not_mixed_up(run, page_shards, shards, pairs):
    for arguments, cause in [
        (["pretrain", "--data", page_shards, "--model", "swift"], "these are pages"),
        (["pretrain", "--data", shards, "--model", "dan"], "holds lines"),
        (["finetune", "--real", pairs, "--model", "weighted-collapse"], "no pages"),
        (["finetune", "--real", page_shards, "--model", "dan"], "holds swift, not dan"),
        (["finetune", "--real", page_shards], "these are pages"),
    ]:
        assert cause in run(*arguments).stderr


def test_a_page_run_repeats_exactly_with_any_workers(tmp_path):
    weights = []
    for workers in (0, 1):
        settings = trainer.Training(
            steps=3, validations=1, workers=workers, batch_lines=1, augment="standard"
        )
        pages = synthgen.SyntheticPages(recipe=SMALL, length=12)
        outcome = trainer.pretrain(
            pages, model="weighted-collapse", out=tmp_path / str(workers), settings=settings
        )
        weights.append(trainer.load(outcome.model).network.state_dict())
    np.testing.assert_equal(*({name: each.numpy() for name, each in run.items()} for run in weights))


def test_a_format_2_model_still_reads_its_page(run):
    result = run(
        "predict",
        FIXTURES / "faster-dan-small.safetensors",
        RELEASED_PAGES,
        "--format",
        "jsonl",
        "--limit",
        2,
    )
    rows = [json.loads(row) for row in result.stdout.splitlines()]
    assert [row["text"] for row in rows] == ["Dear", "Sergeant"]
    assert rows[0]["regions"] == [{"type": "paragraph", "number": 1}]


@pytest.mark.parametrize("name", ["dan", "weighted-collapse", "weighted-collapse-mdlstm"])
def test_format_2_models_of_the_other_families_still_open_whole(name):
    assert trainer.evaluate(FIXTURES / f"{name}.safetensors", RELEASED_PAGES, split="all").score.pages == 2


def test_a_format_2_checkpoint_still_continues(tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(root := Path(__file__).parents[2])
    caplog.set_level("INFO")
    shutil.copy(FIXTURES / "checkpoint.safetensors", tmp_path / "last.safetensors")
    settings = trainer.Training(steps=4, validations=1, workers=0, device="cpu")
    architecture = trainer.load(tmp_path).architecture
    data = RELEASED_PAGES.relative_to(root)  # as the run named it
    assert trainer.pretrain(data, model=architecture, out=tmp_path, settings=settings).steps == 4
    assert "from step 2" in caplog.text
