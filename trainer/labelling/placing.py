"""Placing a transcript on the lines of a page, by the model's probabilities and not by its reading.

A passage's gain on a line says how much better the ink fits it than it would fit any text. The best chain of passages
through the page is found forwards and backwards, which also shows how much worse every other start and end would be.
All scores are in nats.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from synthgen import compiled
from synthgen.core.bidi import has_right_to_left
from trainer.core.alphabet import BLANK, Alphabet
from trainer.decoding.ngrams import Array
from trainer.labelling.transcripts import Transcript, plain_letter

_WITHIN, _BETWEEN, _UNKNOWN, _HYPHEN, _LETTERS = range(5)
"""The columns of a line's evidence: no letter inside a word or between two, any letter, a hyphen, and each letter."""
_HYPHENS = "-=¬⸗‐"
_NEVER = -1e9  # compiled code assumes that there is no infinity
_TRUST = 0.7  # models are too sure of themselves on a strange hand
_RIVALS, _RIVALS_COST = 8, 3.2  # the most that the next likeliest letters cost on average
_GOOD_FIT = 1.0  # the gain of a letter
_FLOOR = -6.0  # of a frame
_STRAY_SPACE = 0.03  # the probability of a gap inside a word
_LETTER_GAIN = 1.9  # what a letter would cost if it had to be guessed
# The costs of going on anywhere, of leaving out up to `_NEAR` letters, of a line without text, and of half a break.
_JUMP, _OMISSION, _NEAR, _SKIP, _BROKEN_WORD = 14.0, 8.0, 8, 2.0, 3.0
_LEAST_MARGIN, _WORST_STRETCH = 1.0, 18.0  # for a sure line
_RUN_GAIN, _RUN_GAIN_A_LETTER = 15.0, 0.3
_LEAST_PAGE_SHARE, _SURE_PAGE_GAIN = 0.3, 250.0


class Placed(NamedTuple):
    """What the transcript has for a line."""

    text: str = ""
    is_sure: bool = False
    stop: int = 0
    """The place where it ends."""


class _Span(NamedTuple):
    start: int
    stop: int
    gain: float
    is_sure: bool


class _Text(NamedTuple):
    columns: Array
    """For each letter, its column of the evidence."""
    gaps: Array
    """For each place, likewise."""
    breaks: Array
    """For each place, half of the cost of a line break there."""

    def reversed(self) -> "_Text":
        return _Text(*(np.ascontiguousarray(each[::-1]) for each in self))

    def part(self, start: int, stop: int) -> "_Text":
        return _Text(self.columns[start:stop], self.gaps[start : stop + 1], self.breaks[start : stop + 1])


class Placer:
    def __init__(self, alphabet: Alphabet) -> None:
        letters = [plain_letter(each) for each in alphabet.characters]
        self._columns = {
            letter: column for column, letter in enumerate(sorted(set(letters) - {""}), _LETTERS)
        }
        self._merging = merging = np.zeros((alphabet.class_count, _LETTERS + len(self._columns)), np.float32)
        merging[BLANK, [_WITHIN, _BETWEEN]] = 1
        for row, character, letter in zip(merging[1:], alphabet.characters, letters, strict=True):
            if letter:
                row[[_UNKNOWN, self._columns[letter]]] = 0.1, 1
            else:  # an editor may have changed any punctuation
                row[[_WITHIN, _BETWEEN, _HYPHEN]] = (
                    _STRAY_SPACE if character == " " else 1,
                    1,
                    character in _HYPHENS,
                )

    def place(self, frames: Sequence[Array], transcript: Transcript, window: range) -> list[Placed]:
        """`frames` are the CTC log-probabilities of a page's lines, in reading order."""
        if not (frames and window):
            return [Placed()] * len(frames)
        places, letters = slice(window.start, window.stop + 1), transcript.letters[window.start : window.stop]
        text = _Text(
            np.array([self._columns.get(each, _UNKNOWN) for each in letters]),
            np.where(transcript.spaced[places], _BETWEEN, _WITHIN),
            np.where(transcript.spaced[places], 0, _BROKEN_WORD).astype(np.float32),
        )
        leftwards = 2 * sum(map(has_right_to_left, letters)) > len(letters)
        lines, spans = _chained([self._log_odds(each[::-1] if leftwards else each) for each in frames], text)
        found = [Placed()] * len(lines)
        for number, span in spans.items():
            start, stop = (window.start + place for place in _widened(number, spans))
            hyphen = "-" if transcript.joined[stop] and _ends_in_hyphen(lines[number]) else ""
            is_sure = (
                span.is_sure
                and _has_whole_words(number, spans, text)
                and not transcript.is_doubted(start, stop)
            )
            found[number] = Placed(transcript.passage(start, stop) + hyphen, is_sure, stop)
        return found

    def _log_odds(self, log_probs: Array) -> Array:
        """Against the likeliest class of each frame, so that the model's own reading scores 0."""
        merged = np.log(np.exp(log_probs) @ self._merging + 1e-30)
        log_odds: Array = merged - merged.max(1, keepdims=True)
        return log_odds


def _chained(log_odds: Sequence[Array], text: _Text) -> tuple[list[Array], dict[int, _Span]]:
    """Each line's evidence, and the passages by the numbers of their lines.

    A model that has trained on its own readings is far too sure of them, and finds nothing unless it is doubted more.
    One that is rightly sure must not be doubted, or it would let wrong words pass. How well the passages fit tells.
    """
    letters = np.concatenate(log_odds)[:, _LETTERS:]
    rivals = np.sort(letters[letters.max(1, initial=_NEVER) == 0])[:, -1 - _RIVALS : -1]
    doubt = _RIVALS_COST / max(-rivals.mean(), 1) if rivals.size else _TRUST
    lines, doubted = ([np.maximum(trust * each, _FLOOR) for each in log_odds] for trust in (_TRUST, doubt))
    if doubt < _TRUST and (spans := _credible(dict(_spans(doubted, text)), doubted)):
        fits = [
            _fit(lines[n], text.part(start, stop))[0] / (stop - start)
            for n, (start, stop, *_) in spans.items()
        ]
        if np.median(fits) < _GOOD_FIT:
            return doubted, spans
    return lines, _credible(dict(_spans(lines, text)), lines)


def _spans(lines: Sequence[Array], text: _Text) -> Iterator[tuple[int, _Span]]:
    """The number and the passage of each line that the best chain does not skip."""
    before, ended = _chain(lines, text)
    after, begun = (
        each[::-1, ::-1] for each in _chain([each[::-1] for each in lines[::-1]], text.reversed())
    )
    for number, line in enumerate(lines):
        starts, stops = before[number] + begun[number], ended[number] + after[number]
        start, stop = int(starts.argmax()), int(stops.argmax())
        over_skipping = stops[stop] - (before[number] + after[number]).max() + _SKIP
        if over_skipping > 0 and 0 < stop - start <= len(line):
            gain, worst = _fit(line, text.part(start, stop))
            margin = min(_lead(starts), _lead(stops), over_skipping)
            yield number, _Span(start, stop, gain, bool(margin >= _LEAST_MARGIN and worst <= _WORST_STRETCH))


def _credible(spans: dict[int, _Span], lines: Sequence[Array]) -> dict[int, _Span]:
    """Less those that chance could have given: some passage of a long text fits any poorly read line a little."""
    runs: list[dict[int, _Span]] = []
    for number, span in spans.items():
        if not runs or not 0 <= span.start - next(reversed(runs[-1].values())).stop <= _NEAR:
            runs.append({})
        runs[-1][number] = span
    kept: dict[int, _Span] = {}
    for run in runs:
        gain, letters = (
            sum(each.gain for each in run.values()),
            sum(each.stop - each.start for each in run.values()),
        )
        if gain >= _RUN_GAIN + _RUN_GAIN_A_LETTER * letters:
            kept |= run
    # A greeting or an address may also stand in the transcript of another page.
    share = sum(len(lines[number]) for number in kept) / sum(map(len, lines))
    is_this_page = share >= _LEAST_PAGE_SHARE or sum(each.gain for each in kept.values()) >= _SURE_PAGE_GAIN
    return kept if is_this_page else {}


def _has_whole_words(number: int, spans: dict[int, _Span], text: _Text) -> bool:
    """Or else the rest of a broken word is on another line, unless that may be on another page."""
    start, stop, *_ = spans[number]
    begins = (
        not text.breaks[start] or number == min(spans) or any(each.stop == start for each in spans.values())
    )
    ends = not text.breaks[stop] or number == max(spans) or any(each.start == stop for each in spans.values())
    return begins and ends


def _widened(number: int, spans: dict[int, _Span]) -> tuple[int, int]:
    """A doubtful line between two sure ones is offered all that lies between theirs."""
    own, before, after = spans[number], spans.get(number - 1), spans.get(number + 1)
    if own.is_sure or not (before and before.is_sure and after and after.is_sure):
        return own.start, own.stop
    is_near = 0 < after.start - before.stop <= 3 * (own.stop - own.start)
    return (before.stop, after.start) if is_near else (own.start, own.stop)


def _chain(lines: Sequence[Array], text: _Text) -> tuple[Array, Array]:
    """For each line and place, the best score of coming there before the line, and of ending the line's text there."""
    befores, ends, score = [], [], np.zeros(len(text.breaks), np.float32)
    for line in lines:
        befores.append(score)
        entries = score - text.breaks
        ends.append(_through(line.copy(), entries, text.columns, text.gaps) - text.breaks)
        # A few letters between two lines may be a page number, or a word that was not found.
        nearby = sliding_window_view(np.pad(ends[-1], (_NEAR, 0), constant_values=_NEVER), _NEAR + 1).max(1)
        score = np.maximum(np.maximum(ends[-1], nearby - _OMISSION), score - _SKIP)
        score = np.maximum(score, score.max() - _JUMP)
    return np.array(befores), np.array(ends)


@compiled
def _through(line: Array, entries: Array, columns: Array, gaps: Array) -> Array:
    """Viterbi's search for CTC, begun at every place at once. Returns the best score of ending at each."""
    # Index n stands for the letter before place n, and for the frames without a letter that follow it.
    on, past = np.full(len(entries), _NEVER, np.float32), np.full(len(entries), _NEVER, np.float32)
    lead = np.float32(0)
    for frame in line:
        for place in range(len(columns), 0, -1):
            column = columns[place - 1]
            come = max(past[place - 1], entries[place - 1] + lead)
            if place > 1 and columns[place - 2] != column:
                come = max(come, on[place - 1])
            past[place] = max(past[place], on[place]) + frame[gaps[place]]
            on[place] = max(on[place], come + np.float32(_LETTER_GAIN)) + frame[column]
        lead += frame[_BETWEEN]
    return np.maximum(on, past)


def _lead(scores: Array) -> float:
    """Of the best place over all others."""
    second, first = np.partition(scores, -2)[-2:]
    return float(first - second)


def _fit(line: Array, text: _Text) -> tuple[float, float]:
    """The passage's gain, and its greatest loss on any stretch, which shows ink without text or text without ink."""
    gains = np.cumsum(np.insert(_gains_by_frame(line, text.columns, text.gaps), 0, 0))
    return float(gains[-1]), float((np.maximum.accumulate(gains) - gains).max())


@compiled
def _gains_by_frame(line: Array, columns: Array, gaps: Array) -> Array:
    """Along the best path through exactly this text. Odd states are letters, and even ones are places."""
    states = 2 * len(columns) + 1
    scores, steps = np.full((len(line) + 1, states), _NEVER), np.zeros((len(line), states), np.int8)
    scores[0, 0] = 0
    for time, frame in enumerate(line):
        for state in range(states):
            skips = state % 2 and state > 1 and columns[state // 2] != columns[state // 2 - 1]
            best = scores[time, state]
            for step in range(1, min(state, 2 if skips else 1) + 1):
                come = scores[time, state - step] + _LETTER_GAIN * (state % 2)
                if come > best:
                    best, steps[time, state] = come, step
            column = columns[state // 2] if state % 2 else gaps[state // 2] if state else _BETWEEN
            scores[time + 1, state] = best + frame[column]
    gains, state = np.empty(len(line)), states - 1 if scores[-1, -1] > scores[-1, -2] else states - 2
    for time in range(len(line) - 1, -1, -1):
        gains[time] = scores[time + 1, state] - scores[time, state - steps[time, state]]
        state -= steps[time, state]
    return gains


def _ends_in_hyphen(line: Array) -> bool:
    """Not every writer marks a broken word."""
    letters = np.flatnonzero(line[:, _LETTERS:].max(1) == 0)
    return bool(line[letters[-1] if len(letters) else 0 :, _HYPHEN].max() > _FLOOR / 2)
