"""The loop on the pretend GPU. test_devices.py runs these in a process of their own."""

import json
from collections import Counter
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from gpu import operations, pretend_gpu, waits

import synthgen
import trainer
from trainer.models.network import Network
from trainer.training.optimiser import Optimiser
from trainer.training.recognition import Recognition
from trainer.training.run_folder import RunFolder
from trainer.training.task import Validation

SHORT = trainer.Training(
    steps=2, batch_lines=1, validations=1, workers=0, precision="bf16", augment="standard"
)
ONE_SHORT_LINE = {"letter": 0, "manuscript": 0, "double": 0, "lines": 1, "line_length": 10}
READERS = {name: each.family for name, each in trainer.ARCHITECTURES.items() if not each.finds_lines}
# The other sizes of a family are left to the slow tests.
QUICK = {family: name for name, family in reversed(READERS.items())}.values()


@pytest.fixture(autouse=True)
def on_the_pretend_gpu():
    with pretend_gpu():
        yield


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    recipe, out = (
        synthgen.Recipe().updated({"page": ONE_SHORT_LINE}),
        tmp_path_factory.mktemp("pages") / "set",
    )
    synthgen.render(out, pages=3, validation=1, recipe=recipe, workers=1)
    return out


@pytest.fixture
def steps(monkeypatch):
    """For each step: the waits since the step before, and the optimiser's operations."""
    step, seen = Optimiser.step, []

    def watched(optimiser, loss, rate):
        assert loss.is_cuda
        operations.clear()
        step(optimiser, loss, rate)
        seen.append((Counter(waits), operations.total()))
        waits.clear()

    monkeypatch.setattr(Optimiser, "step", watched)
    return seen


@pytest.fixture
def batches(monkeypatch):
    loss, seen = Recognition.loss, []
    monkeypatch.setattr(Recognition, "loss", lambda *arguments: seen.append(arguments[2]) or loss(*arguments))
    return seen


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in READERS]
)
def test_every_model_trains_and_reads(name, pairs, pages, draw, steps, thinned, tmp_path):
    architecture = trainer.ARCHITECTURES[name] if name == "light-transformer" else thinned(name)
    out = tmp_path / "run"
    data = pages if architecture.reads_pages else pairs
    outcome = trainer.finetune(data, start="scratch", model=architecture, out=out, settings=SHORT)
    assert outcome.skipped_steps == 0
    second_waits, optimiser_operations = steps[1]
    assert optimiser_operations <= 80
    if not architecture.reads_pages:
        assert second_waits and all(wait.startswith("_ctc_loss") for wait in second_waits)
        there, here = trainer.load(out), trainer.load(out, "cpu")
        assert there.network.head.weight.is_cuda
        for decoder in there.decoders:
            assert there.read([draw("ab")], decoder) == here.read([draw("ab")], decoder)


def test_the_detector_trains_and_finds_lines(pages, draw, steps, tmp_path):
    trainer.finetune(pages, start="detector", out=tmp_path, settings=SHORT)
    assert not steps[1][0] and steps[1][1] <= 80
    there, here = (
        trainer.load_detector(tmp_path, device).find(draw("a line of text")) for device in ("auto", "cpu")
    )
    assert [region.polygon.tolist() for region in there] == [region.polygon.tolist() for region in here] != []


def test_a_run_meets_few_shapes_and_waits_only_to_report(shards, tiny_easter, batches, steps, tmp_path):
    settings = replace(SHORT, steps=60, batch_lines=4, precision="fp32")
    trainer.pretrain(shards, model=tiny_easter, out=tmp_path, settings=settings)
    assert 3 < len({(batch.images.shape, batch.labels.shape) for batch in batches}) <= 16
    others = [
        number for number, (seen, _) in enumerate(steps) if any("_ctc_loss" not in each for each in seen)
    ]
    assert others == [0, 20, 40]


def test_the_default_batch_follows_the_memory(tiny_easter, batches, tmp_path):
    class Enough(Exception):
        pass

    def stop(*_):
        raise Enough

    areas = []
    for gibibytes in (5, 20):
        with pretend_gpu(gibibytes << 30), pytest.MonkeyPatch.context() as patch, pytest.raises(Enough):
            patch.setattr(Network, "forward", stop)
            options = {"model": tiny_easter, "out": tmp_path / str(gibibytes)}
            trainer.pretrain(
                synthgen.SyntheticLines(length=600), settings=replace(SHORT, batch_lines=None), **options
            )
        areas.append(batches[-1].images.numel())
    assert areas[1] > 3 * areas[0]


def test_out_of_memory_the_batch_is_cut_up_and_the_run_goes_on(
    pairs, tiny_easter, monkeypatch, tmp_path, caplog
):
    forward, room = Network.forward, [3]

    def in_little_memory(network, images, widths):
        if network.training and len(images) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(network, images, widths)

    monkeypatch.setattr(Network, "forward", in_little_memory)
    options = {"start": "scratch", "model": tiny_easter, "settings": replace(SHORT, batch_lines=4)}
    outcome = trainer.finetune(pairs, out=tmp_path / "run", **options)
    assert (outcome.steps, outcome.skipped_steps) == (2, 0) and "ran out of memory" in caplog.text
    room[0] = 0
    with pytest.raises(synthgen.UserError, match="too little free memory"):
        trainer.finetune(pairs, out=tmp_path / "none", **options)


def test_fp16_learns_as_fp32_does(pairs, tiny_easter, tmp_path):
    losses = []
    for precision in ("fp16", "fp32"):
        settings, out = replace(SHORT, steps=15, precision=precision), tmp_path / precision
        trainer.finetune(pairs, start="scratch", model=tiny_easter, out=out, settings=settings)
        losses.append(json.loads((out / "metrics.jsonl").read_text().splitlines()[0])["loss"])
    assert losses[0] != losses[1] and losses[0] == pytest.approx(losses[1], rel=0.05)


def test_a_run_from_the_gpu_continues_on_the_cpu(pairs, tiny_transformer, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    options = {"start": "scratch", "model": tiny_transformer, "out": tmp_path / "run"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recognition, "validate", Mock(side_effect=[Validation(1, {}, ""), KeyboardInterrupt]))
        patch.setattr(RunFolder, "draw_curves", Mock())
        trainer.finetune(pairs, settings=replace(SHORT, validations=2), **options)
    assert trainer.finetune(pairs, settings=replace(SHORT, validations=2, device="cpu"), **options).steps == 2
    assert "from step 1" in caplog.text
