"""Synthetic lines that look like a user's, in their language. Their labels are true, so they anchor self-training."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import synthgen
from synthgen import UserError
from trainer.core.settings import LANGUAGES
from trainer.data.lines import JoinedLines, LineSource
from trainer.data.sources.synthetic import RenderedLines
from trainer.decoding.babble import babble
from trainer.decoding.included import included_language
from trainer.inference.found_lines import FoundLine
from trainer.inference.recogniser import Recogniser

_MEASURED_LINES, _LEAST_ASPECT = 120, 4
_RECIPES = {"de": ["cursive", "kurrent"]}
_TEXT_CHARACTERS = 300_000


def lookalikes(
    lines: Sequence[FoundLine], model: Recogniser, lang: str, recipe: str | Path | None, seed: int
) -> LineSource | None:
    """None if no hand can write the model's language."""
    language = included_language(lang) if lang in LANGUAGES else next(iter(model.languages[-1:]), None)
    if language is None:
        return None
    letters, long = model.alphabet.letters, [line for line in lines if line.aspect >= _LEAST_ASPECT]
    with tempfile.TemporaryDirectory() as folder:
        for number, line in enumerate(long[:: len(long) // _MEASURED_LINES + 1]):
            Path(folder, f"{number}.jpg").write_bytes(line.jpeg)
        (text := Path(folder, "text.txt")).write_text(
            babble(language, letters, _TEXT_CHARACTERS, seed), "utf-8"
        )
        sources = []
        for name in [recipe] if recipe else _RECIPES.get(lang, ["cursive"]):
            own = synthgen.Recipe.of(name).updated({"height": model.preprocessing.height})
            with suppress(UserError):  # too few lines to measure
                own = synthgen.fit(folder, recipe=own).recipe
            with suppress(UserError):
                own = own.updated({"text": {"alphabet": letters}})
                sources.append(
                    RenderedLines(synthgen.SyntheticLines(recipe=own, corpus=text, seed=seed, offline=True))
                )
    return JoinedLines(sources) if sources else None
