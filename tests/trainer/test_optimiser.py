import copy

import numpy as np
import pytest
import torch

from trainer import Training
from trainer.data.batches import collate
from trainer.data.windows import Piece
from trainer.training.config import RunConfig
from trainer.training.hardware import Hardware
from trainer.training.optimiser import Optimiser, orthogonalise
from trainer.training.schedule import Budget
from trainer.training.updater import Updater

BATCH = collate([np.random.default_rng(0).integers(0, 256, (32, 96), np.uint8)] * 2, [[1, 2], [3]])


def step(network, optimiser, batch=BATCH):
    loss = network.loss(batch)
    loss.backward()
    optimiser.step(loss, 1e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_comes_close_to_the_svd(shape, dtype):
    matrices = 1e-3 * torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrices.to(dtype)) - left @ right, ord=2).max() < 0.3
    assert not orthogonalise(torch.zeros(1, *shape, dtype=dtype)).any()


def test_the_other_weights_move_as_under_torchs_adam(tiny_easter):
    network = tiny_easter.build(4)
    twin = network.head.bias.detach().clone().requires_grad_()
    ours, torchs = Optimiser(network, 0.1, torch.float32), torch.optim.Adam([twin], 1e-2, (0.9, 0.99))
    for _ in range(5):
        network.head.bias.grad = twin.grad = torch.rand(4) / 4
        torchs.step()
        ours.step(torch.tensor(1.0), 1e-2)
    torch.testing.assert_close(network.head.bias, twin)


def test_a_step_that_is_not_finite_changes_nothing_and_is_counted(tiny_transformer):
    network = tiny_transformer.build(4)
    optimiser = Optimiser(network, 0.1, torch.float32)
    step(network, optimiser)
    before = copy.deepcopy(network.state_dict() | optimiser.state)
    with network.stem.layers[0][0].register_forward_hook(lambda _, __, output: output * torch.nan):
        step(network, optimiser)
    for name, tensor in (network.state_dict() | optimiser.state).items():
        assert not tensor.is_floating_point() or torch.equal(tensor, before[name]), name
    assert (optimiser.state["skipped"], optimiser.state["skipped_in_a_row"]) == (1, 1)
    step(network, optimiser)
    assert (optimiser.state["skipped"], optimiser.state["skipped_in_a_row"]) == (1, 0)


@pytest.mark.parametrize("model", ["tiny_easter", "tiny_transformer"])
def test_a_step_never_asks_for_a_tensors_value(model, request):
    network = request.getfixturevalue(model).build(4)
    network.set_dropout(0.1)
    optimiser = Optimiser(network, 0.1, torch.float32)
    with RefuseToWait():
        step(network, optimiser)


class RefuseToWait(torch.overrides.TorchFunctionMode):
    """Fails on the calls that would make the host wait for a GPU."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        assert function.__name__ not in {
            "item",
            "tolist",
            "__bool__",
            "__float__",
            "__int__",
            "nonzero",
        }
        return function(*arguments, **(keywords or {}))


@pytest.mark.parametrize("replicas", [1, 2])
def test_pieces_count_by_their_share(replicas, tiny_easter):
    network, hardware = tiny_easter.build(4), Hardware.choose(Training(device="cpu", precision="fp32"))
    config = RunConfig(Budget(1, "steps"), 1e-2, 2, "none", 1, 0, 1, 0, 0, 0, True)
    torch.nn.init.ones_(network.head.bias)
    updater = Updater(network, lambda own, factor: factor * own.head.bias[0], config, hardware, replicas)
    loss = updater.gradients([Piece(lambda: 4.0, 0.25), Piece(lambda: -2.0, 0.75)], 0)
    updater.optimiser.step(loss, 1e-2)
    assert loss == -0.5 and network.head.bias[0] > 1
