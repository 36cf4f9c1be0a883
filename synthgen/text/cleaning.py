"""What a label may hold: NFC prose with single spaces, and no markup, control characters or excluded text."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator

GAP = "\x00"
"""Stands where something was taken out of a sentence. No line runs across it."""
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED = "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer

_INVISIBLE = re.compile(
    "[\x01-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff]"
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MARKUP_SIGNS = ("{", "}", "[", "]", "<", "&", "_", "\\", "|", "==", "''")
_MARKUP = re.compile(
    r"\{\{|\}\}|\[\[|\]\]|\{\||\|\}|\|\||'''|^==|\{\\[a-z]|\\(?:frac|begin|sum|math[a-z]+|text[a-z]*)\{|<(?:ref|math|table)\b"
)
_TAG = re.compile(
    r"</?(?:a|b|i|u|p|em|strong|span|div|br|su[bp]|small|big|font|nowiki|h\d|li|ul)(?: [^<>]*)?/?>"
)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[0-9a-fA-F]{2,5});")
_FOOTNOTE = re.compile(r"(?:(?<=[.,;:!?\"”)。\]])|(?<=\w\w))\[(?:\d{1,3}|citation needed|note \d+|edit)\]")
_FORMULA = re.compile(r"\b(?:formula|codice)_\d+\b")  # what WikiExtractor leaves in their place
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
_SPLIT_NEGATION = re.compile(r" (?=n't\b)")
_BROKEN_WORD = re.compile(r"\w[-¬=\xad\u2010\u2e17]\s*$")
_WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\W_{IDEOGRAPHS}]+")


def clean(paragraph: str) -> list[str]:
    """The stretches of a paragraph that can become labels."""
    if any(sign in paragraph for sign in _MARKUP_SIGNS):
        paragraph = _TAG.sub("", _ENTITY.sub(lambda entity: html.unescape(entity[0]), paragraph))
        paragraph = _FORMULA.sub(GAP, _FOOTNOTE.sub("", paragraph))
        sentences = re.split(r"(?<=[.!?] )", paragraph)
        paragraph = "".join(GAP if _MARKUP.search(sentence) else sentence for sentence in sentences)
    stretches = [normalise(stretch) for stretch in paragraph.split(GAP)]
    if len(stretches) > 1:
        stretches = [stretch.lstrip(",.;:) ").rstrip("(,; ") for stretch in stretches]
        stretches = [stretch for stretch in stretches if len(stretch) >= 20]
    return [stretch for stretch in stretches if stretch]


def normalise(text: str) -> str:
    if not text.isprintable():
        text = " ".join(_INVISIBLE.sub("", _TERMINAL_COLOUR.sub("", text)).split())
    elif "  " in text:
        text = " ".join(text.split())
    return unicodedata.normalize("NFC", text.strip())


def count_words(text: str) -> int:
    """Where words have no spaces between them, two ideographs count as one."""
    spaced = text.count(" ") + text.count("\n") + bool(text)
    return spaced if 12 * spaced > len(text) else spaced + len(_IDEOGRAPH.findall(text)) // 2


def _with_whole_words(lines: Iterable[str]) -> Iterator[str]:
    """Each line, and also what is left of it without the halves of hyphenated words, which no corpus has."""
    continues = False
    for line in lines:
        yield line
        words, broken = line.split(), bool(_BROKEN_WORD.search(line))
        if (continues or broken) and len(whole := words[continues : len(words) - broken]) >= 3:
            yield " ".join(whole)
        continues = broken


class Exclusion:
    """Cuts given sentences out of text, whatever their case, spacing and punctuation.

    Any `SHINGLE` words in a row from one of them go too, so a quotation in part is also caught.
    Those of one or two words would take everyday words with them, so they must match a whole sentence.
    """

    SHINGLE = 6

    def __init__(self, sentences: Iterable[str]) -> None:
        self._phrases: set[tuple[str, ...]] = set()
        for sentence in _with_whole_words(sentences):
            # IAM's lines.txt parts "don't" as "do n't".
            words = [word.casefold() for word in _WORD.findall(_SPLIT_NEGATION.sub("", normalise(sentence)))]
            starts = range(max(len(words) - self.SHINGLE, 0) + 1)
            self._phrases.update(tuple(words[i : i + self.SHINGLE]) for i in starts if words)
        self._openings = {phrase[:3] for phrase in self._phrases}
        self._has_short = any(len(phrase) < 3 for phrase in self._phrases)

    def finds(self, text: str) -> bool:
        return bool(self._phrases) and any(self._matches(text))

    def keep(self, text: str) -> Iterator[str]:
        kept_from = 0
        for start, stop in sorted(self._matches(text)) if self._phrases else ():
            if start > kept_from and _WORD.search(before := text[kept_from:start]):
                yield before.strip()
            kept_from = max(kept_from, stop)
        if not kept_from or _WORD.search(text, kept_from):
            yield text[kept_from:].lstrip(".,;:!? " if kept_from else "")

    def _matches(self, text: str) -> Iterator[tuple[int, int]]:
        words = [word.casefold() for word in _WORD.findall(text)]
        hits = [
            i
            for i, opening in enumerate(zip(words, words[1:], words[2:], strict=False))
            if opening in self._openings
        ]
        places = [word.span() for word in _WORD.finditer(text)] if hits else []
        for i in hits:
            for stop in range(i + 3, min(i + self.SHINGLE, len(words)) + 1):
                if tuple(words[i:stop]) in self._phrases:
                    yield places[i][0], places[stop - 1][1]
        for sentence in re.finditer("[^.!?]+", text) if self._has_short else ():
            if len(sentence[0]) < 60 and tuple(_WORD.findall(sentence[0].casefold())) in self._phrases:
                yield sentence.span()
