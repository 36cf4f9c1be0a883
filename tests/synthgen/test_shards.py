"""A finished set: opening it elsewhere, checking it, and exporting it."""

import getpass
import io
import json
import os
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import duckdb
import lmdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image

import synthgen
from synthgen import Recipe, Shards, UserError
from synthgen.shards import inspection

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, numbered_corpus):
    folder = tmp_path_factory.mktemp("finished")
    recipe = Recipe().updated({"labels": {"boxes": True, "mask": True}})
    synthgen.render(
        folder, lines=250, validation=30, test=20, shard_lines=120, corpus=numbered_corpus, recipe=recipe
    )
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "copy"))


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    import datasets

    return lambda folder: datasets.load_dataset(str(folder), cache_dir=tmp_path / "hub")


def test_hugging_face_gets_pictures_and_splits(finished, load_dataset):
    splits = load_dataset(finished)
    assert splits.num_rows == {"train": 250, "validation": 30, "test": 20}
    row = splits["train"][130]
    assert row["image"].size == row["mask"].size == (row["width"], 64)
    assert row["text"] == list(Shards(finished))[130].text and len(row["character_boxes"]) == len(row["text"])


def test_hugging_face_refuses_an_unfinished_set(load_dataset, tmp_path):
    synthgen.render(tmp_path / "half", lines=20, shard_lines=10, world_size=2, corpus="starter")
    with pytest.raises(FileNotFoundError, match="unfinished"):
        load_dataset(tmp_path / "half")


def test_pyarrow_pandas_and_duckdb_read_the_same(finished):
    files, rows = sorted(finished.glob("train-*.parquet")), list(Shards(finished))
    assert pq.read_table(files, page_checksum_verification=True)["text"].to_pylist() == [
        row.text for row in rows
    ]
    assert [image["bytes"] for image in pd.read_parquet(files)["image"]] == [row.image for row in rows]
    found = duckdb.execute(
        "select image.bytes, text, width from read_parquet(?)", [f"{finished}/train-*"]
    ).fetchall()
    assert found == rows


def test_splits_share_no_font_family_and_no_article(finished):
    families = {font["file"]: font["family"] for font in Shards(finished).manifest.inputs["fonts"]}
    seen = set()
    for split in ("train", "validation", "test"):
        table = pd.read_parquet(sorted(finished.glob(f"{split}-*.parquet")))
        own = {families.get(font, font) for font in table["font"]} | set(table["source"]) - {"pattern"}
        own |= set(re.findall(r"\ba\d+(?=w\d)", " ".join(table["text"])))
        assert not own & seen
        seen |= own


def test_with_too_few_families_the_splits_share_them_and_say_so(make_font, tmp_path, caplog):
    out = tmp_path / "set"
    synthgen.render(out, lines=5, test=5, fonts=make_font(tmp_path / "only.ttf"), workers=1)
    assert "share their fonts" in caplog.text and "share no article" in (out / "README.md").read_text()
    held_out = synthgen.HeldOut([out])
    assert all(map(held_out.covers, Shards(out, "test").origins(0)))
    assert not any(map(held_out.covers, Shards(out).origins(0)))


def test_the_card_tells_all_but_nothing_local(finished, numbered_corpus):
    card = (finished / "README.md").read_text()
    for fact in (
        "| validation | 30 |",
        "OFL-1.1",
        "Caveat",
        "numbered.txt",
        "samples.png",
        "slant = ",
        "no repeats",
    ):
        assert fact in card
    for path in (path for path in finished.rglob("*") if path.is_file()):
        for private in (finished, numbered_corpus.parent, Path.cwd(), os.environ["SYNTHGEN_CACHE"]):
            assert str(private).encode() not in path.read_bytes()
    assert f"/{getpass.getuser()}/" not in card


def test_the_command_in_the_card_rebuilds_the_set(finished, numbered_corpus, cli, tmp_path):
    shutil.copy(numbered_corpus, tmp_path)
    shutil.copy(finished / "recipe.toml", tmp_path)
    command = re.search("^    synthgen (.*)", (finished / "README.md").read_text(), re.MULTILINE)[1]
    cli(*shlex.split(command.replace("--fonts FONTS", "")))
    assert Shards("rebuilt").manifest == Shards(finished).manifest


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (flip_a_bit, "is corrupted"),
        (lambda path: os.truncate(path, 5000), "is truncated"),
        (Path.unlink, "is missing"),
        (lambda path: shutil.copy(path.with_name("test-000000.parquet"), path), "belongs to another set"),
    ],
)
def test_damage_is_found_and_only_that_is_repaired(finished, copy, cli, damage, fault):
    damage(copy / "train-000001.parquet")
    untouched = (copy / "train-000000.parquet").stat().st_mtime_ns
    with pytest.raises(UserError, match=r"train-000001.*--repair"):
        list(Shards(copy))
    found = cli("verify", copy)
    assert found.exit_code == 1 and found.stdout == f"train-000001.parquet {fault}\n"
    assert cli("verify", copy, "--repair").exit_code == cli("verify", copy).exit_code == 0
    assert (copy / "train-000001.parquet").read_bytes() == (finished / "train-000001.parquet").read_bytes()
    assert (copy / "train-000000.parquet").stat().st_mtime_ns == untouched


def test_an_extra_shard_is_set_aside_and_not_deleted(copy):
    (copy / "train-000009.parquet").write_bytes(b"someone's")
    assert list(synthgen.repair(copy).faults) == ["train-000009.parquet"] and not synthgen.verify(copy).faults
    assert [path.read_bytes() for path in copy.glob("*.foreign")] == [b"someone's"]


def test_repair_on_another_machine_needs_the_original_inputs(
    copy, numbered_corpus, text_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "empty"))
    (copy / "test-000000.parquet").unlink()
    with pytest.raises(UserError, match=r"numbered\.txt, which is not in this machine's cache"):
        synthgen.repair(copy)
    with pytest.raises(UserError, match="not the inputs"):
        synthgen.repair(copy, corpus=[text_file("something else")])
    synthgen.repair(copy, corpus=[numbered_corpus])
    assert not synthgen.verify(copy).faults


def test_inspect_counts_what_is_there(finished, cli, tmp_path):
    texts, found = [row.text for row in Shards(finished)], synthgen.inspect(finished)
    assert found.lengths.total() == 250 and found.characters["w"] == "".join(texts).count("w")
    assert f"most {max(map(len, texts))} characters" in cli("inspect", finished).stdout
    assert Image.open(tmp_path / "inspect.png").height > 500


def test_repeats_in_a_huge_set_are_estimated(text_file, tmp_path, monkeypatch):
    corpus = text_file("\n\n".join(f"line {number}" for number in range(1000)))
    synthgen.render(tmp_path / "s", lines=3000, corpus=corpus, recipe=Recipe().updated({"height": 24}))
    exact = synthgen.inspect(tmp_path / "s").repeats
    monkeypatch.setattr(inspection, "MOST_HASHES", 2000)
    assert synthgen.inspect(tmp_path / "s").repeats == pytest.approx(exact, rel=0.25)


def exported(finished, tmp_path, kind):
    assert synthgen.export(finished, kind, tmp_path / "out") == 300
    assert "OFL-1.1" in (tmp_path / "out/SOURCE.md").read_text()
    return tmp_path / "out", [(row.image, row.text) for row in Shards(finished)]


def test_export_to_webdataset(finished, tmp_path):
    out, expected = exported(finished, tmp_path, "webdataset")
    tars = sorted(map(str, out.glob("train-*.tar")))
    assert [
        (s["jpg"], s["txt"].decode()) for s in webdataset.WebDataset(tars, shardshuffle=False)
    ] == expected
    with tarfile.open(tars[1]) as tar:
        assert tar.getnames()[:2] == ["train-000000120.jpg", "train-000000120.txt"]
        assert {member.mtime for member in tar} == {0}
    assert Path(tars[1]).read_bytes().endswith(bytes(1024))


def test_webdataset_gets_the_boxes_and_masks(finished, tmp_path):
    out, _ = exported(finished, tmp_path, "webdataset")
    samples = webdataset.WebDataset([str(out / "test-000000.tar")], shardshuffle=False)
    for sample, row in zip(samples, pq.read_table(finished / "test-000000.parquet").to_pylist(), strict=True):
        assert sample["mask.png"] == row["mask"]["bytes"]
        assert json.loads(sample["json"]) == {
            k: row[k] for k in ("character_boxes", "word_boxes", "baseline")
        }


def test_webdataset_gets_the_regions_of_pages(tmp_path):
    synthgen.export(FIXTURES / "format-2", "webdataset", tmp_path / "out")
    samples = webdataset.WebDataset([str(tmp_path / "out/train-000000.tar")], shardshuffle=False)
    regions = pq.read_table(FIXTURES / "format-2/train-000000.parquet")["regions"].to_pylist()
    assert [json.loads(sample["json"])["regions"] for sample in samples] == regions


def test_a_copy_of_a_held_out_paragraph_is_not_trained_on(numbered_corpus, tmp_path):
    copy = shutil.copy(numbered_corpus, tmp_path / "copy.txt")
    recipe = Recipe().updated({"height": 24, "text": {"held_out": 0.2}})
    counts = {"lines": 200, "validation": 100, "test": 100}
    synthgen.render(tmp_path / "set", corpus=[numbered_corpus, copy], recipe=recipe, workers=1, **counts)
    train, validation, test = (
        set(re.findall(r"\ba\d+(?=w\d)", " ".join(Shards(tmp_path / "set", split).texts())))
        for split in ("train", "validation", "test")
    )
    assert validation and test and not train & (validation | test) and not validation & test


def test_export_to_pairs(finished, tmp_path):
    out, expected = exported(finished, tmp_path, "pairs")
    images = [out / name for name in (out / "train.list").read_text().split()]
    assert [(image.read_bytes(), image.with_suffix(".gt.txt").read_text()) for image in images] == expected


def test_export_to_pylaia(finished, tmp_path):
    out, expected = exported(finished, tmp_path, "pylaia")
    symbols = dict(line.split(" ") for line in (out / "syms.txt").read_text().splitlines())
    rows = [line.split(" ") for line in (out / "train.txt").read_text().splitlines()]
    assert symbols["<ctc>"] == "0" and all(token in symbols for _, *tokens in rows for token in tokens)
    found = [
        ((out / f"images/{name}.jpg").read_bytes(), "".join(t).replace("<space>", " ")) for name, *t in rows
    ]
    assert found == expected and (out / "train_ids.txt").read_text().split() == [row[0] for row in rows]


def test_export_to_lmdb(finished, tmp_path):
    out, expected = exported(finished, tmp_path, "lmdb")
    with lmdb.open(str(out / "train"), readonly=True) as database, database.begin() as records:
        numbers = range(1, int(records.get(b"num-samples")) + 1)
        assert [
            (records.get(b"image-%09d" % n), records.get(b"label-%09d" % n).decode()) for n in numbers
        ] == expected


def test_a_failed_export_leaves_nothing_and_overwrites_nothing(copy, refused, tmp_path):
    assert "holds something already" in refused("export", copy, "--format", "pairs", "--out", copy)
    flip_a_bit(copy / "train-000002.parquet")
    assert "train-000002.parquet is damaged" in refused("export", copy, "--format", "pairs", "--out", "out")
    assert list(tmp_path.iterdir()) == [copy]


def test_a_set_in_format_1_still_opens_whole():
    rows = list(Shards(FIXTURES / "format-1"))
    assert len(rows) == 3 and not synthgen.verify(FIXTURES / "format-1").faults
    assert all(np.asarray(Image.open(io.BytesIO(row.image))).shape == (32, row.width) for row in rows)
    assert Recipe.load(FIXTURES / "format-1/recipe.toml").height == 32
    assert Recipe().updated(Shards(FIXTURES / "format-1").manifest.recipe).height == 32


@pytest.mark.parametrize(("name", "unit"), [("format-1", "lines"), ("format-2", "pages")])
def test_a_seed_still_gives_the_labels_and_writers_of_a_released_set(name, unit, tmp_path):
    """The pictures are not compared, as their bytes may depend on the processor."""
    stored = Shards(FIXTURES / name)
    recipe, seed = FIXTURES / name / "recipe.toml", stored.manifest.seed
    synthgen.render(tmp_path, recipe=recipe, seed=seed, **{unit: len(stored)})
    columns, made = ["text", "font", "writer", "source"], Shards(tmp_path)
    assert (
        made.table(made.records[0], columns).to_pylist()
        == stored.table(stored.records[0], columns).to_pylist()
    )


def test_a_set_from_a_later_release_is_refused(copy):
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 3', '"format_version": 99'))
    with pytest.raises(UserError, match="newer synthgen"):
        Shards(copy)
