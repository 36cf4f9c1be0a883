import itertools

import cv2
import numpy as np
import pytest
import torch

from trainer.core.alphabet import Alphabet
from trainer.core.preprocessing import Preprocessing
from trainer.data.batches import START, Admixture, BatchMaker, fill_by_pixels, share_out
from trainer.data.lines import Line, ListedLines
from trainer.models.losses import ctc_loss

HEIGHT, STRIDE = 32, 8


def maker(seed=0):
    return BatchMaker(
        Alphabet("ab"), Preprocessing(HEIGHT), STRIDE, HEIGHT * 2048, augmentation="standard", seed=seed
    )


class CountedLines(ListedLines):
    groups_read = 0

    def read_group(self, index):
        self.groups_read += 1
        return super().read_group(index)


@pytest.fixture
def lines(draw):
    image = cv2.imencode(".png", draw("ab"))[1].tobytes()
    aspects = np.random.default_rng(0).uniform(1, 9, 5000)
    return CountedLines(Line(str(index), image, "ab", aspect) for index, aspect in enumerate(aspects))


def names(plans, count):
    return list(itertools.islice((line.name for plan in plans for line in plan.lines), count))


def test_each_pass_holds_every_line_once_in_a_new_order(lines):
    seen = names(maker().plans(lines, START), 2 * len(lines))
    first, second = seen[: len(lines)], seen[len(lines) :]
    assert len(set(first)) == len(set(second)) == len(lines)
    assert first != second
    assert first != names(maker(seed=1).plans(lines, START), len(lines))


def test_only_a_window_of_the_data_is_held(lines):
    next(maker().plans(lines, START))
    assert lines.groups_read <= 16 < lines.group_count


def test_planning_continues_from_any_position(lines):
    plans = list(itertools.islice(maker().plans(lines, START), 700))
    assert plans[-1].position.window > 4  # into the second pass
    for index in range(0, 690, 53):
        assert (
            list(itertools.islice(maker().plans(lines, plans[index].position), 10))
            == plans[index : index + 10]
        )


def test_background_workers_draw_the_same_batches(lines):
    here, there = (
        itertools.islice(maker().batches(maker().plans(lines, START), workers), 4) for workers in (0, 1)
    )
    assert all(torch.equal(one.images, other.images) for one, other in zip(here, there, strict=True))


def test_batches_are_filled_by_pixels_and_a_very_wide_line_goes_alone():
    widths = [*np.random.default_rng(0).integers(20, 900, 300).tolist(), 9000]
    batches = fill_by_pixels(widths, 4096)
    assert sorted(itertools.chain(*batches)) == list(range(len(widths)))
    assert batches[0] == [300]
    assert all(len(batch) * max(widths[index] for index in batch) <= 4096 for batch in batches[1:])


def test_a_line_with_too_few_frames_is_widened(draw):
    image = cv2.imencode(".png", draw("a"))[1].tobytes()
    batch = maker()[next(maker().plans(ListedLines([Line("narrow", image, "aabb" * 10, 1.0)]), START))]
    frames = batch.host_widths[0] // STRIDE
    log_probs = torch.zeros(1, frames, 3).log_softmax(-1)
    assert ctc_loss(log_probs, [frames], batch).isfinite()
    assert not ctc_loss(log_probs, [frames - 1], batch).isfinite()


def test_ranks_share_the_batches_and_agree_on_where_they_are(lines):
    alone = list(itertools.islice(maker().plans(lines, START), 300))
    ranks = [itertools.islice(share_out(maker().plans(lines, START), rank, 3), 100) for rank in range(3)]
    steps = list(zip(*ranks, strict=True))
    assert [plan.lines for step in steps for plan in step] == [plan.lines for plan in alone]
    assert all(len({(plan.following, plan.step_lines) for plan in step}) == 1 for step in steps)


def test_synthetic_lines_get_their_share(lines):
    extra = ListedLines(Line("synthetic", b"", "ab", 5) for _ in range(900))
    seen = names(maker().plans(lines, START, Admixture(extra, 0.25)), 20_000)
    assert seen.count("synthetic") == pytest.approx(5000, rel=0.02)
