import io
import itertools
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torch.utils.data import DataLoader

import synthgen
from synthgen import Recipe, SyntheticLines, UserError


def test_the_endless_set_has_the_lines_of_the_shards(tmp_path):
    synthgen.render(tmp_path, lines=30, seed=4)
    lines = SyntheticLines(seed=4)
    for row, line in zip(synthgen.Shards(tmp_path), lines, strict=False):
        assert line["text"] == row.text and set(row.text) <= set(lines.alphabet)
        assert np.abs(np.asarray(Image.open(io.BytesIO(row.image))).astype(int) - line["image"]).max() <= 1
    assert lines[10**15]["text"]


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 1, "multiprocessing_context": "spawn"}]
)
def test_a_data_loader_takes_the_set_as_it_is(bare, options):
    lines = SyntheticLines(recipe=bare)
    batches = list(itertools.islice(DataLoader(lines, batch_size=4, **options), 3))
    assert [text for batch in batches for text in batch["text"]] == [
        lines[index]["text"] for index in range(12)
    ]
    assert batches[0]["image"].shape == (4, 64, batches[0]["width"].max())
    for image, width in zip(batches[0]["image"], batches[0]["width"], strict=True):
        assert (image[:, width:] == 255).all()


@pytest.mark.parametrize("kind", [synthgen.SyntheticLines, synthgen.SyntheticPages])
@pytest.mark.parametrize("recipe", ["default", "notebook"])
def test_without_jpeg_a_picture_differs_only_by_its_compression(kind, recipe):
    usual, plain = (kind(recipe=recipe, jpeg=jpeg) for jpeg in (True, False))
    picture = plain[3]["image"]
    assert np.array_equal(picture, Image.open(io.BytesIO(plain.row(3).image)))
    assert 0 < np.abs(picture.astype(int) - usual[3]["image"]).mean() < 5
    assert plain.fingerprint != usual.fingerprint


def test_batches_of_one_width_hold_every_line_once_with_less_padding():
    lines = SyntheticLines(length=300)
    batches, widths = lines.batches(16), np.array([lines.row(index).width for index in range(300)])
    assert sorted(itertools.chain(*batches)) == list(range(300)) and list(batches) == list(batches)
    sorted_columns, plain_columns = (
        sum(len(batch) * widths[list(batch)].max() for batch in each)
        for each in (batches, itertools.batched(range(300), 16))
    )
    assert sorted_columns < 0.8 * plain_columns
    assert len(next(iter(DataLoader(lines, batch_sampler=batches)))["text"]) <= 16


@pytest.mark.parametrize("kind", [SyntheticLines, synthgen.SyntheticPages])
def test_the_fingerprint_of_an_endless_set_follows_what_it_is_made_from(kind, text_file):
    changes = [{}, {"seed": 1}, {"recipe": "notebook"}, {"corpus": text_file("Other words.")}]
    prints = [kind(**change).fingerprint for change in changes]
    assert len(set(prints)) == len(changes) and kind(length=3).fingerprint == prints[0]


def test_every_public_name_loads():
    assert all(hasattr(synthgen, name) for name in synthgen.__all__)


def test_a_set_with_a_length_can_be_shuffled():
    lines = SyntheticLines(length=10)
    shuffled = [text for batch in DataLoader(lines, 3, shuffle=True) for text in batch["text"]]
    assert sorted(shuffled) == sorted(line["text"] for line in lines)
    with pytest.raises(IndexError):
        lines[10]


def test_one_text_renders_the_same_for_one_seed():
    first, again, other = (synthgen.render_text("Dear Ms Okafor,", seed=seed) for seed in (1, 1, 2))
    assert first == again != other and first.height == 64
    for text, cause in (("  ", "from 1 to"), ("a ☃", "lack ☃")):
        with pytest.raises(UserError, match=cause):
            synthgen.render_text(text)


def test_one_text_takes_lists_of_fonts_and_paper(make_font, tmp_path):
    folder = make_font(tmp_path / "fonts/a.ttf").parent
    Image.new("L", (90, 20), 200).save(paper := tmp_path / "paper.png")
    picture = synthgen.render_text("A line", fonts=[folder], paper=[paper])
    assert (
        picture == synthgen.render_text("A line", fonts=folder, paper=paper) != synthgen.render_text("A line")
    )


@pytest.mark.parametrize("name", Recipe.names())
def test_named_recipes_render_and_survive_being_saved(name, tmp_path):
    recipe = Recipe.load(name)
    (tmp_path / "saved.toml").write_text(recipe.to_toml(), encoding="utf-8")
    assert Recipe.load(tmp_path / "saved.toml") == recipe
    assert synthgen.render_text("A line", recipe=name).mode == ("RGB" if recipe.colour else "L")


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_recipe_saved_elsewhere_builds_on_a_named_one(tmp_path, encoding, newline):
    (tmp_path / "r.toml").write_text('base = "notebook"\n[writer]\nslant = 5\n', encoding, newline=newline)
    assert Recipe.load(tmp_path / "r.toml") == Recipe.load("notebook").updated({"writer": {"slant": [5, 5]}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[writer]\nslnt = 3", "Did you mean 'slant'"),
        ("[writer]\nslant = [20, 10]", "[low, high]"),
        ("[writer]\nslant = nan", "from -45 to 55"),
        ("[paper]\nlined = 2", "from 0 to 1"),
        ("height = 64.5", "whole number"),
        ("colour = 1", "like false"),
        ("writer = 3", "a section"),
        ('base = "nothing"', "Choose from"),
        ("[writer", "not a TOML file"),
        ("height\u00a0= 64\n", r"height\xa0= 64"),
    ],
)
def test_a_bad_recipe_names_the_setting(refused, text_file, text, cause):
    assert cause in refused("preview", "--recipe", text_file(text, "r.toml"))


def test_every_setting_is_in_the_manual():
    pages = (Path(__file__).parents[2] / "docs" / name for name in ("effects.md", "pages.md"))
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    for section in (section.default for section in fields(Recipe) if is_dataclass(section.default)):
        assert not [setting.name for setting in fields(section) if f"`{setting.name}`" not in manual]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_the_users_paper_shows_behind_the_ink(bare, tmp_path, mode):
    Image.new("RGB", (90, 20), (255, 204, 153)).convert(mode).save(tmp_path / "Paper.PNG")
    line = SyntheticLines(recipe=bare.updated({"colour": True}), paper=tmp_path)[0]
    assert np.median(line["image"], axis=(0, 1)) == pytest.approx((255, 204, 153), abs=4)
    assert line["image"][line["mask"] > 0].mean() < 100


def test_a_few_named_fonts_are_the_only_hands(make_font, tmp_path):
    font = make_font(tmp_path / "Mine.ttf")
    assert {line["font"] for line in SyntheticLines(length=20, fonts=font)} == {"Mine.ttf"}
    invited = SyntheticLines(length=20, fonts=font, recipe=Recipe(pen_from_families=1))
    assert {line["font"] for line in invited} == {"Mine.ttf", "pen alphabet"}


def test_a_line_can_end_in_a_broken_word(bare, text_file):
    recipe = bare.updated({"text": {"hyphens": 1}})
    assert (
        SyntheticLines(recipe=recipe, corpus=text_file("We met in November"))[0]["text"] == "We met in Novem-"
    )
