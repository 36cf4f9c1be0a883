"""Resolving what the user asks for into exact fonts, texts and paper pictures, all named by hash."""

import functools
import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from synthgen.core.errors import UserError
from synthgen.core.files import bundled_folder, store_input, stored_input
from synthgen.core.offline import is_offline
from synthgen.core.pictures import open_picture, picture_files
from synthgen.documents.blank_forms import BlankForm, read_blank_form
from synthgen.fonts.catalogue import Catalogue
from synthgen.fonts.library import Font, font_files, stored_fonts, usable_fonts
from synthgen.text.corpus import Corpus, paragraphs_of, prepare_corpus, stored_articles
from synthgen.text.given import store_labels
from synthgen.text.wikipedia import catalogue, fetch_wikipedia, has_wikipedia, wikipedia_folder

Location = str | Path
Locations = Location | Sequence[Location] | None
STARTER_LANGUAGE = "en"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputOptions:
    """What the user names. Whatever is left out is chosen by synthgen."""

    fonts: Locations = None
    """Font files or folders."""
    corpus: Locations = None
    """Files or folders, each optionally as "PATH:WEIGHT"; or "starter", or "wikipedia"."""
    exclude: Locations = None
    """Files of sentences, or labels in any form that the trainer reads, to keep out of the text."""
    paper: Locations = None
    """Pictures of blank paper, or folders of them."""
    lang: str = "en"
    offline: bool = False
    labels: Location | None = None
    """A file whose lines are drawn as they are, in place of a corpus."""
    form: Locations = None
    """For pages: PAGE or ALTO files that mark the fields of blank forms."""

    def __post_init__(self) -> None:
        if self.labels and (self.corpus or self.exclude):
            raise UserError("--labels gives all the text. Leave out --corpus and --exclude.")

    @functools.cached_property
    def excluded(self) -> list[str]:
        if not self.exclude:
            return []
        from synthgen.text.labels import read_labels  # the readers of all formats are slow to import

        return [line for name in listed(self.exclude) for line in read_labels(name, self.offline)]


@dataclass(frozen=True)
class Inputs:
    fonts: tuple[Font, ...]
    corpora: tuple[Corpus, ...]
    papers: tuple[str, ...]
    forms: tuple[BlankForm, ...] = ()

    def describe(self) -> dict[str, Any]:
        """For the manifest: no paths, only names and hashes."""
        facts = ("file", "index", "family", "licence", "sha256")
        return {
            "fonts": [{fact: getattr(font, fact) for fact in facts} for font in self.fonts],
            "corpora": [asdict(corpus) for corpus in self.corpora],
            "papers": list(self.papers),
        } | ({"forms": json.loads(json.dumps(self.forms))} if self.forms else {})

    @classmethod
    def from_cache(cls, described: dict[str, Any]) -> "Inputs":
        for sha256, name in hashes_of(described).items():
            if not stored_input(sha256).exists():
                raise UserError(
                    f"The set was made with {name}, which is not in this machine's cache. "
                    "Name its original inputs with --fonts, --corpus, --paper and --form."
                )
        fonts = (replace(stored_fonts(font["sha256"])[font["index"]], **font) for font in described["fonts"])
        corpora, forms = (
            (Corpus(**c) for c in described["corpora"]),
            map(BlankForm.restored, described.get("forms", ())),
        )
        return cls(tuple(fonts), tuple(corpora), tuple(described["papers"]), tuple(forms))


def hashes_of(described: dict[str, Any]) -> dict[str, str]:
    """Each input's hash, and what to call it in a message."""
    names = {font["sha256"]: f"the font {font['file']}" for font in described["fonts"]}
    names |= {corpus["sha256"]: f"the text {corpus['name']}" for corpus in described["corpora"]}
    names |= dict.fromkeys(described["papers"], "a paper picture")
    names |= {BlankForm.restored(form).picture: "a blank form" for form in described.get("forms", ())}
    if not all(re.fullmatch("[0-9a-f]{64}", sha256) for sha256 in names):
        raise UserError("The manifest's list of inputs is damaged. Restore the manifest.")
    return names


def resolve(options: InputOptions, alone: bool = True) -> Inputs:
    """The inputs of a new set. A rank of a larger job is not `alone`: it neither fetches nor falls back."""
    corpora = resolve_corpora(
        listed(options.corpus or options.labels) or [_default_text(options, alone)], options
    )
    papers, forms = resolve_papers(options.paper), resolve_forms(options.form)
    return Inputs(
        resolve_fonts(options.fonts, alone and not is_offline(options.offline)), corpora, papers, forms
    )


def resolve_fonts(places: Locations, fetch: bool) -> tuple[Font, ...]:
    own, catalogued = find_font_files(places, fetch)
    return tuple(usable_fonts(own + catalogued, ", ".join(listed(places)) or "the catalogue"))


def resolve_papers(places: Locations) -> tuple[str, ...]:
    hashes = set()
    for path in (path for place in listed(places) for path in picture_files(Path(place))):
        content = path.read_bytes()
        open_picture(content, str(path))
        hashes.add(store_input(content))
    return tuple(sorted(hashes))


def resolve_forms(places: Locations) -> tuple[BlankForm, ...]:
    return tuple(read_blank_form(Path(place)) for place in listed(places))


def read_corpus(
    corpus: Locations, *, exclude: Locations = None, lang: str = "en", most: int = 0
) -> Iterator[str]:
    """The cleaned paragraphs that `render` would use. Given `most` bytes, articles are skipped evenly."""
    hashes = [
        each.sha256
        for each in resolve_corpora(listed(corpus), InputOptions(exclude=exclude, lang=lang, offline=True))
    ]
    share = min(most / sum(stored_input(each).stat().st_size for each in hashes), 1) if most else 1
    allowance = 0.0
    for article in (article for each in hashes for article in stored_articles(each)):
        if (allowance := allowance + share * len(article)) >= len(article):
            allowance -= len(article)
            yield from paragraphs_of(article)


def listed(places: Locations) -> list[str]:
    return [str(place) for place in ([places] if isinstance(places, str | Path) else places or ())]


def find_font_files(places: Locations, fetch: bool) -> tuple[list[Path], list[Path]]:
    """The files in the folders, and those that their catalogues list."""
    folders = [Path(place) for place in listed(places)] or [bundled_folder("fonts")]
    own = [file for folder in folders for file in font_files(folder)]
    listings = [Catalogue(folder) for folder in folders]
    for listing in listings if not own else ():
        if not any(entry.pen and not entry.file.exists() for entry in listing.downloads):
            continue
        try:
            if fetch:
                listing.fetch()
            elif not listing.fetched:
                log.warning("Using the built-in fonts only; `synthgen fonts fetch` gets more.")
        except UserError as error:
            log.warning("Going on with the fonts at hand. %s", error)
    return own, [file for listing in listings for file in listing.files()]


def _default_text(options: InputOptions, alone: bool) -> str:
    if has_wikipedia(options.lang):
        return "wikipedia"
    if not alone:
        raise UserError(
            "A rank never downloads or falls back, and no Wikipedia text has been fetched. "
            "Run `synthgen corpus fetch` first, or give --corpus (`--corpus starter` for the built-in text)."
        )
    try:
        fetch_wikipedia(options.lang, offline=options.offline)
    except UserError as error:
        offline = is_offline(options.offline)
        cause = "Offline, with no Wikipedia text fetched." if offline else str(error)
        if has_wikipedia(options.lang):
            log.warning("Using the part that arrived. %s", cause)
        elif options.lang == STARTER_LANGUAGE:
            log.warning("Using the small English starter text. %s", cause)
            return "starter"
        else:
            raise UserError(
                f"There is no text for --lang {options.lang}. {cause} "
                f"Give --corpus, or run `synthgen corpus fetch --lang {options.lang}` online."
            ) from None
    return "wikipedia"


def resolve_corpora(names: Sequence[str], options: InputOptions) -> tuple[Corpus, ...]:
    if options.labels:
        return (store_labels(Path(options.labels)),)
    excluded = [
        name if name.startswith("hf:") else Path(name).resolve().name for name in listed(options.exclude)
    ]
    corpora: dict[str, Corpus] = {}
    for name in names:
        weight = None
        if (weighted := re.fullmatch(r"(.+):(-?[\d.]+)", name)) and not Path(name).exists():
            name, weight = weighted[1], _weight(weighted[2])
        path = Path(name)
        built_in = name if name in ("starter", "wikipedia") and not path.exists() else ""
        if built_in == "starter":
            path = bundled_folder("corpora") / catalogue()["starter"]["folder"]
        elif built_in == "wikipedia":
            path = wikipedia_folder(options.lang)
            if not has_wikipedia(options.lang):
                raise UserError(
                    f"No Wikipedia text is fetched. Run `synthgen corpus fetch --lang {options.lang}`."
                )
        corpus = replace(
            prepare_corpus(path, options.excluded), excluded=excluded, weight=weight, built_in=built_in
        )
        corpus = replace(corpus, name=wikipedia_name(options.lang)) if built_in == "wikipedia" else corpus
        corpora.setdefault(corpus.sha256, corpus)
    return tuple(corpora.values())


def wikipedia_name(lang: str) -> str:
    return f"Wikipedia ({lang})"


def _weight(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise UserError(f"A corpus weight must be a number above zero, not {text}.")
    return float(text)
