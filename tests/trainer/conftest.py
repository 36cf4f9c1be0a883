from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import synthgen
import trainer
from trainer.cli import main

TINY_SIZES = {
    "light-transformer": {
        "stem": [4, 8, 8, 8, 8],
        "size": 16,
        "heads": 2,
        "hidden": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
    },
    "easter": {"stem": 8, "blocks": [[8, 4]], "context": [8, 3], "hidden": 16},
}


def shrink(name):
    full = trainer.ARCHITECTURES[name]
    return replace(full, sizes={**full.sizes, **TINY_SIZES[full.family]}, height=32, batch_lines=4)


@pytest.fixture(scope="session")
def tiny_easter():
    return shrink("easter-3x3")


@pytest.fixture(scope="session")
def tiny_transformer():
    return shrink("light-transformer")


@pytest.fixture(scope="session")
def draw():
    """Prints text on a grey picture as wide as it needs."""

    def draw(text):
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 1.2, 2)
        picture = np.full((48, width + 16), 240, np.uint8)
        cv2.putText(picture, text, (8, 36), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 20, 2, cv2.LINE_AA)
        return picture

    return draw


@pytest.fixture
def pairs(tmp_path, draw):
    """Ten pages of three lines."""
    folder = tmp_path / "pairs"
    folder.mkdir()
    for page in range(10):
        for line in range(3):
            cv2.imwrite(str(folder / f"page{page}-{line}.png"), draw(f"page {page} line {line}"))
            (folder / f"page{page}-{line}.gt.txt").write_text(f"page {page} line {line}\n")
    return folder


@pytest.fixture(scope="session")
def shards(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("trainer") / "shards"
    synthgen.render(folder, lines=320, workers=1)
    return folder


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory, shards, tiny_easter):
    out = tmp_path_factory.mktemp("trainer") / "pretrain"
    trainer.pretrain(shards, model=tiny_easter, out=out, settings=trainer.Training(steps=4, workers=0))
    return out


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the `trainer` command in an empty folder; any traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("IAM_ROOT", raising=False)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
