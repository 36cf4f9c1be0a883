"""Synthetic lines that look like a user's, in their language. Their labels are true, so they anchor self-training."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import synthgen
from synthgen import UserError
from trainer.core.settings import LANGUAGES
from trainer.data.lines import LineSource
from trainer.data.sources.synthetic import RenderedLines
from trainer.decoding.babble import babble
from trainer.decoding.included import included_language
from trainer.inference.found_lines import FoundLine
from trainer.inference.recogniser import Recogniser

_MEASURED_LINES, _LEAST_ASPECT = 120, 4
_TEXT_CHARACTERS = 300_000


def lookalikes(
    lines: Sequence[FoundLine], model: Recogniser, lang: str, recipe: str | Path, seed: int
) -> LineSource | None:
    """None if no hand can write the model's language."""
    language = included_language(lang) if lang in LANGUAGES else next(iter(model.languages[-1:]), None)
    if language is None:
        return None
    letters = model.alphabet.letters
    wanted = synthgen.Recipe.of(recipe).updated({"height": model.preprocessing.height})
    with tempfile.TemporaryDirectory() as folder:
        long = [line for line in lines if line.aspect >= _LEAST_ASPECT]
        for number, line in enumerate(long[:: len(long) // _MEASURED_LINES + 1]):
            Path(folder, f"{number}.jpg").write_bytes(line.jpeg)
        with suppress(UserError):  # too few lines to measure
            wanted = synthgen.fit(folder, recipe=wanted).recipe
        (text := Path(folder, "text.txt")).write_text(
            babble(language, letters, _TEXT_CHARACTERS, seed), "utf-8"
        )
        try:
            wanted = wanted.updated({"text": {"alphabet": letters}})
            return RenderedLines(synthgen.SyntheticLines(recipe=wanted, corpus=text, seed=seed, offline=True))
        except UserError:
            return None
