"""The `trainer` command, as a user meets it."""

import json
import resource
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

import trainer

QUICK = ("--steps", 2, "--validations", 1, "--workers", 0, "--batch-lines", 2)


def assert_one_line(result, *words):
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert result.exit_code != 0
    assert errors == result.stderr.splitlines()[-1:]
    assert all(word in errors[0] for word in words), errors


def test_each_step_finds_what_the_one_before_wrote(run, shards, pairs, tmp_path):
    (tmp_path / "shards").symlink_to(shards)
    assert run("pretrain", "--model", "easter-3x3", *QUICK).exit_code == 0
    finetuned = run("finetune", "--real", pairs, *QUICK)
    assert "split by page" in finetuned.stderr
    assert "runs/finetune/best.safetensors: CER" in finetuned.stdout

    scores = json.loads(run("evaluate", "runs/finetune", "--real", pairs, "--json").stdout)
    assert scores["split"] == "val" and scores["lines"] < 30
    assert scores["cer"] > 0 and scores["wer"] > 0

    predicted = run("predict", "runs/finetune", "shards", "--limit", 3, "--sheet", "pictures/sheet.png")
    assert len(predicted.stdout.splitlines()) == 3
    assert Image.open("pictures/sheet.png").height > 3 * 64


def test_an_unreadable_file_does_not_end_the_batch(run, pretrained, pairs):
    (pairs / "page0-1.png").write_bytes(b"not a picture")
    result = run("predict", pretrained, "absent.png", pairs)
    assert result.exit_code == 1
    assert len(result.stdout.splitlines()) == 29
    assert "absent.png" in result.stderr and "page0-1.png" in result.stderr


def test_blank_paper_reads_as_no_text(run, pretrained):
    cv2.imwrite("blank.png", np.full((60, 400), 230, np.uint8))
    assert run("predict", pretrained, "blank.png").stdout == "blank.png\t\n"


def test_models_are_listed(run):
    assert [line.split()[0] for line in run("models").stdout.splitlines()] == list(trainer.ARCHITECTURES)


def test_help_does_not_wait_for_torch():
    script = "import sys, trainer.cli; assert not {'torch', 'cv2', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("pretrain", ["shards", "synthgen render"]),
        ("pretrain --steps 0", ["--steps", "above 0"]),
        ("pretrain --minutes nan", ["--minutes"]),
        ("pretrain --minutes 1 --steps 1", ["Choose one"]),
        ("pretrain --model lstm", ["easter-3x3"]),
        ("pretrain --data {shards} --device tpu", ["tpu", "cpu"]),
        ("pretrain --data {shards} --out {pairs}", ["other than a run", "--out"]),
        ("finetune --real iam", ["data/iam", "fki.tic.heia-fr.ch", "lines.tgz", "IAM_ROOT"]),
        ("finetune --real nowhere", ["nowhere", ".gt.txt"]),
        ("finetune --real {pairs} --synthetic {shards} --synthetic-share 1", ["--synthetic-share"]),
        ("finetune --real hf:some/thing", ["hf:some/thing", "network is ruled out"]),
        ("pretrain --data {shards} --recipe notebook", ["--data", "--recipe"]),
        ("predict {model} {pairs} --format xml", ["--out"]),
        ("predict {model} {pairs} --out {pairs}/page0-0.gt.txt", ["exists already"]),
        ("predict {model} {pairs} --lm {pairs}/page0-0.png", ["not a language model"]),
        ("export {model} --out model.pt", [".onnx"]),
        ("check {pairs} --out {pairs}/page0-0.png", ["did not draw it"]),
        ("evaluate {model} --real {pairs} --report {pairs}/page0-0.gt.txt", ["not a report"]),
        ("lm starter --order 40", ["--order"]),
        ("check {model}", ["no labelled lines"]),
        ("finetune --real {pairs} --from {model} --model easter-5x3", ["easter-3x3", "--model"]),
        ("finetune --real {pairs} --from {model} --out {model} --overwrite", ["start from", "--out"]),
        ("evaluate nothing --real {pairs}", ["no model at nothing"]),
        ("evaluate {model} --real {pairs} --split test", ["no test split"]),
        ("evaluate {model} --real {pairs} --decoder joint", ["joint", "greedy"]),
        ("predict {model} {model}/tensorboard", ["no images"]),
    ],
)
def test_bad_input_gets_one_line(command, words, run, shards, pairs, pretrained, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    arguments = [word.format(shards=shards, pairs=pairs, model=pretrained) for word in command.split()]
    assert_one_line(run(*arguments), *words)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_damaged_shard_is_named(run, shards):
    shard = min(shutil.copytree(shards, shards.with_name("damaged")).glob("train*.parquet"))
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    assert_one_line(
        run("pretrain", "--data", shard.parent, "--model", "easter-3x3", "--steps", 2), shard.name
    )


def test_a_full_disk_leaves_no_half_written_file(run, shards, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        result = run("pretrain", "--data", shards, "--model", "easter-3x3", *QUICK)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_one_line(result, "disk is full")
    assert {path.name for path in (tmp_path / "runs/pretrain").iterdir()} <= {
        ".lock",
        "metrics.jsonl",
        "tensorboard",
    }
    assert run("pretrain", "--data", shards, "--model", "easter-3x3", *QUICK).exit_code == 0
