"""The running prose of a Wikipedia article, from its markup or from text that others extracted."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from synthgen.text.cleaning import GAP

_END_MATTER = re.compile(
    r"(?:references|notes|footnotes|sources|bibliography|further reading|external links|see also"
    r"|other websites|notes et références|références|bibliographie|liens externes|voir aussi"
    r"|einzelnachweise|literatur|weblinks"
    r"|referencias|enlaces externos|примечания|литература|ссылки|مراجع|المراجع|参考文献|参考资料|सन्दर्भ)[ .]*",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?:。！？؟।۔։።;។။།\u0e01-\u0eff][\"'”’»)」\s]*$")
_CITATION = re.compile(r"\bISBN\b|\bdoi:|https?://|\bRetrieved (?:on )?\w+ \w+|\bpp\. \d")
_EMPTIED_BRACKETS = re.compile(r" ?[(（][\s,;:，；\x00]*[)）]|(?<=\()[\s,;\x00]+")
_UNSEEN = re.compile(r"<!--.*?-->|<ref\b[^<>]*/>|<ref\b[^<>]*>.*?</ref\s*>|'{2,5}|__[A-Z]+__", re.DOTALL)
_TABLE_EDGE = re.compile(r"^[:\s]*(\{\||\|\}(?!\}))")
_INLINE_TAGS = re.compile("b|i|u|em|strong|span|small|big|abbr|cite|font|blockquote|p")


def prose(lines: Iterable[str]) -> Iterator[str]:
    """Whole paragraphs only: headings, list items, table cells and the closing sections are left out."""
    for line in lines:
        if _END_MATTER.fullmatch(line.strip("= \r\n")):
            return
        is_paragraph = len(line.encode(errors="replace")) >= 40 and line[0] not in " *#;:|!=•"
        if is_paragraph and _SENTENCE_END.search(line[-12:]) and not _CITATION.search(line):
            yield _EMPTIED_BRACKETS.sub("", line)


def strip_markup(wikitext: str) -> list[str]:
    import mwparserfromhell  # only dumps pay for loading it

    parsed = mwparserfromhell.parse(_UNSEEN.sub("", wikitext), skip_style_tags=True)
    lines, depth = [], 0
    for line in _visible(parsed).split("\n"):
        if edge := _TABLE_EDGE.match(line):  # a table that the parser gave up on
            depth = max(depth + (1 if edge[1] == "{|" else -1), 0)
        elif not depth:
            lines.append(line.rstrip(GAP + " "))
    return lines


def _visible(wikicode: Any) -> str:
    parts = []
    for node in wikicode.nodes:
        kind = type(node).__name__
        if kind in ("Text", "Heading"):
            parts.append(str(node))
        elif kind == "HTMLEntity":
            parts.append(node.normalize())
        elif kind == "Wikilink" and not re.match(
            r"[^:]+:\S|.*\.(?:jpe?g|png|svg|gif)\s*$", str(node.title), re.I
        ):
            parts.append(_visible(node.text or node.title))
        elif kind == "ExternalLink" and node.title:
            parts.append(_visible(node.title))
        elif kind == "Tag" and _INLINE_TAGS.fullmatch(str(node.tag).lower()) and node.contents:
            parts.append(_visible(node.contents))
        elif kind == "Tag" and node.wiki_markup in ("*", "#", ";", ":"):
            parts.append("*")
        else:
            parts.append(GAP)
    return "".join(parts)
