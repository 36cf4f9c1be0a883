"""What some sets hold out for validation and testing, so that training on other sets can avoid it."""

from collections.abc import Iterable
from pathlib import Path

from synthgen.shards.manifest import HELD_OUT_FONTS
from synthgen.shards.reader import Origin, Shards
from synthgen.text.cleaning import Exclusion

_SHORTEST_SENTENCE = 25


class HeldOut:
    """The font families, articles and sentences of the validation and test splits of these sets.

    Sentences count too, because the same text can come under another name.
    """

    def __init__(self, folders: Iterable[str | Path]) -> None:
        self._families: set[str] = set()
        self._articles: set[str] = set()
        texts = []
        for folder in folders:
            manifest = Shards(folder).manifest
            held_out = manifest.inputs.get(HELD_OUT_FONTS, {})
            for places in held_out.values():
                self._families.update(
                    manifest.inputs["fonts"][place]["family"].casefold() for place in places
                )
            for shards in (Shards(folder, split) for split in manifest.lines if split != "train"):
                for origin in (each for group in range(shards.group_count) for each in shards.origins(group)):
                    # Only the oldest sets do not list the fonts that they hold out.
                    self._families.update(() if held_out else origin.family.casefold().split("\n"))
                    self._articles.update(origin.articles)
                    texts.append(origin.text)
        # A line of a few words is in any text.
        self._sentences = Exclusion(text for text in texts if len(text) >= _SHORTEST_SENTENCE)

    def covers(self, origin: Origin) -> bool:
        return (
            not self._families.isdisjoint(origin.family.casefold().split("\n"))
            or not self._articles.isdisjoint(origin.articles)
            or self._sentences.finds(origin.text)
        )
