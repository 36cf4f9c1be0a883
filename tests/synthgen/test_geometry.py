"""Seeded properties of the rasterisers, the deformation and the labels that go with it."""

import random

import cv2
import numpy as np
import pytest
from bidi import get_display
from PIL import Image, ImageDraw, ImageFont

import synthgen
from synthgen import Recipe, SyntheticLines
from synthgen.core.bidi import is_right_to_left, visual_runs
from synthgen.core.files import bundled_folder, stored_input
from synthgen.core.randomness import permute
from synthgen.core.style import StyleSampler
from synthgen.fonts.audit import draw_plainly
from synthgen.fonts.outlines import COLUMNS, LAST, RADIUS
from synthgen.fonts.raster import fill_outlines
from synthgen.writing.font_hand import FaceCache, FontHand
from synthgen.writing.geometry import place
from synthgen.writing.hands import ALPHABETS
from synthgen.writing.pen_hand import PenHand
from synthgen.writing.strokes import draw_strokes

EXTREME = {
    "writer": {
        "slant": [-45, 55],
        "width": [0.4, 3],
        "ascenders": [0.2, 3],
        "descenders": [0.2, 3],
        "slope": [-5, 5],
    },
    "ink": {"stroke_width": [0.02, 0.5]},
    "scan": {"margin_above": 0, "margin_below": 0, "margin_sides": 0},
}


def as_points(positions, radius=0.0):
    points = np.zeros((len(positions), COLUMNS), np.float32)
    points[:, :2], points[:, RADIUS], points[-1, LAST] = positions, radius, 1
    return points


@pytest.mark.parametrize("seed", range(20))
def test_filling_covers_exactly_the_area_of_a_polygon(seed):
    corners = cv2.convexHull(np.random.default_rng(seed).uniform(1, 39, (6, 2)).astype(np.float32))[:, 0]
    ink = fill_outlines(as_points(corners[:: (-1) ** seed]), 40, 40)
    fine = cv2.fillPoly(np.zeros((1280, 1280), np.float32), [np.int32(corners * 32)], 1.0)
    assert ink.sum() == pytest.approx(cv2.contourArea(corners), rel=1e-3)
    assert np.abs(ink - cv2.resize(fine, (40, 40), interpolation=cv2.INTER_AREA)).max() < 0.08


@pytest.mark.parametrize("seed", range(20))
def test_the_pen_draws_what_opencv_draws_at_a_finer_scale(seed):
    path = np.random.default_rng(seed).uniform(4, 36, (3, 2))
    fine = cv2.polylines(np.zeros((1280, 1280), np.float32), [np.int32(path * 32)], False, 1.0, 96)
    difference = draw_strokes(as_points(path, 1.5), 40, 40) - cv2.resize(
        fine, (40, 40), interpolation=cv2.INTER_AREA
    )
    assert np.abs(difference).mean() < 0.005 and np.abs(difference).max() < 0.5


def test_outlines_match_freetype():
    for font in synthgen.check_fonts(bundled_folder("fonts"))[:8]:
        face = font.open()
        ours = draw_plainly(face, "g", face.face.upem * 24 / 200)
        canvas = Image.new("L", (500, 500))
        ImageDraw.Draw(canvas).text((150, 100), "g", 255, ImageFont.truetype(stored_input(font.sha256), 200))
        theirs = np.asarray(canvas.crop(canvas.getbbox()).resize(ours.shape[::-1])) / 255
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9, font.name


@pytest.mark.parametrize("height", [24, 64, 200])
def test_nothing_is_clipped_whatever_the_writer(height):
    fonts, styles = synthgen.check_fonts(bundled_folder("fonts")), StyleSampler(Recipe().updated(EXTREME))
    faces, pen = FaceCache(), PenHand("Latin", ALPHABETS / "latin.txt")
    for key in range(300):
        text, style = random.Random(key).choice(["Égypt (fj), Q", ".", "ace", "_"]), styles.draw(key)
        line = (pen if key % 2 else FontHand(fonts[key // 2 % 8], faces)).write(text, style, key, key)
        frame = place(line, style, height, key)
        middles, reach = line.points[:, :2], line.points[:, RADIUS, None]
        assert (middles - reach).min() >= -1e-3 and (
            (middles + reach).max(0) <= (frame.width + 1e-3, height + 1e-3)
        ).all()


@pytest.mark.parametrize("pen", [0, 1])
def test_boxes_mask_and_baseline_agree_with_the_picture(bare, pen):
    for line in SyntheticLines(recipe=bare.updated({"writer": {"pen_alphabet": pen}}), length=60):
        image, mask = line["image"], line["mask"] > 0
        assert image[mask].max() < 150 and image[~mask].min() > 105
        assert len(line["word_boxes"]) == len(line["text"].split())
        for boxes in (line["word_boxes"], line["character_boxes"]):
            covered = np.zeros_like(mask)
            for left, top, right, bottom in boxes[boxes[:, 2] > 0]:
                covered[top:bottom, left:right] = True
                rows, columns = np.nonzero(image[top:bottom, left:right] < 235)
                assert (
                    max(
                        rows.min(),
                        columns.min(),
                        bottom - top - 1 - rows.max(),
                        right - left - 1 - columns.max(),
                    )
                    <= 2
                )
            assert covered[mask].all()
        sitting = line["character_boxes"][[character in "aceo" for character in line["text"]]]
        level = np.interp(sitting[:, [0, 2]].mean(1), *line["baseline"].T)
        assert len(sitting) < 5 or abs(np.median(sitting[:, 3] - level)) < 7


@pytest.mark.parametrize("pen", [0, 1])
@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        (section, name, value)
        for section, settings in {
            "writer": {"slant": 50, "slant_variation": 15, "width": 2.5, "ascenders": 3, "descenders": 3},
            "ink": {"stroke_width": 0.4, "pressure": 0.3, "unevenness": 0.6, "contrast": 0.3},
            "paper": {
                "brightness": 150,
                "texture": 0.1,
                "lined": 1,
                "squared": 1,
                "stains": 0.4,
                "bleed_through": 0.3,
            },
            "scan": {
                "margin_above": 1,
                "margin_sides": 5,
                "neighbours": 1,
                "shadow": 0.5,
                "blur": 2,
                "noise": 9,
            },
        }.items()
        for name, value in settings.items()
    ]
    + [
        ("writer", name, 0)
        for name in ("letter_forms", "glyph_variation", "size_drift", "baseline_drift", "elastic")
    ],
)
def test_each_setting_changes_the_picture(bare, pen, section, name, value):
    before = bare.updated({"writer": {"pen_alphabet": pen}})
    recipes = before, before.updated({section: {name: value}})
    one, other = (
        [synthgen.render_text("A jolly good day", recipe=r, seed=s) for s in range(3)] for r in recipes
    )
    assert one != other


def test_runs_are_ordered_as_the_reference_orders_them():
    chance = random.Random(0)
    words = [
        "abc",
        "x",
        "אבג",
        "ד",
        "سلم",
        "12",
        "3.5",
        "1-2",
        "٤٥",
        "50%",
        "$7",
        ",",
        "-",
        "(",
        ")",
        "[",
        "]",
        " ",
        " ",
    ]
    for _ in range(3000):
        text = " ".join("".join(chance.choices(words, k=chance.randrange(1, 12))).split())
        ours = "".join(text[a:b][:: -1 if backwards else 1] for a, b, backwards in visual_runs(text))
        unmirrored = str.maketrans(")]", "([")
        theirs = get_display(text, base_dir="R" if is_right_to_left(text) else "L")
        assert ours.translate(unmirrored) == theirs.translate(unmirrored), text


@pytest.mark.parametrize("count", [1, 2, 3, 17, 256, 1000])
def test_the_shuffle_is_a_permutation(count):
    orders = [[permute(key, index, count) for index in range(count)] for key in (1, 2)]
    assert all(sorted(order) == list(range(count)) for order in orders)
    assert count < 17 or orders[0] != orders[1]
