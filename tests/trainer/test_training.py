"""Whole runs, and the files they leave."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import synthgen
import trainer
from synthgen import UserError
from trainer import Training
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real
from trainer.data.sources.synthetic import open_synthetic
from trainer.decoding.ngrams import ANY_DIGIT
from trainer.evaluation.metrics import Score
from trainer.inference.model_file import ModelFile
from trainer.training.optimiser import Optimiser

FIXTURES = Path(__file__).parent / "fixtures"
SHORT = Training(steps=12, validations=2, workers=0, device="cpu")


@pytest.fixture
def before_step(monkeypatch):
    """Lets a test act on the loss of each step, counted from 1."""
    step = Optimiser.step

    def install(action):
        def wrapped(optimiser, loss, rate):
            number = int(optimiser.state["taken"] + optimiser.state["skipped"]) + 1
            step(optimiser, action(number, loss), rate)

        monkeypatch.setattr(Optimiser, "step", wrapped)

    return install


def interrupt_at(step):
    def action(number, loss):
        if number == step:
            signal.raise_signal(signal.SIGINT)
        return loss

    return action


def weights(path):
    return safetensors.torch.load_file(path)


def records(run, key):
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [row for row in rows if key in row]


def test_pretraining_makes_one_pass_by_default(shards, tiny_easter, tmp_path):
    outcome = trainer.pretrain(shards, model=tiny_easter, out=tmp_path, settings=Training(workers=0))
    assert outcome.lines == len(open_real(shards).split("train"))
    losses = [row["loss"] for row in records(tmp_path, "loss")]
    assert losses[-1] < losses[0]
    assert records(tmp_path, "loss")[-1]["learning_rate"] == 0


def test_a_run_fitted_to_minutes_ends_with_a_model(shards, tiny_easter, tmp_path):
    outcome = trainer.pretrain(shards, model=tiny_easter, out=tmp_path, settings=Training(minutes=1e-9))
    assert outcome.steps == 1
    assert outcome.model.is_file()


@pytest.mark.parametrize("stop", ["Ctrl-C", "crash"])
def test_a_stopped_run_continues_as_if_never_stopped(stop, pairs, tiny_transformer, tmp_path, before_step):
    def finetune(out):
        settings = replace(SHORT, overwrite=stop == "crash")
        return trainer.finetune(pairs, start="scratch", model=tiny_transformer, out=out, settings=settings)

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    finetune(whole)
    before_step(interrupt_at(9) if stop == "Ctrl-C" else lambda number, loss: loss * (1 / (number != 9)))
    with pytest.raises((KeyboardInterrupt, ZeroDivisionError)):
        finetune(broken)
    repeated = []
    before_step(lambda number, loss: repeated.append(number) or loss)
    finetune(broken)
    assert repeated[0] == (10 if stop == "Ctrl-C" else 7)
    for name in ("best.safetensors", "last.safetensors"):
        torch.testing.assert_close(weights(broken / name), weights(whole / name), atol=0, rtol=0)
    assert [row["cer"] for row in records(broken, "cer")] == [row["cer"] for row in records(whole, "cer")]


@pytest.fixture
def cores():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_a_run_continues_on_another_number_of_cores(pairs, tiny_transformer, tmp_path, before_step, cores):
    def finetune(out, count):
        cores(count)
        trainer.finetune(pairs, start="scratch", model=tiny_transformer, out=tmp_path / out, settings=SHORT)
        return weights(tmp_path / out / "last.safetensors")

    whole = finetune("whole", 1)
    before_step(interrupt_at(5))
    with pytest.raises(KeyboardInterrupt):
        finetune("broken", 4)
    torch.testing.assert_close(finetune("broken", 2), whole, atol=0, rtol=0)


def test_lines_read_the_same_on_several_cores(draw, cores):
    model, words = trainer.load("pretrained", "cpu"), ["the", "old", "man", "went", "home", "and", "slept"]
    texts = [" ".join(words[start:stop]) for start in range(7) for stop in range(start + 1, 8)] * 3
    alone = model.read(map(draw, texts))
    cores(3)
    assert model.read(map(draw, texts)) == alone
    assert [len(text.split()) for text in alone] == [len(text.split()) for text in texts]


def test_files_read_the_same_on_several_cores(pairs, cores):
    Path(pairs, "broken.png").write_text("no picture")
    inputs = [pairs, shutil.make_archive(pairs.parent / "zipped", "zip", pairs)]
    readings = []
    for count in (1, 3):
        cores(count)
        readings.append(
            [(each.name, each.text, each.error) for each in trainer.predict("pretrained", inputs)]
        )
    assert readings[0] == readings[1] and sum(bool(error) for *_, error in readings[0]) == 2


def test_a_run_from_the_included_weights_continues_when_those_change(
    pairs, tmp_path, before_step, monkeypatch
):
    options = {"start": "pretrained", "out": tmp_path / "run", "settings": replace(SHORT, steps=2)}
    before_step(interrupt_at(1))
    with pytest.raises(KeyboardInterrupt):
        trainer.finetune(pairs, **options)
    trainer.export("pretrained", upgraded := tmp_path / "upgraded.safetensors")
    monkeypatch.setattr("trainer.training.initial_weights.find_model", lambda _: upgraded)
    assert trainer.finetune(pairs, **options).steps == 2


def test_a_run_is_not_continued_with_other_settings_or_data(pairs, pretrained, tmp_path, before_step):
    def finetune(settings):
        trainer.finetune(pairs, start=pretrained, out=tmp_path / "run", settings=settings)

    before_step(interrupt_at(2))
    with pytest.raises(KeyboardInterrupt):
        finetune(SHORT)
    with pytest.raises(UserError, match="is unfinished"):
        trainer.finetune(pairs, start=tmp_path / "run", out=tmp_path / "next", settings=SHORT)
    with pytest.raises(UserError, match=r"differs in length \(it has 12 steps\), seed \(it has 0\)"):
        finetune(replace(SHORT, steps=13, seed=1))
    (pairs / "page0-0.gt.txt").write_text("corrected")
    with pytest.raises(UserError, match=r"differs in data.* --from .*last"):
        finetune(SHORT)


def test_evaluate_says_that_a_run_is_unfinished(pairs, pretrained, tmp_path, before_step, caplog):
    trainer.evaluate(pretrained, pairs)
    assert "unfinished" not in caplog.text
    before_step(interrupt_at(2))
    with pytest.raises(KeyboardInterrupt):
        trainer.finetune(pairs, start=pretrained, out=tmp_path / "run", settings=SHORT)
    trainer.evaluate(tmp_path / "run", pairs)
    assert "is unfinished" in caplog.text


def test_a_finished_run_is_replaced_only_on_request(shards, pretrained, tiny_easter, tmp_path):
    out = shutil.copytree(pretrained, tmp_path / "run")
    with pytest.raises(UserError, match="finished run"):
        trainer.pretrain(shards, model=tiny_easter, out=out, settings=SHORT)
    assert all((out / file.name).read_bytes() == file.read_bytes() for file in pretrained.glob("*.*"))
    trainer.pretrain(shards, model=tiny_easter, out=out, settings=replace(SHORT, overwrite=True))
    assert [row["step"] for row in records(out, "cer")] == [6, 12]


def test_bad_steps_are_counted(pairs, pretrained, tmp_path, before_step):
    before_step(lambda number, loss: loss * torch.nan if number in (3, 12) else loss)
    assert trainer.finetune(pairs, start=pretrained, out=tmp_path / "run", settings=SHORT).skipped_steps == 2


def test_a_run_of_bad_steps_stops_with_the_last_good_state(pairs, pretrained, tmp_path, before_step):
    before_step(lambda number, loss: loss * torch.nan if number > 12 else loss)
    settings = replace(SHORT, steps=100, validations=10)
    with pytest.raises(UserError, match="not been finite"):
        trainer.finetune(pairs, start=pretrained, out=tmp_path / "run", settings=settings)
    last = ModelFile.read(tmp_path / "run/last.safetensors")
    assert last.run["progress"]["steps"] == 10
    assert all(tensor.isfinite().all() for tensor in last.recogniser.network.state_dict().values())


def test_validation_and_a_later_evaluation_agree(pairs, tiny_transformer, tmp_path):
    out = tmp_path / "run"
    outcome = trainer.finetune(pairs, start="scratch", model=tiny_transformer, out=out, settings=SHORT)
    assert trainer.evaluate(out, pairs, split="val", device="cpu").score == outcome.score
    latest = records(out, "cer")[-1]["cer"]
    assert trainer.evaluate(out, pairs, split="val", decoder="greedy", device="cpu").score.cer == latest


@pytest.mark.parametrize(("lines", "keeps_latest"), [(9, True), (10, False)])
def test_a_handful_of_lines_does_not_choose_the_model(
    lines, keeps_latest, pairs, pretrained, tmp_path, monkeypatch
):
    worsening = (Score(lines, 100, edits, 20, edits) for edits in (5, 6))
    monkeypatch.setattr("trainer.training.recognition.score_on", lambda *_: next(worsening))
    outcome = trainer.finetune(
        pairs, start=pretrained, out=tmp_path / "run", settings=replace(SHORT, steps=2)
    )
    kept, latest = (
        trainer.load(tmp_path / "run" / name) for name in (outcome.model.name, "last.safetensors")
    )
    assert torch.equal(kept.network.head.weight, latest.network.head.weight) == keeps_latest


def test_only_training_labels_grow_the_alphabet(pairs, pretrained, tmp_path, caplog):
    caplog.set_level("INFO")
    for split, character in {"train": "ſ", "val": "ж"}.items():
        line = open_real(pairs).split(split).read_group(0)[0]
        (pairs / f"{line.name}.gt.txt").write_text(character * 40, encoding="utf-8")
    outcome = trainer.finetune(pairs, start=pretrained, out=tmp_path / "run", settings=SHORT)
    characters = trainer.load(outcome.model).alphabet.characters
    assert characters.startswith(trainer.load(pretrained).alphabet.characters)
    assert "ſ" in characters and "ſ" in caplog.text
    assert "ж" not in characters
    assert outcome.score.character_edits >= 40


def test_a_few_lines_teach_their_new_characters_by_default(draw, tmp_path):
    (folder := tmp_path / "lines").mkdir()
    random = np.random.default_rng(0)
    for number in range(24):
        text = " ".join(random.choice(["a{b", "no}", "old", "<we"], 2))
        Image.fromarray(draw(text)).save(folder / f"{number}.png")
        (folder / f"{number}.gt.txt").write_text(text)
    assert not set("{}<") & set(trainer.load("pretrained").alphabet.characters)
    outcome = trainer.finetune(folder, start="pretrained", out=tmp_path / "run")
    assert trainer.load(outcome.model).read([draw("<we a{b no}")]) == ["<we a{b no}"]


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
@pytest.mark.parametrize("model", ["tiny_easter", "tiny_transformer"])
def test_a_model_trained_on_a_gpu_reads_alike_on_the_cpu(model, shards, tmp_path, request):
    outcome = trainer.pretrain(
        shards, model=request.getfixturevalue(model), out=tmp_path, settings=Training(steps=30)
    )
    assert outcome.skipped_steps == 0
    on_cpu = trainer.evaluate(tmp_path, shards, split="val", device="cpu").score
    assert on_cpu.cer == pytest.approx(outcome.score.cer, abs=1)


def test_a_model_file_describes_itself(pretrained):
    with safetensors.safe_open(pretrained / "best.safetensors", "pt") as file:
        description = json.loads(file.metadata()["trainer"])
    assert description["format_version"] == 1
    assert description["normal_form"] == "NFC"
    assert description["architecture"]["name"] == "easter-3x3"
    assert description["preprocessing"] == {
        "height": 32,
        "straighten": True,
        "keep_aspect": True,
        "even_pitch": True,
    }
    assert "e" in description["alphabet"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_newer_and_truncated_files_are_refused_without_running_them(pretrained, tmp_path):
    torch.save(Trap(tmp_path / "ran"), tmp_path / "pickled")
    safetensors.torch.save_file({"weight": torch.ones(1)}, tmp_path / "foreign")
    safetensors.torch.save_file({}, tmp_path / "newer", {"trainer": '{"format_version": 99}'})
    (tmp_path / "truncated").write_bytes((pretrained / "best.safetensors").read_bytes()[:-9])
    for name in ("pickled", "foreign", "newer", "truncated"):
        with pytest.raises(UserError, match="Upgrade" if name == "newer" else "damaged"):
            trainer.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("decoder", ["greedy", "joint", "lm", "attention"])
def test_a_format_1_model_still_reads_its_lines(decoder):
    folder = FIXTURES / "format-1"
    assert (
        trainer.evaluate(
            folder / "model.safetensors", folder / "lines", split="train", decoder=decoder
        ).score.cer
        == 0
    )


def test_a_format_1_checkpoint_still_continues(tmp_path):
    folder = FIXTURES / "format-1"
    shutil.copy(folder / "checkpoint.safetensors", tmp_path / "last.safetensors")
    architecture = trainer.load(tmp_path).architecture
    outcome = trainer.finetune(
        folder / "lines", start="scratch", model=architecture, out=tmp_path, settings=SHORT
    )
    assert outcome.steps == 12
    assert [row["step"] for row in records(tmp_path, "cer")] == [12]


def test_a_recipe_gives_the_lines_of_its_shards(shards):
    rendered, stored = (
        [[(line.image, line.text) for line in each_line(split)] for split in open_synthetic(data)]
        for data in (synthgen.SyntheticLines(length=320), shards)
    )
    assert rendered == stored


def test_rendering_in_workers_gives_the_same_weights_and_writes_no_shards(tiny_easter, tmp_path):
    for workers in (0, 1):
        out, settings = tmp_path / str(workers), replace(SHORT, workers=workers)
        trainer.pretrain(synthgen.SyntheticLines(length=320), model=tiny_easter, out=out, settings=settings)
    torch.testing.assert_close(*(weights(tmp_path / n / "last.safetensors") for n in "01"), atol=0, rtol=0)
    assert not list(tmp_path.rglob("*.parquet"))


def test_several_real_sets_and_synthetic_lines_are_mixed(pairs, shards, pretrained, tmp_path, caplog):
    caplog.set_level("INFO")
    other = shutil.copytree(pairs, tmp_path / "other")
    for label in other.glob("*.gt.txt"):
        label.write_text("þorn", encoding="utf-8")
    options = {"start": pretrained, "synthetic": shards, "synthetic_share": 0.5, "settings": SHORT}
    outcome = trainer.finetune([pairs, other], out=tmp_path / "run", **options)
    sizes = (2 * len(open_real(pairs).split(name)) for name in ("train", "val"))
    assert "{} training and {} validation lines".format(*sizes) in caplog.text
    assert "þ" in trainer.load(outcome.model).alphabet.characters


def test_a_line_that_another_set_holds_out_is_not_trained_on(pairs, pretrained, tmp_path, caplog):
    line = open_real(pairs).split("train").read_group(0)[0]
    for split, name in {"val": line.name, "train": "elsewhere"}.items():
        (tmp_path / "other" / split).mkdir(parents=True)
        shutil.copy(line.image, tmp_path / "other" / split / f"{name}.png")
        (tmp_path / "other" / split / f"{name}.gt.txt").write_text(line.text if split == "val" else name)
    trainer.finetune([pairs, tmp_path / "other"], start=pretrained, out=tmp_path / "run", settings=SHORT)
    assert f"has too ({line.name})" in caplog.text


def test_no_validation_label_reaches_the_language_model(pairs, pretrained, tmp_path):
    line = open_real(pairs).split("val").read_group(0)[0]
    (pairs / f"{line.name}.gt.txt").write_text("жжж", encoding="utf-8")
    outcome = trainer.finetune(pairs, start=pretrained, out=tmp_path / "run", settings=SHORT)
    general, own = trainer.load(outcome.model).languages
    assert general.characters == trainer.load(pretrained).languages[0].characters
    assert set(own.characters) == set("page line" + ANY_DIGIT)


def test_tensorboard_reads_the_metrics_and_the_curves_are_drawn(pretrained):
    events = EventAccumulator(str(pretrained / "tensorboard")).Reload().Scalars("val/cer")
    expected = [(row["step"], pytest.approx(row["cer"])) for row in records(pretrained, "cer")]
    assert [(event.step, event.value) for event in events] == expected
    assert Image.open(pretrained / "curves.png").width > 600


SCRIPT = """
import dataclasses, os, signal, sys, torch, trainer
from trainer.training.optimiser import Optimiser
pairs, start, out, die_at = sys.argv[1:]
step = Optimiser.step

def watched(optimiser, loss, rate):
    step(optimiser, loss, rate)
    sums = sum(each.double().sum().item() for each in optimiser._hidden)
    with open(f"{out}.{os.environ.get('RANK')}", "a") as log:
        print(loss.item(), sums, file=log)
    if int(optimiser.state["taken"]) == int(die_at):
        os.kill(os.getpid(), signal.SIGKILL)

Optimiser.step = watched
settings = trainer.Training(steps=12, validations=2, workers=0, device="cpu")
trainer.finetune(pairs, start=start, out=out, settings=settings)
"""


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_after_kill_9_the_weights_equal_an_unbroken_runs(processes, pairs, pretrained, tmp_path):
    (script := tmp_path / "train.py").write_text(SCRIPT)

    def train(out, die_at):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
        torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", "2", *address] * (processes > 1)
        command = [sys.executable, *torchrun, script, pairs, pretrained, tmp_path / out, str(die_at)]
        return subprocess.run(command, capture_output=True, timeout=300, check=False).returncode

    assert (train("whole", 0), bool(train("broken", 9)), train("broken", 0)) == (0, True, 0)
    whole, broken = (weights(tmp_path / out / "last.safetensors") for out in ("whole", "broken"))
    torch.testing.assert_close(broken, whole, atol=0, rtol=0)
    if processes > 1:
        first, second = (
            [row.split() for row in (tmp_path / f"whole.{rank}").read_text().splitlines()] for rank in (0, 1)
        )
        assert len(first) == len(second) == 12
        assert all(
            one[0] != other[0] and one[1] == other[1] for one, other in zip(first, second, strict=True)
        )


def test_a_run_fitted_to_minutes_uses_the_time_that_was_left(
    pairs, pretrained, tmp_path, before_step, monkeypatch
):
    clock, steps = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def ten_seconds(number, loss):
        clock[0] += 10
        steps.append(number)
        return interrupt_at(4)(number, loss)

    before_step(ten_seconds)
    options = {
        "start": pretrained,
        "out": tmp_path / "run",
        "settings": replace(SHORT, steps=None, minutes=1),
    }
    with pytest.raises(KeyboardInterrupt):
        trainer.finetune(pairs, **options)
    clock[0] += 3600
    assert trainer.finetune(pairs, **options).seconds == 60
    assert steps == [1, 2, 3, 4, 5, 6]
