"""The networks that read whole pages."""

import cv2
import jiwer
import numpy as np
import pytest
import torch

from synthgen import TOP, PageLine, Region
from synthgen.documents import moved, rectangle
from trainer import ARCHITECTURES, Preprocessing, Recogniser, load
from trainer.core.alphabet import Kind
from trainer.core.page_preprocessing import prepare
from trainer.data.batches import stack_images
from trainer.data.page_batches import collate_pages
from trainer.models.dan_decoder import SECOND_PASS, Queries
from trainer.models.dan_orders import Limits, Token, lessons, write_in_parallel, write_in_sequence
from trainer.models.page_encoders import Mdlstm
from trainer.training.optimiser import Optimiser
from trainer.training.schedule import rate_factor

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]
PAGE_MODELS = [name for name, each in ARCHITECTURES.items() if each.reads_pages]
DANS = [name for name in PAGE_MODELS if "dan" in name]
SLOW_TO_OVERFIT = "weighted-collapse-mdlstm", "weighted-collapse-joined", "faster-dan", "dan-small"
TYPES = {"date": "", "body": ""}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "millions"), [("weighted-collapse-mdlstm", 1.3), ("dan", 7.03), ("faster-dan", 7.03)]
)
def test_parameter_counts(name, millions):
    assert ARCHITECTURES[name].parameter_count() / 1e6 == pytest.approx(millions, rel=0.045)


def test_the_mdlstm_along_diagonals_equals_one_cell_after_another():
    layer, features = Mdlstm(3, 2), torch.randn(2, 4, 5, 3)
    expected = torch.zeros(2, 4, 5, 4, 2)
    for corner, (down, along) in enumerate([(1, 1), (-1, 1), (1, -1), (-1, -1)]):
        states, nothing = {}, torch.zeros(2, 2, 2)
        for row in range(4)[::down]:
            for column in range(5)[::along]:
                (before, cell_before), (above, cell_above) = (
                    states.get(place, nothing) for place in ((row, column - along), (row - down, column))
                )
                gates = layer.entry(features[:, row, column]).chunk(4, -1)[corner]
                new, *rest = (gates + layer.recurrent[corner](torch.cat([before, above], -1))).chunk(5, -1)
                enter, keep, keep_above, show = map(torch.sigmoid, rest)
                cell = (keep * cell_before + keep_above * cell_above) / (keep + keep_above).clamp(
                    min=1
                ) + enter * new.tanh()
                states[row, column] = show * cell.tanh(), cell
                expected[:, row, column, corner] = states[row, column][0]
    torch.testing.assert_close(layer(features), expected.flatten(3))


@torch.no_grad()
def test_collapsing_on_a_line_gives_what_the_line_model_reads_there(draw):
    swift = load("pretrained", "cpu")
    network = swift.grown("", architecture=ARCHITECTURES["weighted-collapse"]).network.eval()
    line, _ = stack_images([Preprocessing(48)(draw("the same words")).copy()])
    page = torch.nn.functional.pad(line, (0, -line.shape[2] % 96, 40, 40))
    features, _ = network.encode(page, [128])
    weights = (torch.arange(16) == (40 + 23.5 - network.first_row) / 8)[None, :, None].expand(
        1, 16, features.shape[2]
    )
    log_probs, _ = network._log_probs(network.collapse(weights, features[0]), [1])
    classes = [each for each in log_probs[0].argmax(-1).unique_consecutive().tolist() if each]
    assert swift.alphabet.decode(classes) == swift.read([draw("the same words")], "greedy")[0] != ""


OPEN, CLOSE, LINE_END, A, B, C = range(1, 7)
BODY = [
    Token(OPEN),
    Token(A, (0, 1)),
    Token(B, (0, 4)),
    Token(LINE_END),
    Token(C, (3, 1)),
    Token(LINE_END),
    Token(CLOSE),
]


def test_faster_dans_positions_are_a_line_and_a_place_in_it():
    taught = sorted((query.line, query.place, query.cls, answer.cls) for query, answer in lessons(BODY, True))
    assert taught == [
        *[(0, 0, 0, OPEN), (0, 1, OPEN, A), (0, 2, A, C), (0, 3, C, CLOSE), (0, 4, CLOSE, 0)],
        *[(1, 0, A, B), (1, 1, B, LINE_END), (2, 0, C, LINE_END)],
    ]


@pytest.mark.parametrize("in_parallel", [False, True])
def test_writing_asks_exactly_what_training_teaches(in_parallel):
    answers, steps = dict(lessons(BODY, in_parallel)), []

    def ask(queries):
        steps.append(queries)
        return [each if each.cls >= A else Token(each.cls) for each in map(answers.pop, queries)]

    limits = Limits(9, 9, 99)
    parts = write_in_parallel(ask, limits) if in_parallel else write_in_sequence(ask, limits, LINE_END)
    assert parts == [BODY[:1], BODY[1:3], BODY[4:5], BODY[6:]] and not answers
    assert len(steps) == (7 if in_parallel else 8)


@pytest.mark.parametrize("name", DANS)
@torch.no_grad()
def test_cached_decoding_equals_the_training_pass(name, thinned):
    """The page has more tokens than DAN's history, and shares its batch with a longer one."""
    network, random = thinned(name).build(7).eval(), np.random.default_rng(0)
    pages = [[Token(OPEN)], [Token(OPEN)]]
    for page, lines in zip(pages, (7, 9), strict=True):
        for row in range(lines):
            page += [
                Token(random.integers(A, C + 1), (row, 2 * column))
                for column in range(random.integers(12, 20))
            ]
            page.append(Token(LINE_END))
    cells = torch.randn(2, 9, 40, network.head.in_features)
    queries, classes, _, _ = network.teach(pages, cells.device)
    at_once = network.decoder(queries, network.decoder.start(cells))
    memory, real = network.decoder.start(cells[:1]), classes[0] >= 0
    assert real.sum() > 110
    for time in queries.times[0, real].unique():
        (members,) = torch.where(queries.times[0] == time)
        wide = bool(members[0] < queries.wide)
        own = Queries(*(each[:1, members] for each in queries[:6]), wide * len(members))
        step = network.decoder.step(own, memory, int(time))
        pointers = (
            at_once.wide_pointers[:1, members]
            if wide
            else at_once.window_pointers[:1, members - queries.wide]
        )
        torch.testing.assert_close(step.scores, at_once.scores[:1, members], atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(step[1 if wide else 2], pointers, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["dan", "faster-dan"])
def test_injected_errors_hit_a_fifth_of_the_input(name):
    network, kinds = (
        ARCHITECTURES[name].build(7),
        [Kind.END, Kind.OPENING, Kind.CLOSING, Kind.LINE_END] + [Kind.CHARACTER] * 96,
    )
    classes = torch.tensor([0, OPEN, A]).repeat(3000, 1)
    changed = network._corrupt(Queries(*[classes] * 6, 3), kinds).classes
    shares = (changed != classes).float().mean(0).tolist()
    assert shares == pytest.approx([0, 0.2 * (name == "dan"), 0.2], abs=0.025)
    assert (changed[:, 2] < A).any() == (name == "dan")


def test_the_second_pass_sees_every_line_up_to_its_own_place_but_not_the_start(thinned):
    times = torch.tensor([[0, 1, SECOND_PASS, SECOND_PASS + 1, SECOND_PASS]])
    seen = thinned("faster-dan").build(7).decoder.mask(times)[0, 0] == 0
    assert seen.int().tolist() == [
        [1, 0, 0, 0, 0],
        [1, 1, 0, 0, 0],
        [0, 1, 1, 0, 1],
        [0, 1, 1, 1, 1],
        [0, 1, 1, 0, 1],
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_TO_OVERFIT)) for name in PAGE_MODELS]
)
def test_overfits_two_pages_and_stops_after_each_ones_last_line(name, device, draw, on_device, thinned):
    architecture, pictures, layouts, prepared = thinned(name), [], [], []
    for texts in (["one", "hello", "we"], ["now", "whole"]):
        pictures.append(np.full((64 * len(texts), 130), 240, np.uint8))
        lines = []
        for row, text in enumerate(texts):
            pictures[-1][64 * row : 64 * row + 48, : draw(text).shape[1]] = draw(text)
            lines.append(
                PageLine(text, rectangle(0, 64 * row, draw(text).shape[1], 64 * row + 48), np.empty(0))
            )
        ink, affine = prepare(pictures[-1], architecture.height)
        lines = [line._replace(polygon=moved(line.polygon, affine)) for line in lines]
        layouts.append(
            [Region("date", TOP, np.empty(0), lines[:1]), Region("body", TOP, np.empty(0), lines[1:])]
        )
        prepared.append((ink, layouts[-1]))
    swift, steps = load("pretrained", "cpu"), 220 if "mdlstm" in name else 100
    if architecture.can_start_from(swift.architecture):
        model, steps = swift.grown("", TYPES, architecture).to(torch.device(device)), 70
    else:
        model = Recogniser.untrained(architecture, "onehlw", TYPES).to(torch.device(device))
    batch = collate_pages(prepared, model.alphabet, architecture.height, model.network.stride)
    optimiser = Optimiser(model.network, 0, torch.float32)
    for step in range(steps):
        loss = model.network.loss(on_device(batch, device))
        loss.backward()
        optimiser.step(loss, max(architecture.learning_rate, 4e-3) * rate_factor(step / steps))
    read = model.read(pictures, "attention" if architecture.writes_tags else "greedy")
    assert [text.count("\n") for text in read] == [2, 1]
    assert jiwer.cer(["one\nhello\nwe", "now\nwhole"], read) < 0.1
    found = model.read_page(pictures[0])
    if architecture.writes_tags:
        assert [(each.type, len(each.lines)) for each in found.regions] == [("date", 1), ("body", 2)]
    for row, line in enumerate(line for region in found.regions for line in region.lines):
        assert cv2.pointPolygonTest(line.polygon.astype(np.int32), (30, 64 * row + 26), True) > -8
