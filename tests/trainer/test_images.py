"""From a file to a network's input."""

import io

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from synthgen import UserError
from synthgen.documents import read_grey
from trainer.core.preprocessing import Preprocessing
from trainer.data.augment import Widths, augment_lines, draw_stretches
from trainer.data.ruling import add_ruling


def augment(kind, ink, stretch, random):
    stored = np.array([ink.shape[1]])
    widths = Widths(stored, (stored * stretch).round().astype(int), round(ink.shape[1] * stretch))
    return augment_lines(kind, torch.from_numpy(ink.copy())[None], widths, random)[0].numpy()


def encoded(picture, format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def rotated_with_exif(grey):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(Image.fromarray(np.rot90(grey)), exif=exif)


def reversed_palette(grey):
    picture = Image.fromarray(255 - grey)
    picture.putpalette([level for level in range(255, -1, -1) for _ in "rgb"])
    return encoded(picture)


SAVED_AS = {
    "colour": lambda grey: encoded(Image.fromarray(grey).convert("RGB")),
    "ink in the alpha channel": lambda grey: encoded(
        Image.fromarray(np.dstack([0 * grey] * 3 + [255 - grey]))
    ),
    "16-bit PNG": lambda grey: encoded(Image.fromarray(grey.astype(np.uint16) * 257)),
    "16-bit TIFF": lambda grey: encoded(Image.fromarray(grey.astype(np.uint16) * 257), "TIFF"),
    "palette": reversed_palette,
    "EXIF rotation": rotated_with_exif,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_a_picture_reads_the_same(form, draw):
    grey = draw("Handwriting")
    assert np.array_equal(read_grey(SAVED_AS[form](grey), form), grey)


def test_a_stuck_pixel_or_an_alpha_channel_does_not_hide_ten_bits(draw):
    grey = draw("Handwriting in ten bits")
    stuck = grey.astype(np.uint16) * 4
    with_alpha = np.dstack([stuck] * 3 + [np.full_like(stuck, 65535)])
    stuck[0, 0] = 65535
    for samples in (stuck, with_alpha):
        assert np.array_equal(read_grey(cv2.imencode(".png", samples)[1].tobytes(), "deep")[1:], grey[1:])


def test_white_ink_on_a_transparent_ground_is_seen(draw):
    ink = np.uint8(255) * (draw("Handwriting") < 128)
    picture = Image.fromarray(np.dstack([np.full_like(ink, 255), ink]))
    assert np.array_equal(read_grey(encoded(picture), "white ink"), ink)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_further_frames_are_pages(format, draw):
    first, second = (Image.fromarray(each) for each in (draw("one"), draw("one")[::-1]))
    content = encoded(first, format, save_all=True, append_images=[second], lossless=True)
    assert np.array_equal(read_grey(content, "two frames", 2), second)


def test_truncated_pictures_and_slivers_are_refused(draw):
    whole = encoded(Image.fromarray(draw("Handwriting")))
    for content in (b"", b"text", whole[: len(whole) // 2], encoded(Image.new("L", (5000, 1)))):
        with pytest.raises(UserError, match="line-7"):
            read_grey(content, "line-7")


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def test_faint_ink_on_dark_paper_comes_out_like_clean_ink(draw):
    grey, preprocess = draw("faint and dark"), Preprocessing(40)
    assert difference(preprocess(grey), preprocess(grey // 3 + 60)) < 2


def test_a_sloping_line_with_a_margin_is_levelled_and_centred(draw):
    grey = draw("a long line of writing that slopes down across the page")
    width = grey.shape[1]
    sloping = cv2.warpAffine(grey, np.array([[1, 0, 0], [20 / width, 1, 8]]), (width, 80), borderValue=240)
    straight, plain = Preprocessing(40), Preprocessing(40, straighten=False)
    after = difference(straight(grey, 800), straight(sloping, 800))
    assert after < difference(plain(grey, 800), plain(sloping, 800)) / 3


@pytest.mark.parametrize("margin", [8, 40])
def test_the_margin_of_a_crop_changes_the_width_only_for_older_models(margin, draw):
    line = draw("margins make no difference")
    padded = np.pad(line, ((margin, margin), (0, 0)), constant_values=np.median(line))
    new, old = Preprocessing(48, keep_aspect=True), Preprocessing(48)
    assert new(padded).shape[1] == pytest.approx(new(line).shape[1], rel=0.06)
    assert old(padded).shape[1] < 0.9 * old(line).shape[1]


@pytest.mark.parametrize("stretch", [0.7, 2.2])
def test_a_cramped_or_sprawling_hand_comes_out_at_one_width(stretch, draw):
    line, prepare = draw("cramped or sprawling hands"), Preprocessing(48, keep_aspect=True, even_pitch=True)
    stretched = cv2.resize(line, None, fx=stretch, fy=1, interpolation=cv2.INTER_AREA)
    assert prepare(stretched).shape[1] == pytest.approx(prepare(line).shape[1], rel=0.12)


@pytest.mark.parametrize("newest", [False, True])
def test_any_shape_of_picture_can_be_prepared_and_augmented(newest):
    random = np.random.default_rng(0)
    for height, width in [(1, 1), (300, 2), (2, 300), *random.integers(1, 200, (20, 2))]:
        for grey in (random.integers(0, 256, (height, width), np.uint8), np.zeros((height, width), np.uint8)):
            ink = Preprocessing(40, keep_aspect=newest, even_pitch=newest)(grey)
            assert ink.shape[0] == 40
            assert augment("standard", ink, 1, random).shape == ink.shape


def test_augmentation_varies_a_line_and_keeps_its_ink(draw):
    ink = Preprocessing(64)(draw("keeps most of its ink"))
    for seed in range(20):
        varied = augment("standard", ink, 1, np.random.default_rng(seed))
        assert difference(varied, ink) > 1
        assert 0.4 < varied.mean() / ink.mean() < 2


def test_augmentation_leaves_the_padding_of_a_batch_blank():
    widths = Widths(np.array([200, 90]), np.array([170, 100]), 192)
    ink = torch.full((2, 32, 200), 255, dtype=torch.uint8)
    for kind in ("standard", "coquenet"):
        wide, narrow = augment_lines(kind, ink, widths, np.random.default_rng(0))
        assert wide[:, 140:170].any() and not wide[:, 170:].any() and not narrow[:, 100:].any()


def test_each_of_the_six_augmentations_comes_alone(draw):
    ink, random = Preprocessing(32)(draw("six changes")), np.random.default_rng(0)
    kinds = set()
    for stretch in draw_stretches("coquenet", 200, random):
        varied = augment("coquenet", ink, stretch, random)
        kinds.add("fainter" if varied.max() < 0.85 * ink.max() else (stretch, varied.tobytes()))
        assert stretch == 1 or varied.mean() == pytest.approx(ink.mean(), rel=0.03)
    assert len(kinds) == 7


def test_ruling_goes_behind_the_writing(draw):
    grey = draw("on lined paper")
    ruled = add_ruling(grey, np.random.default_rng(0))
    darkened = (ruled < grey).all(1)
    assert (ruled <= grey).all() and 1 < darkened.sum() < len(grey) / 3


def test_a_huge_picture_is_refused_before_it_is_decoded():
    header = bytearray(encoded(Image.new("1", (8, 8)), "BMP"))
    header[18:26] = (60_000).to_bytes(4, "little") * 2
    with pytest.raises(UserError, match="million pixels"):
        read_grey(bytes(header), "huge")
