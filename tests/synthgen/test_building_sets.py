"""Listed labels, several recipes in one set, and chosen kinds of invented text."""

import re
import shlex
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import synthgen
from synthgen import UserError
from synthgen.cli import main


def rows(folder, split="train"):
    return pd.concat(map(pd.read_parquet, sorted(Path(folder).glob(f"{split}-*.parquet"))))


def rebuilds_the_same(folder, fonts):
    command = re.search("^    synthgen (.*)", (folder / "README.md").read_text(), re.M)[1]
    command = command.replace("--fonts FONTS", fonts).replace("--recipe ", f"--recipe {folder}/")
    result = CliRunner().invoke(main, [*shlex.split(command), "--workers", "1"])
    assert result.exit_code == 0, result.output
    return synthgen.Shards("rebuilt").fingerprint == synthgen.Shards(folder).fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_are_drawn_exactly_and_in_order_and_the_unwritable_are_named(encoding, tmp_path, caplog):
    labels, file = (
        ["a", "snow ☃", "<b>x</b> [1]", "", "7", "a", "the houſe", "two  words"],
        tmp_path / "list.txt",
    )
    file.write_text("\r\n".join(labels), encoding, newline="")
    caplog.set_level("INFO")
    synthgen.render(tmp_path / "set", labels=file, repeat=2, recipe=["default", "cursive"], workers=1)
    found = rows(tmp_path / "set")
    written = ["a", "<b>x</b> [1]", "7", "a", *["the houſe"] * ("ſ" not in caplog.text), "two words"]
    assert list(found.text) == 2 * written and set(found.kind) == {"given"}
    assert found.source.iloc[1] == "list.txt, line 3" and found.writer.nunique() == len(found)
    assert "Left out line 2, 'snow ☃': no hand has ☃." in caplog.text


def test_a_set_of_labels_is_extended_repaired_and_rebuilt_but_not_mixed_with_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("list.txt").write_text("one\ntwo\nthree")
    for repeat in (1, 3):
        synthgen.render("set", labels="list.txt", repeat=repeat, shard_lines=2, workers=1)
    Path("set/train-000001.parquet").unlink()
    synthgen.repair("set", workers=1)
    assert list(rows("set").text) == ["one", "two", "three"] * 3 and rebuilds_the_same(Path("set"), "")
    Path("list.txt").write_text("one\ntwo\nfour")
    with pytest.raises(UserError, match="other settings"):
        synthgen.render("set", labels="list.txt", repeat=3)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("\n \n", {}, "holds no text"),
        ("☃", {}, "No label"),
        ("a\n" + "b" * 1001, {}, "Line 2"),
        ("ab", {"recipe": synthgen.Recipe().updated({"text": {"alphabet": "a"}})}, "--alphabet lacks b"),
        ("a", {"lines": 3}, "Give one of"),
        ("a", {"corpus": "starter"}, "Leave out --corpus"),
        ("a", {"validation": 1}, "one split"),
        ("a", {"repeat": 0}, "1 or more"),
    ],
)
def test_labels_that_cannot_be_meant_are_refused(text, options, cause, text_file, tmp_path):
    with pytest.raises(UserError, match=cause):
        synthgen.render(tmp_path / "set", labels=text_file(text), **options)
    assert not (tmp_path / "set/manifest.json").exists()


def test_recipes_get_their_shares_and_their_own_text(tmp_path, text_file, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = text_file("\n\n".join(f"{n} " * 12 for n in range(100, 500)))
    Path("short.toml").write_text("[text]\nmean_length = 12\npatterns = 0")
    Path("long.toml").write_text("[text]\npatterns = 0")
    for lines in (60, 120):
        synthgen.render(
            "set", lines=lines, recipe=["short.toml:3", ("long.toml", 1)], corpus=corpus, workers=1
        )
    found = rows("set")
    assert Counter(found.recipe) == {"short": 90, "long": 30}
    short, long = ({text[:3] for text in found.text[found.recipe == name]} for name in ("short", "long"))
    assert short.isdisjoint(long) and rebuilds_the_same(Path("set"), "")
    with pytest.raises(UserError, match="weights differ"):
        synthgen.render("set", lines=120, recipe=["short.toml", "long.toml"], corpus=corpus)


def test_two_recipes_with_one_seed_draw_other_text():
    one, other = (synthgen.SyntheticLines(recipe=name) for name in ("default", "notebook"))
    assert sum(one.text(index)[:12] == other.text(index)[:12] for index in range(40)) < 3


@pytest.mark.parametrize(
    ("recipes", "cause"),
    [
        (["default", (synthgen.Recipe(height=32), 1)], "differ in height"),
        (["default:0", "words"], "above zero"),
    ],
)
def test_recipes_that_do_not_mix_are_refused(recipes, cause):
    with pytest.raises(UserError, match=cause):
        synthgen.SyntheticLines(recipe=recipes)


def test_the_kinds_of_invented_text_can_be_chosen(tmp_path):
    arguments = ["render", "--lines", "40", "--workers", "1", "--out", str(tmp_path), "--patterns"]
    assert "Choose from name" in CliRunner().invoke(main, [*arguments, "sum"]).output
    assert CliRunner().invoke(main, [*arguments, "Number, amount"]).exit_code == 0
    found = rows(tmp_path)
    assert set(found.kind) == {"number", "amount"} and all(
        map(str.isdigit, found.text[found.kind == "number"])
    )


def test_held_out_fonts_are_among_those_that_can_write_the_text(shared, tmp_path, caplog):
    caplog.set_level("INFO")
    options = {"lines": 4, "validation": 4, "fonts": shared / "fonts/pen", "workers": 1}
    synthgen.render(tmp_path / "set", corpus=shared / "text/languages/ru.txt", **options)
    assert set(rows(tmp_path / "set").font).isdisjoint(rows(tmp_path / "set", "validation").font)
    assert re.search(
        r"train: Hands that can write most of the text: [3-8] of the fonts, and 1 of", caplog.text
    )


def test_each_split_gets_one_of_three_articles(text_file, tmp_path):
    corpus = text_file("\n\n".join(f"{word} " * 30 for word in ("one", "two", "six")))
    recipe = synthgen.Recipe().updated({"text": {"patterns": 0, "upper_case": 0}})
    synthgen.render(tmp_path / "set", lines=2, validation=2, test=2, corpus=corpus, recipe=recipe, workers=1)
    words = [
        set(" ".join(rows(tmp_path / "set", split).text).split()) for split in ("train", "validation", "test")
    ]
    assert sorted(word for each in words for word in each) == ["one", "six", "two"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.CSV", 'text\n"Smith, John"'),
        ("labels.txt", "1.png\tSmith\n2.png\tJones\n"),
        ("labels.txt", '{"text": "Smith"}\n'),
    ],
)
def test_a_table_is_not_taken_for_a_list_of_labels(name, text, text_file, tmp_path):
    with pytest.raises(UserError, match="is a table"):
        synthgen.render(tmp_path / "set", labels=text_file(text, name))


def test_a_repeated_label_meets_every_recipe(text_file, tmp_path):
    options = {"repeat": 12, "recipe": ["default", "notebook"], "workers": 1}
    synthgen.render(tmp_path / "set", labels=text_file("one\t\ntwo\f2\n"), **options)
    assert rows(tmp_path / "set").groupby("text").recipe.nunique().to_dict() == {"one": 2, "two 2": 2}


def test_a_validation_split_has_the_script_of_its_recipe(tmp_path):
    synthgen.render(tmp_path / "set", lines=8, validation=8, recipe="kurrent", workers=1)
    assert "pen alphabet: kurrent" in set(rows(tmp_path / "set", "validation").font)
    training, held_out = synthgen.Shards(tmp_path / "set"), synthgen.HeldOut([tmp_path / "set"])
    assert not any(held_out.covers(origin) for origin in training.origins(0) if origin.articles)


def test_held_out_fonts_stand_in_for_school_letters(tmp_path):
    recipe = synthgen.Recipe().updated({"alphabets": {"latin": 0, "school": 1, "cursive": 0.3}})
    synthgen.render(tmp_path / "set", lines=8, validation=16, recipe=recipe, workers=1)
    assert not rows(tmp_path / "set", "validation").font.str.contains("pen alphabet").any()


def test_training_keeps_a_font_that_forms_conjuncts(shared, tmp_path):
    options = {"lines": 30, "validation": 4, "fonts": shared / "fonts/pen", "workers": 1}
    synthgen.render(tmp_path / "set", corpus=shared / "text/languages/hi.txt", **options)
    assert rows(tmp_path / "set").text.str.contains("\N{DEVANAGARI SIGN VIRAMA}").mean() > 0.5
