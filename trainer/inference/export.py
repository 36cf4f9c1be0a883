"""Files to hand on: a model as ONNX or at half the size, and a language model from any text."""

import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn

import synthgen
from synthgen import UserError, atomic_path, refuse_existing
from trainer.data.batches import WIDTH_STEP
from trainer.decoding.ngrams import ORDER, LanguageModel
from trainer.inference.inputs import Paths
from trainer.inference.loading import is_detector, load, load_detector
from trainer.inference.model_file import (
    ModelFile,
    write_detector,
    write_language,
)
from trainer.inference.recogniser import Recogniser
from trainer.models.network import Network

MOST_CHARACTERS, MOST_NGRAMS, HIGHEST_ORDER = 20_000_000, 3_000_000, 12


def learn_language(
    corpus: Paths, out: str | Path, *, exclude: Paths = (), lang: str = "en", order: int = ORDER
) -> LanguageModel:
    """Write a character n-gram model of any text that synthgen reads. A large corpus is sampled evenly."""
    if not 1 <= order <= HIGHEST_ORDER:
        raise UserError(f"--order is {order}. Give a number from 1 to {HIGHEST_ORDER}.")
    refuse_existing(Path(out))
    corpus, exclude = ([each] if isinstance(each, str | Path) else list(each) for each in (corpus, exclude))
    paragraphs = synthgen.read_corpus(corpus, exclude=exclude, lang=lang, most=MOST_CHARACTERS)
    language = LanguageModel.learn(paragraphs, order, MOST_NGRAMS, MOST_CHARACTERS)
    write_language(language, Path(out))
    return language


def export(model: str | Path, out: str | Path, *, lm: str | Path | None = None) -> None:
    """Write FILE.onnx for other runtimes, or FILE.safetensors with 16-bit weights and the language models."""
    out = Path(out)
    if out.suffix.lower() not in (".onnx", ".safetensors"):
        raise UserError(f"Cannot export to {out}. Give --out a name that ends in .onnx or .safetensors.")
    refuse_existing(out)
    if is_detector(model):
        if lm or out.suffix.lower() == ".onnx":
            raise UserError(f"{model} is a line detector. Export it as .safetensors, and without --lm.")
        write_detector(load_detector(model, "cpu"), out, {}, {}, half=True)
        return
    recogniser = load(model, "cpu", lm)
    if out.suffix.lower() == ".onnx":
        _write_onnx(recogniser, out)
    else:
        ModelFile(recogniser).write(out, half=True)


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
        # Networks count on batches being padded to a round width. Here that is not left to the caller.
        columns = torch.sym_max((images.shape[2] + WIDTH_STEP - 1) // WIDTH_STEP, 2) * WIDTH_STEP
        padding = cast(int, columns - images.shape[2])
        _, log_probs, inside = self.network(nn.functional.pad(images, (0, padding)), widths)
        return log_probs, inside.sum(1)


def _write_onnx(recogniser: Recogniser, out: Path) -> None:
    if recogniser.architecture.reads_pages:
        raise UserError(
            f"Only line models go to ONNX. Export {recogniser.architecture.name} as .safetensors."
        )
    if "greedy" not in recogniser.decoders:
        raise UserError(
            f"{recogniser.architecture.name} has no CTC head to export. Train a model that has one."
        )
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise UserError("ONNX needs more packages. Install synthgen with its [onnx] extra.") from None
    example = (
        torch.zeros(3, recogniser.preprocessing.height, 400, dtype=torch.uint8),
        torch.tensor([400, 300, 200]),
    )
    graph = _Graph(cast(Network, recogniser.network)).to(memory_format=torch.contiguous_format).eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph,
            example,
            input_names=["images", "widths"],
            output_names=["log_probs", "frames"],
            dynamic_shapes=({0: "lines", 2: "width"}, {0: "lines"}),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(
        alphabet=json.dumps(["", *recogniser.alphabet.characters]),
        preprocessing=json.dumps(asdict(recogniser.preprocessing)),
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(out) as temporary:
        temporary.write_bytes(program.model_proto.SerializeToString())
