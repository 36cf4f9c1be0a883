import numpy as np
import pytest
from PIL import Image

import synthgen
from synthgen import Recipe, SyntheticLines

HIDDEN = {
    "writer": {"slant": [24, 32], "width": [0.7, 0.8]},
    "ink": {"stroke_width": [0.24, 0.28], "contrast": [0.45, 0.55]},
    "paper": {"brightness": [170, 180], "yellowing": 0, "lined": 1},
    "scan": {"margin_above": [0.3, 0.4]},
}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Lines from a known recipe, at twice the height, with other writers and words than the fit tries."""
    folder = tmp_path_factory.mktemp("scans")
    recipe = Recipe().updated(HIDDEN | {"height": 128})
    for index, line in enumerate(SyntheticLines(length=40, recipe=recipe, seed=7)):
        Image.fromarray(line["image"]).save(folder / f"{index}.PNG")
    Image.new("L", (600, 800), 255).save(folder / "page.jpg")
    (folder / "broken.png").write_bytes(b"no picture")
    return folder


def test_the_recipe_behind_some_lines_is_recovered(scans, cli):
    result = cli("fit", scans)
    assert result.stdout.startswith("Measured ")
    assert "page.jpg" in result.stderr and "broken.png" in result.stderr
    fitted = Recipe.load("fitted.toml")
    for section, settings in HIDDEN.items():
        for name, hidden in settings.items():
            start, found = (np.mean(getattr(getattr(each, section), name)) for each in (Recipe(), fitted))
            assert abs(found - np.mean(hidden)) < 0.6 * abs(start - np.mean(hidden)), name


def test_an_earlier_recipe_is_not_overwritten(scans, refused, text_file):
    text_file("height = 32", "fitted.toml")
    assert "exists already" in refused("fit", scans)


def test_blank_pictures_are_refused(tmp_path):
    for index in range(8):
        Image.new("L", (400, 50), 230).save(tmp_path / f"{index}.png")
    with pytest.raises(synthgen.UserError, match="has 0 pictures of single lines"):
        synthgen.fit(tmp_path)
