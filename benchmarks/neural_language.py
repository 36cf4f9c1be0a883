"""Compare two small neural character models with the included English n-grams, on IAM's training labels.

    python benchmarks/neural_language.py TEXT... [--minutes 2]

At a byte for each weight, one would be as large as the n-grams. The other is a small LSTM. They are timed on
thousands of characters at once, which a beam search could not do.
"""

import argparse
import re
import time

import numpy as np
import torch
from torch import Tensor, nn

import synthgen
from trainer.core.alphabet import Alphabet
from trainer.data.sources.real import open_real
from trainer.decoding.beam import Languages, costs_of
from trainer.decoding.included import FOLDER, included_language

ALPHABET = Alphabet().grown("".join(map(chr, range(32, 127))))
CLASSES, LENGTH, BATCH = ALPHABET.class_count, 128, 32


class HashedContexts(nn.Module):
    """A vector for each of the last one to six characters, looked up by their hash."""

    def __init__(self, size: int, width: int = 32, orders: int = 6) -> None:
        super().__init__()
        self.orders, self.table = orders, nn.EmbeddingBag(size // width, width, mode="sum")
        self.head = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, CLASSES))
        nn.init.normal_(self.table.weight, std=0.02)

    def forward(self, classes: Tensor) -> Tensor:
        hashes = [torch.zeros_like(classes)]
        for _ in range(self.orders):
            hashes.append((nn.functional.pad(hashes[-1], (1, -1)) * 1_000_003 + classes) % (2**31 - 1))
        rows = torch.stack(hashes[1:], -1).flatten(0, 1) % self.table.num_embeddings
        return self.head(self.table(rows)).unflatten(0, classes.shape)


class Recurrent(nn.Module):
    def __init__(self, units: int = 64) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(CLASSES, 24), nn.Linear(units, CLASSES)
        self.cell = nn.LSTM(24, units, batch_first=True)

    def forward(self, classes: Tensor) -> Tensor:
        return self.head(self.cell(self.embedding(classes))[0])


def encoded(paragraphs: list[str]) -> Tensor:
    """All digits are one, as they are to the n-grams."""
    text = re.sub(r"\d", "1", " ".join(each for each in paragraphs if each.isascii() and each.isprintable()))
    return torch.tensor(ALPHABET.encode(text))


def losses(model: nn.Module, pieces: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(pieces[:, :-1]).mT, pieces[:, 1:], reduction="none")


def train(model: nn.Module, text: Tensor, seconds: float) -> int:
    """Returns how many characters it has seen."""
    optimiser, began, steps = torch.optim.Adam(model.parameters(), fused=True), time.process_time(), 0
    while (left := 1 - (time.process_time() - began) / seconds) > 0:
        optimiser.param_groups[0]["lr"], steps = 0.01 * left, steps + 1
        starts = torch.randint(len(text) - LENGTH, (BATCH, 1))
        losses(model, text[starts + torch.arange(LENGTH)]).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
    return steps * BATCH * LENGTH


def report(name: str, size: int, costs_of_labels) -> None:
    began = time.process_time()
    costs = np.asarray(costs_of_labels())
    each = 1e6 * (time.process_time() - began) / costs.size
    print(f"{name}: {size / 1e6:.2f} MB, {costs.mean() / np.log(2):.2f} bits and {each:.2f} µs a character")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("texts", nargs="+")
parser.add_argument("--minutes", type=float, default=2)
options = parser.parse_args()
torch.manual_seed(0)
text, labels = (
    encoded(list(synthgen.read_corpus(options.texts))),
    encoded(list(open_real("iam").split("train").texts())),
)
ngrams, size = Languages.of([included_language("en")], ALPHABET), (FOLDER / "en.npz").stat().st_size
costs_of(ngrams, labels[:9].numpy())  # loading is not timed
report("n-grams", size, lambda: costs_of(ngrams, labels.numpy()))
for model in (HashedContexts(size), Recurrent()):
    seen, weights = train(model, text, 60 * options.minutes), sum(each.numel() for each in model.parameters())
    with torch.no_grad():
        name, pieces = f"{type(model).__name__}, after {seen:,} characters", labels.unfold(0, 1025, 1024)
        report(
            name,
            weights,
            lambda model=model, pieces=pieces: torch.cat([losses(model, each) for each in pieces.split(16)]),
        )
