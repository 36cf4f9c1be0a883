"""Reading, scoring and exporting, with the weights that come with the package."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import cv2
import jiwer
import numpy as np
import onnxruntime
import pytest
import torch

import synthgen
import trainer
from synthgen.documents import read_grey
from trainer.data.batches import stack_images
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real
from trainer.evaluation.metrics import Score, confidence_intervals
from trainer.inference.loading import find_model
from trainer.inference.model_file import ModelFile
from trainer.segmentation.page_or_line import is_page


@pytest.fixture(scope="module")
def model():
    return trainer.load("pretrained", "cpu")


@pytest.fixture(scope="module")
def lines():
    return list(
        synthgen.SyntheticLines(
            length=60, seed=99, recipe=synthgen.Recipe().updated({"labels": {"boxes": True}})
        )
    )


def test_the_shipped_weights_read_at_once(run):
    text = "Le café était fermé, and Müller went home at 9:30."
    for seed in range(5):
        synthgen.render_text(text, seed=seed).save(f"{seed}.png")
    read = [row.split("\t")[1] for row in run("predict", "pretrained", ".").stdout.splitlines()]
    assert jiwer.cer([text] * 5, read) < 0.045
    assert sum(file.stat().st_size for file in find_model("pretrained").parent.rglob("*")) < 30e6


def test_the_shipped_weights_read_real_handwriting_with_the_confidence_that_they_deserve(shared):
    lines = list(each_line(open_real(trainer.RealData("iam", shared / "data/iam")).split("val")))[:300]
    model, pictures, truths = (
        trainer.load("general"),
        [line.grey() for line in lines],
        [line.text for line in lines],
    )
    read, greedy = model.transcribe(pictures), model.read(pictures, "greedy")
    texts = [each.text for each in read]
    assert jiwer.cer(truths, texts) < 0.05 and jiwer.wer(truths, texts) < 0.7 * jiwer.wer(truths, greedy)
    words = [
        (word.confidence, word.text in truth.split())
        for each, truth in zip(read, truths, strict=True)
        for word in each.words
    ]
    # Only about 120 words are near 0.5, and the model was calibrated on harder lines.
    for given, margin in ((0.5, 0.15), (0.9, 0.1)):
        share = np.mean([right for own, right in words if abs(own - given) < 0.05])
        assert share == pytest.approx(given, abs=margin)


def test_general_is_not_scored_on_pages_that_it_has_learned(shared, tmp_path):
    for file in sorted((shared / "data/copiste").glob("imp_*"))[:6]:
        shutil.copy(file, tmp_path)
    assert [trainer.evaluate(name, tmp_path).split for name in ("pretrained", "general")] == ["all", "val"]


def test_finetuning_starts_from_the_shipped_weights_and_says_so(run, pairs):
    assert "general weights that come with trainer" in run("finetune", "--real", pairs, "--steps", 1).stderr


def test_words_are_found_where_they_were_drawn(model, lines):
    overlaps = []
    for line, read in zip(lines, model.transcribe(line["image"] for line in lines), strict=True):
        if len(read.words) == len(line["word_boxes"]):
            for word, (left, _, right, _) in zip(read.words, line["word_boxes"], strict=True):
                edges = sorted([left, right, word.box[0], word.box[2]])
                overlaps.append((edges[2] - edges[1]) / (edges[3] - edges[0]))
    assert len(overlaps) > 300 and np.quantile(overlaps, 0.1) > 0.8


def test_wrong_words_have_less_confidence(model, lines):
    right, wrong = [], []
    for line, read in zip(lines, model.transcribe(line["image"] for line in lines), strict=True):
        for word in read.words:
            (right if word.text in line["text"].split() else wrong).append(word.confidence)
    assert np.mean(np.greater.outer(right, wrong)) > 0.8


def test_json_lines_hold_words_and_errors(run, pairs):
    result = run(
        "predict", "pretrained", pairs / "page1-2.png", "gone.png", "--format", "jsonl", "--out", "a.jsonl"
    )
    read, failed = map(json.loads, (pairs.parent / "a.jsonl").read_text().splitlines())
    assert " ".join(word["text"] for word in read["words"]) == read["text"] != ""
    assert 0 < read["confidence"] <= 1 and "gone.png" in failed["error"] and result.exit_code == 1


@pytest.mark.parametrize("count", [2, 3, 12])
def test_several_lines_are_never_read_as_one(count, lines, run):
    rows = [cv2.resize(line["image"], (900, 64)) for line in lines if line["width"] > 800][:count]
    cv2.imwrite("page.png", np.vstack(rows))
    names = [row.split("\t")[0] for row in run("predict", "pretrained", "page.png").stdout.splitlines()]
    assert names == [f"page.png#r1l{number + 1}" for number in range(count)]


def test_short_lines_are_not_taken_for_pages():
    recipe = synthgen.Recipe.load("notebook").updated({"colour": False, "text": {"mean_length": 9}})
    assert not any(is_page(line["image"]) for line in synthgen.SyntheticLines(length=300, recipe=recipe))


def test_real_pages_and_lines_are_told_apart(shared):
    pages = [*sorted(shared.glob("data/copiste/*.jpg"))[::10], *shared.glob("data/formats/[ap]*/*.jpg")]
    assert all(is_page(read_grey(page, "")) for page in pages)
    assert not [line for line in shared.glob("data/copiste-lines/*.jpg") if is_page(read_grey(line, ""))]


def test_scores_agree_with_jiwer(pairs):
    result = trainer.evaluate("pretrained", pairs)
    truths = [path.read_text().strip() for path in sorted(pairs.glob("*.gt.txt"))]
    texts = [reading.text for reading in trainer.predict("pretrained", pairs)]
    assert result.score.cer == pytest.approx(100 * jiwer.cer(truths, texts))
    assert result.score.wer == pytest.approx(100 * jiwer.wer(truths, texts))
    assert result.confusions.total() == result.score.character_edits


def test_one_line_gives_no_interval():
    assert confidence_intervals([Score(1, 40, 4, 8, 2)]) == (None, None)


def test_the_interval_holds_the_true_rate_19_times_in_20():
    random, hits = np.random.default_rng(0), 0
    for _ in range(100):
        parts = [Score(1, 40, edits, 8, 1) for edits in random.binomial(40, random.beta(1, 9, 60))]
        (low, high), _ = confidence_intervals(parts)
        hits += low < 10 < high
    assert 88 <= hits < 100


class Outline(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_file_in_which_labels_stay_text(run, pairs):
    label = '<script>alert("x")</script> &amp;'
    (pairs / "page0-0.png").rename(pairs / "<video>.png")
    (pairs / "<video>.gt.txt").write_text(label)
    figures = json.loads(run("evaluate", "pretrained", "--real", pairs, "--json").stdout)
    report = Outline((pairs.parent / "evaluation.html").read_text(encoding="utf-8"))
    assert label in report.text and "<video>" in report.text and f"CER {figures['cer']:.2f}%" in report.text
    assert "mark" in report.tags and not {"script", "video"} & report.tags
    assert report.links and all(link.startswith("data:image/") for link in report.links)
    assert figures["cer_interval"][0] <= figures["cer"] <= figures["cer_interval"][1]


def test_preprocessing_for_other_runtimes_needs_no_torch():
    call = "trainer.Preprocessing(32)(numpy.zeros((9, 90), 'uint8'))"
    script = f"import sys, numpy, trainer; {call}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_onnxruntime_gives_the_same_text_for_any_width_and_batch(run, model, lines):
    assert run("export", "pretrained", "--out", "model.onnx").exit_code == 0
    session = onnxruntime.InferenceSession("model.onnx")
    facts = {name: json.loads(value) for name, value in session.get_modelmeta().custom_metadata_map.items()}
    pictures = [line["image"] for line in lines[:9]] + [
        lines[0]["image"][:, :20],
        np.tile(lines[1]["image"], 5),
    ]
    inks = list(map(trainer.Preprocessing(**facts["preprocessing"]), pictures))
    for size in (1, 4):
        texts = []
        for batch in (inks[first : first + size] for first in range(0, len(inks), size)):
            widths = np.array([ink.shape[1] for ink in batch])
            images = np.stack([np.pad(ink, ((0, 0), (0, widths.max() - ink.shape[1]))) for ink in batch])
            for scores, frames in zip(*session.run(None, {"images": images, "widths": widths}), strict=True):
                path = scores[:frames].argmax(-1)
                spelled = "".join(facts["alphabet"][each] for each in path[np.diff(path, prepend=-1) != 0])
                texts.append(" ".join(spelled.split()))
        assert texts == model.read(pictures, "greedy")


@pytest.mark.parametrize("name", ["light-transformer", "crnn", "easter-3x3", "cnn-dense", "g-cnn"])
def test_every_family_exports_to_onnx(name, thinned, tmp_path):
    recogniser = trainer.Recogniser.untrained(thinned(name), "abc")
    ModelFile(recogniser).write(tmp_path / "model")
    trainer.export(tmp_path / "model", tmp_path / "model.onnx")
    height = recogniser.preprocessing.height
    images, widths = stack_images(
        [np.random.default_rng(0).integers(0, 256, (height, width), np.uint8) for width in (70, 130)]
    )
    with torch.no_grad():
        _, expected, inside = recogniser.network.eval()(images, widths)
    feed = {"images": images.numpy(), "widths": widths.numpy()}
    found, _ = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feed)
    torch.testing.assert_close(torch.from_numpy(found)[inside], expected[inside], atol=1e-3, rtol=1e-3)
