"""A set that another version started can be finished, extended and repaired."""

import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import synthgen
from synthgen import Recipe, Shards
from synthgen.fonts import library
from synthgen.jobs import shard_renderer

FIXTURES = Path(__file__).parent / "fixtures"
FACTS = ["text", "font", "writer", "source"]


@pytest.fixture
def upgrade(monkeypatch):
    """After it is called, synthgen has another version and draws other bytes."""

    def run():
        newer = shard_renderer.versions() | {"synthgen": "99", "numba": "99"}
        for module in ("shard_renderer", "render", "continuing"):
            monkeypatch.setattr(f"synthgen.jobs.{module}.versions", lambda: newer)
        monkeypatch.setattr("synthgen.lines.renderer.encode", lambda *_: b"another JPEG")
        monkeypatch.setattr("synthgen.lines.samples.decode", lambda _: np.zeros((9, 9), "u1"))

    return run


def facts(folder, split="train"):
    shards = Shards(folder, split)
    return [row for record in shards.records for row in shards.table(record, FACTS).to_pylist()]


@pytest.mark.parametrize(("name", "unit"), [("format-1", "lines"), ("format-2", "pages")])
def test_a_released_set_is_repaired_and_extended_as_it_was(tmp_path, name, unit):
    folder, old = Path(shutil.copytree(FIXTURES / name, tmp_path / name)), Shards(FIXTURES / name)
    (shard := folder / "train-000000.parquet").unlink()
    synthgen.repair(folder)
    assert facts(folder) == facts(FIXTURES / name) and not synthgen.verify(folder).faults
    options = {unit: len(old) + 1, "seed": old.manifest.seed, "recipe": FIXTURES / name / "recipe.toml"}
    manifest = synthgen.render(folder, **options).manifest
    assert facts(folder)[:-1] == facts(FIXTURES / name) and not synthgen.verify(folder).faults
    assert pq.read_schema(shard).equals(pq.read_schema(FIXTURES / name / shard.name), check_metadata=True)
    assert (manifest.versions, manifest.recipe) == (old.manifest.versions, old.manifest.recipe)
    assert manifest.shards[0].versions == shard_renderer.versions()
    assert Recipe.load(folder / "recipe.toml") == Recipe.load(options["recipe"])


def test_settings_added_later_are_off_only_in_stored_recipes(text_file):
    stored, own = (
        Recipe.load(FIXTURES / "format-2/recipe.toml"),
        Recipe.load(text_file("[text]\nhyphens = 0")),
    )
    for section in ("text", "page"):
        later = [each for each in fields(getattr(own, section)) if "off" in each.metadata]
        assert later
        for each in later:
            assert getattr(getattr(stored, section), each.name) == each.metadata["off"]
            assert getattr(getattr(own, section), each.name) == each.default
            assert f"\n{each.name} = " not in own.identity(pages=True)


def test_the_manifest_names_what_made_each_shard(tmp_path, upgrade, caplog):
    options = {"lines": 30, "shard_lines": 10, "corpus": "starter", "workers": 1}
    synthgen.render(tmp_path / "unbroken", **options)
    synthgen.render(folder := tmp_path / "set", world_size=2, **options)
    upgrade()
    shards = synthgen.render(folder, **options).manifest.shards
    assert [each.versions and each.versions["numba"] for each in shards] == [None, "99", None]
    (folder / shards[2].name).unlink()
    synthgen.repair(folder)
    remade = Shards(folder).manifest.shards[2]
    assert remade.versions["numba"] == "99" and remade.sha256 != shards[2].sha256
    assert "does not have its old bytes" in caplog.text and not synthgen.verify(folder).faults
    assert facts(folder) == facts(tmp_path / "unbroken")
    assert "made by other versions" in (folder / "README.md").read_text()


def test_a_set_keeps_its_text_splits_and_defaults(tmp_path, numbered_corpus, upgrade, monkeypatch):
    corpus = shutil.copy(numbered_corpus, tmp_path)
    options = {"corpus": corpus, "workers": 1, "recipe": Recipe().updated({"writer": {"slant": 3}})}
    synthgen.render(tmp_path / "unbroken", lines=40, validation=20, **options)
    synthgen.render(tmp_path / "set", lines=10, validation=5, **options)
    upgrade()
    monkeypatch.setattr("synthgen.text.corpus.source_hash", lambda *_: "newer")
    monkeypatch.setattr("synthgen.text.corpus.clean", lambda paragraph: [paragraph.upper()])
    monkeypatch.setattr("synthgen.fonts.choice.key_of", lambda family: [-ord(each) for each in family])
    manifest = synthgen.render(tmp_path / "set", lines=40, validation=20, corpus=corpus, workers=1).manifest
    assert manifest.recipe["writer"]["slant"] == [3, 3]
    assert facts(tmp_path / "set", "validation") == facts(tmp_path / "unbroken", "validation")
    old, new = facts(tmp_path / "unbroken"), facts(tmp_path / "set")
    assert [row["text"] for row in new] == [row["text"] for row in old]
    assert not {row["font"] for row in new} & {row["font"] for row in facts(tmp_path / "set", "validation")}


def test_a_font_that_is_rejected_later_writes_no_more(make_font, tmp_path, monkeypatch):
    for design, name in enumerate(("sound", "odd")):
        make_font(tmp_path / f"f/{name}.ttf", design=design)
    options = {"fonts": tmp_path / "f", "shard_lines": 10, "workers": 1}
    synthgen.render(tmp_path / "unbroken", lines=30, **options)
    synthgen.render(tmp_path / "set", lines=10, **options)
    stored = library.stored_fonts

    def audited_anew(sha256):
        return [
            replace(f, audit=replace(f.audit, rejection="odd" * (f.family == "odd"))) for f in stored(sha256)
        ]

    for module in ("fonts.library", "lines.inputs"):
        monkeypatch.setattr(f"synthgen.{module}.stored_fonts", audited_anew)
    synthgen.render(tmp_path / "set", lines=30, **options)
    old, new = facts(tmp_path / "unbroken"), facts(tmp_path / "set")
    assert [row["text"] for row in new] == [row["text"] for row in old]
    assert {row["font"] for row in new[10:]} == {"sound.ttf"} != {row["font"] for row in old[10:]}
