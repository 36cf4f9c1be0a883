"""Every registered line model, and the losses."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from trainer import ARCHITECTURES, Recogniser
from trainer.data.batches import collate, stack_images
from trainer.models.blocks import BatchNorm, Neighbours, Recurrent
from trainer.models.losses import characters_in, ctc_loss, next_class_losses, weighted_ctc_loss
from trainer.training.optimiser import Optimiser
from trainer.training.schedule import rate_factor

SLOW_TO_OVERFIT = "g-cnn", "easter-5x3", "swift-deep", "light-transformer-ce"
LINE_MODELS = [name for name, each in ARCHITECTURES.items() if each.unit == "lines"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs MPS")),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def noise(height, widths):
    return [np.random.default_rng(width).integers(0, 256, (height, width), np.uint8) for width in widths]


PUBLISHED_MILLIONS = {
    "light-transformer": 6.9,
    "light-transformer-ce": 6.9,
    "light-transformer-encoder": 3.2,
    "large-transformer": 28,
    "crnn": 1.7,
    "easter-3x3": 1.0,
    "easter-5x3": 5.3,
    "cnn-blstm": 4.1,
    "cnn-dense": 1.5,
    "g-cnn": 6.9,
}


@pytest.mark.parametrize(("name", "millions"), PUBLISHED_MILLIONS.items())
def test_parameter_counts(name, millions):
    assert ARCHITECTURES[name].parameter_count() / 1e6 == pytest.approx(millions, rel=0.045)


def test_with_cross_entropy_alone_ctc_teaches_only_its_own_head(tiny_transformer):
    network = replace(tiny_transformer, sizes={**tiny_transformer.sizes, "ctc_weight": 0}).build(5)
    batch, gradients = collate(noise(32, [90, 150]), [[1, 2], [3, 4, 4]]), []
    for _ in range(2):
        gradients.append(torch.autograd.grad(network.loss(batch), list(network.stem.parameters())))
        torch.nn.init.normal_(network.head.weight)
    torch.testing.assert_close(*gradients)


def test_the_blstm_is_torchs_own_on_a_line_without_padding():
    ours, theirs = Recurrent(5, 4, 1), torch.nn.LSTM(5, 4, batch_first=True, bidirectional=True)
    reverse = {f"{name}_reverse": weight for name, weight in ours.backwards[0].state_dict().items()}
    theirs.load_state_dict(ours.forwards[0].state_dict() | reverse)
    frames = torch.randn(1, 9, 5)
    torch.testing.assert_close(ours(frames, torch.arange(9)[None] < 6)[:, :6], theirs(frames[:, :6])[0])


def outputs_and_gradients(layer, features, above):
    output = layer(features := features.clone().requires_grad_())
    gradients = torch.autograd.grad(output, [features, *layer.parameters()], above.to(output.dtype))
    return [each.float() for each in (output, *gradients)]


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", [(4, 16, 3, 10), (3, 5, 1, 7)])
def test_our_batch_norm_in_bf16_is_torchs_own(shape, relu):
    ours, theirs = BatchNorm(shape[1], relu), torch.nn.BatchNorm2d(shape[1])
    torch.nn.init.normal_(ours.weight), torch.nn.init.normal_(ours.bias)
    theirs.load_state_dict(ours.state_dict())
    features, above = (2 * torch.randn(shape) + 1).bfloat16(), torch.randn(shape).bfloat16()
    reference = torch.nn.Sequential(theirs, *[torch.nn.ReLU()] * relu)
    torch.testing.assert_close(
        outputs_and_gradients(ours, features, above),
        outputs_and_gradients(reference, features.float(), above),
        atol=1e-3,
        rtol=5e-3,
    )
    torch.testing.assert_close(list(ours.buffers())[:2], list(theirs.buffers())[:2])


@pytest.mark.parametrize("frames", [2, 11])
def test_our_depthwise_convolution_is_torchs_own(frames):
    ours, theirs = Neighbours(6, bias=True), torch.nn.Conv2d(6, 6, (1, 7), padding=(0, 3), groups=6)
    theirs.load_state_dict(ours.state_dict())
    features, above = torch.randn(2, 3, frames, 6)
    expected = outputs_and_gradients(theirs, features.mT[:, :, None], above.mT[:, :, None])
    expected[:2] = (each[:, :, 0].mT for each in expected[:2])
    torch.testing.assert_close(outputs_and_gradients(ours, features, above), expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_TO_OVERFIT)) for name in LINE_MODELS]
)
def test_overfits_a_few_lines(name, device, draw, on_device, thinned):
    if name == "large-transformer" and device == "cpu":
        pytest.skip("the light Transformer's code, at a size that takes minutes on a CPU")
    texts, steps = ["hello", "we"] if name == "g-cnn" else ["hello", "old 42", "we"], 40
    pictures = [draw(text) for text in texts]
    architecture = thinned(name) if device == "cpu" and name not in SLOW_TO_OVERFIT else ARCHITECTURES[name]
    model = Recogniser.untrained(architecture, "".join(texts)).to(torch.device(device))
    batch = collate(list(map(model.preprocessing, pictures)), list(map(model.alphabet.encode, texts)))
    optimiser = Optimiser(model.network, 0, torch.float32)
    for step in range(steps):
        loss = model.network.loss(on_device(batch, device))
        loss.backward()
        optimiser.step(loss, model.architecture.learning_rate * rate_factor(step / steps))
    for decoder in model.decoders:
        assert model.read(pictures, decoder) == texts


@pytest.mark.parametrize("name", LINE_MODELS)
@torch.no_grad()
def test_a_line_reads_the_same_alone_and_in_a_batch(name):
    network = ARCHITECTURES[name].build(12)
    inks = noise(ARCHITECTURES[name].height, [33, 64, 95, 200])
    for _ in range(20):
        network(*stack_images(inks[:2]))  # running statistics under which blank paper is not zero
    network.eval()
    _, together, inside = network(*stack_images(inks))
    for index, ink in enumerate(inks):
        _, alone, alone_inside = network(*stack_images([ink]))
        torch.testing.assert_close(alone[alone_inside], together[index][inside[index]], atol=1e-4, rtol=1e-4)
    if {"joint", "attention"} & set(network.decoders):
        apart = [network.spell(*network(*stack_images([ink])))[0] for ink in inks]
        assert network.spell(*network(*stack_images(inks))) == apart


def test_cached_decoding_equals_the_training_pass(tiny_transformer):
    network = tiny_transformer.build(9).eval()
    encoded = network(*stack_images(noise(32, [90, 150])))
    previous = torch.randint(9, (2, 7))
    at_once = network.decoder(previous, network.decoder.start(*encoded))
    with torch.no_grad():
        memory = network.decoder.start(*encoded)
        one_by_one = torch.cat([network.decoder(column, memory) for column in previous.split(1, dim=1)], 1)
    torch.testing.assert_close(one_by_one, at_once)


def test_growing_the_alphabet_keeps_what_was_learned(tiny_transformer):
    small = Recogniser.untrained(tiny_transformer, "abc")
    grown = small.grown("aé!")
    assert grown.alphabet.characters == "abc!é"
    assert grown.network.decoder.head.out_features == grown.network.head.out_features == 6
    for before, after in zip(small.network.parameters(), grown.network.parameters(), strict=True):
        assert torch.equal(after[: len(before)], before)


LABELS, FRAMES = [[1, 2, 2], [3]], [9, 5]
BATCH = collate(noise(8, [8, 8]), LABELS)


def gradient(loss, *arguments):
    scores = torch.randn(2, 9, 6, generator=torch.Generator().manual_seed(0), requires_grad=True)
    return torch.autograd.grad(loss(scores.log_softmax(-1), FRAMES, BATCH, *arguments), scores)[0]


def test_evenly_weighted_ctc_has_half_the_gradient_of_torchs_ctc():
    def reference(log_probs, frames, _):
        total = functional.ctc_loss(
            log_probs.transpose(0, 1), torch.tensor([1, 2, 2, 3]), frames, [3, 1], reduction="sum"
        )
        return total / 6

    torch.testing.assert_close(gradient(ctc_loss), gradient(reference))
    torch.testing.assert_close(gradient(weighted_ctc_loss, 0.5), gradient(reference) / 2)


def test_weighted_ctc_weighs_character_frames_above_blank_ones():
    scores = torch.randn(1, 3, 2, requires_grad=True)
    batch = collate(noise(8, [8]), [[1, 1]])  # its only alignment is character, blank, character
    (plain,) = torch.autograd.grad(ctc_loss(scores.log_softmax(-1), [3], batch), scores)
    (weighted,) = torch.autograd.grad(weighted_ctc_loss(scores.log_softmax(-1), [3], batch, 0.7), scores)
    torch.testing.assert_close(weighted, plain * torch.tensor([[0.7], [0.3], [0.7]]))


def test_cross_entropy_covers_each_lines_end_and_no_padding():
    scores = torch.randn(2, BATCH.labels.shape[1], 4)
    expected = functional.cross_entropy(
        torch.cat([scores[0, :4], scores[1, :2]]), torch.tensor([1, 2, 2, 0, 3, 0])
    )
    torch.testing.assert_close(next_class_losses(scores, BATCH.labels).sum() / characters_in(BATCH), expected)
