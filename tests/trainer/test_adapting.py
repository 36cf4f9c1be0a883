"""Learning from lines that have no labels."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import jiwer
import numpy as np
import pytest
import torch

import trainer
from synthgen import UserError
from trainer.data.lines import Line, each_line
from trainer.data.splicing import cut_words, spliced_lines
from trainer.decoding.babble import babble
from trainer.decoding.included import included_language
from trainer.inference.loading import find_model
from trainer.training import adaptation, few_labels
from trainer.training.self_training import Rounds

PROSE = (Path(__file__).parents[2] / "corpora/starter/letters.txt").read_text("utf-8").split()
TEXTS = [" ".join(PROSE[start : start + 3]) for start in range(0, 72, 3)]
BRIEF = trainer.Training(steps=2, batch_lines=2, workers=0)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(adaptation, "_TRUSTED_SHARES", (0.5, 0.8))
    monkeypatch.setattr("trainer.training.lookalikes._TEXT_CHARACTERS", 5000)
    monkeypatch.setattr("synthgen.fitting.search.TRIAL_LINES", 10)
    monkeypatch.setattr("trainer.training.run_folder.draw_curves", lambda *_: None)


@pytest.fixture
def lines(tmp_path, draw):
    (folder := tmp_path / "lines").mkdir()
    for number, text in enumerate(TEXTS):
        cv2.imwrite(str(folder / f"{number}.png"), draw(text))
    return folder


def weights(model):
    return torch.cat([each.flatten() for each in trainer.load(model).network.parameters()])


def test_neither_labels_beside_the_pictures_nor_an_interruption_change_the_result(
    lines, make_xml, tmp_path, monkeypatch
):
    xml = make_xml("page", lines / "page.xml")
    first = trainer.adapt("pretrained", lines, tmp_path / "first", settings=BRIEF)
    assert (first.rounds, first.lines) == (2, len(TEXTS) + 2)
    assert not torch.equal(weights(first.model), weights("pretrained"))

    xml.write_text(xml.read_text("utf-8").replace("first line", "zebra"), "utf-8")
    for number in range(len(TEXTS)):
        (lines / f"{number}.gt.txt").write_text("zebra")
    (lines / "labels.csv").write_text("image,text\n0.png,zebra\n")
    begun, run = [], Rounds.run

    def interrupted(self, number, *arguments):
        begun.append(number)
        if len(begun) == 2:
            raise KeyboardInterrupt
        return run(self, number, *arguments)

    monkeypatch.setattr(Rounds, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        trainer.adapt("pretrained", lines, tmp_path / "second", settings=BRIEF)
    with pytest.raises(UserError, match="differs in steps"):
        trainer.adapt("pretrained", lines, tmp_path / "second", settings=replace(BRIEF, steps=9))
    second = trainer.adapt("pretrained", lines, tmp_path / "second", settings=BRIEF)
    assert begun == [1, 2, 2] and torch.equal(weights(first.model), weights(second.model))
    with pytest.raises(UserError, match="finished run"):
        trainer.adapt("pretrained", lines, tmp_path / "second", settings=BRIEF)


@pytest.mark.parametrize("script", ["hindi", "russian"])
def test_on_a_script_that_it_cannot_read_it_keeps_the_old_model(script, shared, run):
    Path("words").mkdir()
    for file in sorted((shared / "data/hands" / script).glob("*[gG]"))[:150]:
        shutil.copy(file, "words")
    result = run("adapt", "pretrained", "words", "--steps", 2)
    assert "Kept the old model" in result.output and "trainer review runs/adapt words" in result.output
    assert Path("runs/adapt/best.safetensors").read_bytes() == find_model("pretrained").read_bytes()


def test_a_round_that_ruins_the_model_is_not_kept(lines, tmp_path):
    result = trainer.adapt(
        "pretrained", lines, tmp_path / "run", settings=replace(BRIEF, steps=6, learning_rate=0.3)
    )
    assert result.rounds == 0 and "round 1" in result.drift
    assert torch.equal(weights(result.model), weights("pretrained"))


def test_a_mistyped_path_leaves_the_folder_free(tmp_path):
    with pytest.raises(UserError, match="nowhere"):
        trainer.adapt("pretrained", tmp_path / "nowhere", tmp_path / "run", settings=BRIEF)
    assert not any((tmp_path / "run").iterdir())


def test_fine_tuning_learns_from_unlabelled_lines_but_not_from_held_out_ones(
    lines, pairs, tmp_path, monkeypatch
):
    trained, run = [], Rounds.run

    def watched(self, number, start, own, val, *rest, **stage):
        trained.append(([line.name for line in each_line(own)], [line.name for line in each_line(val)]))
        return run(self, number, start, own, val, *rest, **stage)

    monkeypatch.setattr(Rounds, "run", watched)
    monkeypatch.setattr(few_labels, "_ROUNDS", ((0.5, 0), (0.5, 1)))
    outcome = trainer.finetune(
        pairs, start="pretrained", unlabelled=[lines, pairs], out=tmp_path / "run", settings=BRIEF
    )
    (first, _), (second, held_out) = trained
    read = {Path(name).stem for name in second if name.endswith(".png")}
    assert not any(name.endswith(".png") for name in first) and any(
        name.startswith("spliced") for name in first
    )
    assert "0" in read and held_out and not read & set(held_out)
    assert outcome.steps == 2 and outcome.score.lines == len(held_out)


def test_spliced_lines_show_what_their_labels_say(draw):
    model = trainer.load("pretrained", lang="none")
    sources = [Line("", cv2.imencode(".png", draw(text))[1].tobytes(), text, 0) for text in TEXTS]
    words = few_labels._words(model, sources)
    assert " ".join(word.text for word in words) == " ".join(TEXTS) and len(words) > 2.5 * len(TEXTS)
    spliced = spliced_lines(words, 12, seed=0)
    assert jiwer.cer([line.text for line in spliced], model.read(line.grey() for line in spliced)) < 0.1


def test_words_that_touch_are_not_cut_apart():
    ink = np.zeros((48, 90), np.uint8)
    ink[15:35, 5:55] = ink[15:35, 70:85] = 255
    words = cut_words("a b c", ink, [10, 30, 45, 62, 78])
    assert [word.text for word in words] == ["a b", "c"]
    assert sum(int(word.ink.sum()) for word in words) == ink.sum()


def test_invented_text_is_mostly_words_of_its_language():
    words = babble(included_language("en"), "abcdefghijklmnopqrstuvwxyz ", 3000, seed=0).split()
    assert Counter(words).most_common(1)[0][0] == "the"
    assert sum(word in PROSE for word in words) > len(words) / 2
