"""CUDA graphs against plain passes. These need a real GPU."""

import copy

import numpy as np
import pytest
import torch

import trainer
from trainer.core.devices import place
from trainer.data.batches import collate
from trainer.training.graphs import Graphed

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
LINE_MODELS = [name for name, each in trainer.ARCHITECTURES.items() if each.unit == "lines"]


def random_batch(height, widest, random):
    widths = [widest, *random.integers(100, widest, 7)]
    inks = [random.integers(0, 256, (height, width), np.uint8) for width in widths]
    return collate(inks, [random.integers(1, 12, random.integers(2, 7)) for _ in widths])


def loss_and_gradient(network, batch, dtype):
    network.zero_grad()
    with torch.autocast("cuda", torch.bfloat16, enabled=dtype == "bf16"):
        loss = network.loss(batch)
    (loss * 256).backward()
    return loss.item(), torch.cat([weight.grad.flatten() for weight in network.parameters()])


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
@pytest.mark.parametrize("name", LINE_MODELS)
def test_cuda_graphs_follow_new_lines_shapes_and_weights(name, dtype, on_device):
    torch.manual_seed(0)
    architecture, random = trainer.ARCHITECTURES[name], np.random.default_rng(0)
    plain = architecture.build(12)
    networks = [plain, copy.deepcopy(plain)]
    for network in networks:
        place(network, torch.device("cuda"))
    graphed = Graphed(networks[1])
    for widest in (128, 256, 128, 128, 256):
        batch = on_device(random_batch(architecture.height, widest, random), "cuda")
        (right_loss, right), (loss, found) = (
            loss_and_gradient(each, batch, dtype) for each in (plain, graphed)
        )
        assert loss == pytest.approx(right_loss, rel=0.01)
        assert (found - right).norm() < 0.05 * right.norm()
        with torch.no_grad():
            for first, second in zip(*(network.parameters() for network in networks), strict=True):
                second.copy_(first.add_(torch.randn_like(first), alpha=0.02))


def test_cuda_graphs_draw_new_dropout_for_each_seed(on_device):
    network = trainer.ARCHITECTURES["light-transformer"].build(12).cuda()
    network.set_dropout(0.3)
    graphed, batch = Graphed(network), on_device(random_batch(64, 128, np.random.default_rng(0)), "cuda")
    losses = []
    for seed in (0, 1, 2, 1):
        torch.manual_seed(seed)
        losses.append(loss_and_gradient(graphed, batch, "fp32")[0])
    assert losses[1] == pytest.approx(losses[3], rel=1e-5)
    assert losses[1] != pytest.approx(losses[2], rel=1e-5)


def test_a_gpu_that_runs_out_of_memory_goes_on_in_pieces(shards, tmp_path, caplog):
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((1 << 30) / total)
    try:
        settings = trainer.Training(steps=4, batch_lines=256, validations=1, workers=0, cuda_graphs=True)
        outcome = trainer.pretrain(shards, model="light-transformer", out=tmp_path, settings=settings)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert (outcome.steps, outcome.skipped_steps) == (4, 0) and "ran out of memory" in caplog.text
