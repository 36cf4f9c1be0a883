import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from trainer.core.alphabet import Alphabet
from trainer.core.preprocessing import Preprocessing
from trainer.data.batch_shapes import fixed_batches, tight_batches
from trainer.data.batches import fill_by_pixels
from trainer.data.line_batches import LineBatches
from trainer.data.lines import Line, ListedLines
from trainer.data.windows import Position, SyntheticMix, Windows
from trainer.models.losses import ctc_loss

HEIGHT, STRIDE = 32, 8


ALPHABET = Alphabet("0123456789s")


def steps(source, start=(0, 0), seed=0, workers=0, augmentation="none", **options):
    windows, cpu = Windows(source, seed, size=4, **options), torch.device("cpu")
    batches = LineBatches(windows, ALPHABET, Preprocessing(HEIGHT), STRIDE, 4096, augmentation, cpu)
    return batches.steps(Position(*start), 2, workers)


def texts_of(step):
    batches = [piece.load() for piece in step.pieces]
    return [ALPHABET.decode(label[label > 0].tolist()) for batch in batches for label in batch.labels]


def texts(steps, count):
    return list(itertools.islice(itertools.chain.from_iterable(map(texts_of, steps)), count))


def images_of(steps, count):
    return [piece.load().images for step in itertools.islice(steps, count) for piece in step.pieces]


class CountedLines(ListedLines):
    groups_read = 0

    def read_group(self, index):
        self.groups_read += 1
        return super().read_group(index)


@pytest.fixture
def lines(draw):
    image = cv2.imencode(".png", draw("ab"))[1].tobytes()
    aspects = np.random.default_rng(0).uniform(1, 9, 1200)
    return CountedLines(Line(str(index), image, str(index), aspect) for index, aspect in enumerate(aspects))


def test_each_pass_holds_every_line_once_in_a_new_order(lines):
    seen = texts(steps(lines), 2 * len(lines))
    first, second = seen[: len(lines)], seen[len(lines) :]
    assert len(set(first)) == len(set(second)) == len(lines)
    assert first != second
    assert first[:100] != texts(steps(lines, seed=1), 100)
    assert lines.groups_read == lines.group_count + 4  # a small set is read once


def test_only_a_window_of_the_data_is_read_at_a_time(lines):
    next(steps(lines))
    assert lines.groups_read == 4 < lines.group_count


def test_each_picture_keeps_its_label_and_is_padded_with_paper(draw):
    pictures = {str(7**power): draw(str(7**power)) for power in range(1, 12)}
    source = ListedLines(
        Line(text, cv2.imencode(".png", grey)[1].tobytes(), text, grey.shape[1] / len(grey))
        for text, grey in pictures.items()
    )
    step = next(steps(source))
    rows = [
        row for piece in step.pieces for row in zip(piece.load().images, piece.load().widths, strict=True)
    ]
    for text, (image, width) in zip(texts_of(step), rows, strict=True):
        assert np.array_equal(image[:, :width], Preprocessing(HEIGHT)(pictures[text], int(width)))
        assert not image[:, width:].any()
    assert sum(piece.share for piece in step.pieces) == pytest.approx(1)


def test_batches_continue_from_any_position_with_the_same_augmentation(lines):
    whole = list(itertools.islice(steps(lines, augmentation="standard"), 70))
    assert whole[-4].following.window > 2  # into the second pass
    for index in range(0, 66, 13):
        continued = steps(lines, whole[index].following, augmentation="standard")
        torch.testing.assert_close(images_of(continued, 3), images_of(whole[index + 1 :], 3), atol=0, rtol=0)


def test_background_workers_draw_the_same_batches(lines):
    here, there = (images_of(steps(lines, workers=each, augmentation="standard"), 4) for each in (0, 1))
    torch.testing.assert_close(here, there, atol=0, rtol=0)


@pytest.mark.parametrize("seed", range(20))
def test_batch_plans_hold_every_line_once_and_have_room_for_it(seed):
    random = np.random.default_rng(seed)
    widths = np.exp(random.normal(6, 0.9, random.integers(1, 900))).astype(int).clip(8, 10_000)
    lengths = (widths * random.uniform(0.02, 0.12, len(widths))).astype(int) + 1
    fixed = fixed_batches(widths, lengths, 30_000, HEIGHT, random)
    for plans in (tight_batches(widths, lengths, 30_000, 2), fixed):
        new = np.concatenate([plan.members[: plan.new_lines] for plan in plans])
        assert sorted(new) == list(range(len(widths)))
        assert all(widths[plan.members].max() <= plan.width for plan in plans)
        assert all(lengths[plan.members].max() < plan.label_slots for plan in plans)
    assert len({(len(plan.members), plan.width, plan.label_slots) for plan in fixed}) <= 16


def test_batches_are_filled_by_pixels_and_a_very_wide_line_goes_alone():
    widths = [*np.random.default_rng(0).integers(20, 900, 300).tolist(), 9000]
    batches = fill_by_pixels(widths, 4096)
    assert sorted(itertools.chain(*batches)) == list(range(len(widths)))
    assert batches[0] == [300]
    assert all(len(batch) * max(widths[index] for index in batch) <= 4096 for batch in batches[1:])


def test_a_line_with_too_few_frames_is_widened(draw):
    image = cv2.imencode(".png", draw("a"))[1].tobytes()
    batch = next(steps(ListedLines([Line("narrow", image, "0011" * 10, 1.0)]))).pieces[0].load()
    frames = batch.host_widths[0] // STRIDE
    log_probs = torch.zeros(1, frames, 3).log_softmax(-1)
    assert ctc_loss(log_probs, [frames], batch).isfinite()
    assert not ctc_loss(log_probs, [frames - 1], batch).isfinite()


def test_processes_share_a_pass_between_them(lines):
    seen = [texts(steps(lines, (rank, 0), processes=3), 400) for rank in range(3)]
    assert len(set(itertools.chain(*seen))) == len(lines)


def test_synthetic_lines_get_their_share(lines):
    extra = ListedLines(replace(line, text="s") for line in lines.read_group(0) + lines.read_group(1))
    assert texts(steps(lines, mix=SyntheticMix(extra, 0.25)), 1599).count("s") == pytest.approx(400, abs=2)
