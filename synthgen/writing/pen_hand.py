"""Writing a line with a pen alphabet: each writer picks forms, reshapes them, and joins some of them."""

from pathlib import Path

import numpy as np

from synthgen.core.randomness import Floats, Ints, compiled, normal, subkey, uniform, wave
from synthgen.core.style import Style
from synthgen.fonts.outlines import COLUMNS, LAST, RADIUS, X, Y
from synthgen.text.cutting import Codes, code_points
from synthgen.writing import pen_alphabet as table
from synthgen.writing.letters import letter_gap, stop_gap, vary_letter, word_gap
from synthgen.writing.pen_alphabet import CORNER, FLAGS, LATE, LEAD_IN, LEAD_OUT, LIFT, read_pen_alphabet
from synthgen.writing.vector_line import VectorLine

F = np.float32
OWNER = 3
MOST_STEPS = 6  # between two knots
DECIMAL_ROOM = 0.2  # on each side, or the digits could hide the mark and the label would be wrong


class PenHand:
    """A `Hand` that follows the strokes of a pen alphabet."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self._alphabet = name, read_pen_alphabet(path)
        self.characters, self.own = self._alphabet.characters, self._alphabet.own
        sizes = self._alphabet.forms[:, table.STOP] - self._alphabet.forms[:, table.START]
        self._most_knots = (1 + table.MOST_MARKS) * int(sizes.max()) + 1  # with a lead-in stroke

    def write(self, text: str, style: Style, habits: int, key: int) -> VectorLine | None:
        if not self.characters.issuperset(text):
            return None
        knots, forms, letters, _, _, base_words, proportions = self._alphabet
        points, owners = _write(
            knots, forms, letters, base_words, self._most_knots, code_points(text), style, habits, key
        )
        return VectorLine(points, owners, proportions, filled=False)


@compiled
def _write(
    knots: Floats, forms: Floats, scripts: Ints, base_words: float, most_knots: int, codes: Codes,
    style: Style, habits: int, key: int,
) -> tuple[Floats, Ints]:  # fmt: skip
    writer, count = style[0], len(codes)
    letters = _look_up(scripts, base_words, codes, key)
    chosen = _choose_forms(forms, letters, writer.joins, habits, key)
    # Dots and bars are kept apart from the path, so that they do not interrupt a join.
    path, late = np.empty((2, count * most_knots, 4), np.float32)
    letter = np.empty((most_knots, 4), np.float32)
    on_path, on_late, pen, joined, in_word = 0, 0, 0.0, False, 0
    lead_ins = writer.joins * (2 * uniform(habits, -1001) - 1.2)
    for i in range(count):
        own_key = subkey(key, i)
        if codes[i] == 32:
            pen, in_word = pen + word_gap(style, own_key), 0
            continue
        form, habit_key = forms[chosen[i]], subkey(habits, -1 - chosen[i])
        following = i + 1
        if following < count and codes[following] == 32 and uniform(own_key, 26) < writer.word_joins:
            following += 1
        joins = (
            following < count
            and codes[following] != 32
            and _joins(forms, chosen[i], chosen[following], style, habits, own_key)
        )
        size = body = _copy_form(knots, form, joined, joins, letters[i, table.DOTLESS] > 0, letter)
        if letters[i, table.MARKS]:
            size = _add_marks(knots, forms, scripts[0], letters[i], form, habits, letter, size)
        small = letters[i, table.SMALL] > 0
        if writer.undershoot > 0 and small:
            _undershoot(letter[:body], writer.undershoot, in_word, own_key)
        if writer.flourish > 0:
            _flourish(letter[:size], writer.flourish, body, letters[i, table.CAPITAL] > 0, habit_key, own_key)
        _reshape(letter[:size], style, in_word if small else 0, habit_key, own_key)
        vary_letter(letter[:size], form[table.WIDTH], 0.0, 1.0, style, habit_key, own_key)
        if small and not in_word and form[table.JOINS_BEFORE] and uniform(habit_key, 25) < lead_ins:
            path[on_path, X], path[on_path, Y], path[on_path, FLAGS], path[on_path, OWNER] = pen, 0.05, 0, i
            on_path, pen = on_path + 1, pen + 0.3
        room = DECIMAL_ROOM * _is_decimal_mark(codes, i)
        pen = room + _move_to(letter[:size], pen + room + stop_gap(codes, i, style, habits), small)
        pen += max(letter_gap(style, own_key) + 0.04 + 0.8 * writer.stroke_width, 0.06)
        if writer.overlap > 0 and form[table.WIDTH] > 0.5 and following < count:
            pen -= writer.overlap * uniform(own_key, 30) * (forms[chosen[following], table.WIDTH] > 0.5)
        for j in range(size):
            if int(letter[j, FLAGS]) & LATE:
                late[on_late, :OWNER], late[on_late, OWNER] = letter[j, :OWNER], i
                on_late += 1
            else:
                path[on_path, :OWNER], path[on_path, OWNER] = letter[j, :OWNER], i
                on_path += 1
        path[on_path - 1, FLAGS] = int(path[on_path - 1, FLAGS]) & ~LIFT | (0 if joins else LIFT)
        joined, in_word = joins, in_word + 1
    points, owners = _trace(
        np.concatenate((path[:on_path], late[:on_late])), 0.85 + 0.35 * uniform(habits, -1000)
    )
    _swing(points, style, subkey(habits, -1002), subkey(key, -1002))
    return points, owners


@compiled
def _is_decimal_mark(codes: Codes, index: int) -> bool:
    return bool(codes[index] in (44, 46) and index + 1 < len(codes) and 48 <= codes[index + 1] <= 57)


@compiled
def _move_to(letter: Floats, pen: float, small: bool) -> float:
    """Start the letter's body at `pen`, however it was reshaped, and return where the body ends."""
    left, right = 1e9, -1e9
    for j in range(len(letter)):
        if not int(letter[j, FLAGS]) & (LEAD_IN | LEAD_OUT | LATE) and (
            not small or -0.4 < letter[j, Y] < 1.4
        ):
            left, right = min(left, letter[j, X]), max(right, letter[j, X])
    if left > right:
        left = right = letter[0, X]
    for j in range(len(letter)):
        letter[j, X] += pen - left
    return pen + right - left


@compiled
def _swing(points: Floats, style: Style, habits: int, key: int) -> None:
    """A moving hand rounds corners, and goes up beside its way down: sharp turns open, or become loops."""
    writer = style[0]
    rounding = F(min(0.25 * writer.haste * uniform(habits, 0), 0.4))
    habit, curl = writer.curl, F(0)
    before_x = before_y = F(0)
    for i in range(len(points)):
        x, y = points[i, X], points[i, Y]
        if i % 8 == 0:
            curl = F(habit + 0.025 * writer.glyph_variation * wave(key, i / 24))
        if i and not points[i - 1, LAST] and not points[i, LAST]:
            after_x, after_y = points[i + 1, X], points[i + 1, Y]
            rising = min(max(F(2.5) * (after_y - before_y), F(-1)), F(1))
            points[i, X] = x + rounding * (F(0.5) * (before_x + after_x) - x) + curl * rising
            points[i, Y] = y + rounding * (F(0.5) * (before_y + after_y) - y)
        before_x, before_y = x, y


@compiled
def _look_up(scripts: Ints, base_words: float, codes: Codes, key: int) -> Ints:
    """Each character's row, from the script of its word."""
    letters, script = np.empty((len(codes), scripts.shape[2]), np.int32), 0
    for i, code in enumerate(codes):
        if base_words and (not i or codes[i - 1] == 32):
            script = int(uniform(subkey(key, i), 27) < base_words)
        letters[i] = scripts[script, code]
        if not letters[i, table.LAST_FORM]:
            letters[i] = scripts[0, code]
    return letters


@compiled
def _choose_forms(forms: Floats, letters: Ints, joins: float, habits: int, key: int) -> Ints:
    """A writer has one usual form of each letter, and now and then uses a second."""
    chosen, cursive = np.zeros(len(letters), np.int32), min(max(joins, 0.0), 1.0)
    for i in range(len(letters)):
        draw = subkey(
            subkey(habits, -2000), 2 * letters[i, table.FIRST_FORM] + (uniform(subkey(key, i), 20) < 0.15)
        )
        ends_word = i + 1 == len(letters) or not letters[i + 1, table.SMALL]
        chosen[i] = _draw_form(forms, letters[i], cursive, ends_word, draw)
    return chosen


@compiled
def _draw_form(forms: Floats, letter: Ints, cursive: float, ends_word: bool, key: int) -> int:
    chosen, total = 0, 0.0
    for form in range(letter[table.FIRST_FORM], letter[table.LAST_FORM]):
        if ends_word or not forms[form, table.FINAL]:
            weight = forms[form, table.PRINTED] * (1 - cursive) + forms[form, table.CURSIVE] * cursive
            total += weight
            if uniform(key, form) * total <= weight:
                chosen = form
    return chosen


@compiled
def _joins(forms: Floats, form: int, following: int, style: Style, habits: int, own_key: int) -> bool:
    if not (forms[form, table.JOINS_AFTER] and forms[following, table.JOINS_BEFORE]):
        return False
    habit = uniform(subkey(habits, -3000), form) + uniform(subkey(habits, -4000), following)
    return bool(0.3 * habit + 0.4 * uniform(own_key, 21) < style[0].joins)


@compiled
def _copy_form(knots: Floats, form: Floats, joined: bool, joins: bool, dotless: bool, letter: Floats) -> int:
    unused = (0 if joined else LEAD_IN) | (0 if joins else LEAD_OUT) | (LATE if dotless else 0)
    size = 0
    for knot in range(int(form[table.START]), int(form[table.STOP])):
        if not int(knots[knot, FLAGS]) & unused:
            letter[size, :OWNER], letter[size, OWNER] = knots[knot], knot
            size += 1
    return size


@compiled
def _add_marks(
    knots: Floats,
    forms: Floats,
    script: Ints,
    row: Ints,
    form: Floats,
    habits: int,
    letter: Floats,
    size: int,
) -> int:
    """A second mark above goes higher and to the right, as in Vietnamese."""
    stacked = 0
    for code in row[table.MARKS :]:
        if not code:
            break
        mark = script[code]
        drawn = forms[_draw_form(forms, mark, 0.5, False, subkey(habits, -6000))]
        x = form[table.WIDTH] * (0.9 if mark[table.AT_RIGHT] else 0.45)
        y = form[table.TOP] * mark[table.ON_TOP]
        if mark[table.ON_TOP] and not mark[table.AT_RIGHT]:
            x, y, stacked = x + 0.35 * stacked, y + 0.3 * stacked, stacked + 1
        for knot in range(int(drawn[table.START]), int(drawn[table.STOP])):
            letter[size, X], letter[size, Y] = knots[knot, X] + x, knots[knot, Y] + y
            letter[size, FLAGS], letter[size, OWNER] = int(knots[knot, FLAGS]) | LATE, knot
            size += 1
    return size


@compiled
def _undershoot(letter: Floats, amount: float, in_word: int, own_key: int) -> None:
    """A fast hand turns before it has reached each point, and more so as a word goes on."""
    pull = min(amount * (0.06 + 0.022 * min(in_word, 8)) * (0.4 + 1.2 * uniform(own_key, 28)), 0.4)
    before_x, before_y = letter[0, X], letter[0, Y]
    for j in range(1, len(letter) - 1):
        x, y, flags = letter[j, X], letter[j, Y], int(letter[j, FLAGS])
        if not (flags | int(letter[j - 1, FLAGS])) & (LIFT | LATE):
            letter[j, X] += pull * (0.5 * (before_x + letter[j + 1, X]) - x)
            letter[j, Y] += pull * min(max(0.5 * (before_y + letter[j + 1, Y]) - y, -0.8), 0.8)
            if uniform(own_key, 200 + j) < 2 * pull:
                letter[j, FLAGS] = flags & ~CORNER
        before_x, before_y = x, y


@compiled
def _flourish(letter: Floats, amount: float, body: int, capital: bool, habit_key: int, own_key: int) -> None:
    """Capitals grow, and the bars of small letters run on."""
    liking = amount * (0.6 * uniform(habit_key, 29) + 0.4 * uniform(own_key, 29))
    for j in range(len(letter)):
        if capital:
            letter[j, X], letter[j, Y] = (
                letter[j, X] * (1 + 0.55 * liking),
                letter[j, Y] * (1 + 0.25 * liking),
            )
        elif 0 < j < body and int(letter[j - 1, FLAGS]) & (LATE | LIFT) == LATE:
            reach = letter[j, X] - letter[j - 1, X]
            if reach > 0.55 and abs(letter[j, Y] - letter[j - 1, Y]) < 0.2:
                letter[j, X] += 2 * liking**2 * reach


@compiled
def _reshape(letter: Floats, style: Style, in_word: int, habit_key: int, own_key: int) -> None:
    """Move the knots of one letter: by habit, by chance and by haste."""
    writer = style[0]
    habit, own = 0.05 * writer.letter_forms, 0.035 * writer.glyph_variation
    flatten = 1 - writer.haste * (0.02 * min(in_word, 8) + 0.2 * uniform(own_key, 22) ** 2) * (in_word > 0)
    stray_x = 0.1 * writer.haste * (1 + normal(habit_key, 23) + 0.7 * normal(own_key, 23))
    stray_y = 0.06 * writer.haste * (normal(habit_key, 24) + 0.7 * normal(own_key, 24))
    dx = dy = last_x = last_y = 0.0
    for j in range(len(letter)):
        x, y, flags = letter[j, X], letter[j, Y], int(letter[j, FLAGS])
        counter = 100 + 2 * int(letter[j, OWNER])
        # Knots that are close together move together, or a dot would become a dash.
        kept = np.exp(-1.2 * np.hypot(x - last_x, y - last_y)) if j else 0.0
        fresh = np.sqrt(1 - kept * kept) * min(np.hypot(x - last_x, y - last_y) * 5, 1.0) if j else 1.0
        dx = kept * dx + fresh * (habit * normal(habit_key, counter) + own * normal(own_key, counter))
        dy = kept * dy + fresh * (habit * normal(habit_key, counter + 1) + own * normal(own_key, counter + 1))
        last_x, last_y = x, y
        y -= (1 - flatten) * (min(max(y, 0.0), 1.0) - 0.25)
        is_late = flags & LATE and y > 0
        letter[j, X] = x + dx + (stray_x if is_late else 0)
        letter[j, Y] = y + dy * (1 + 0.8 * abs(y - 0.5)) + (stray_y if is_late else 0)


@compiled
def _trace(knots: Floats, roundness: float) -> tuple[Floats, Ints]:
    """Smooth curves through the knots, broken only at corners and pen lifts."""
    points = np.zeros((len(knots) * MOST_STEPS, COLUMNS), np.float32)
    owners = np.empty(len(points), np.int32)
    used, opening = 0, True
    for i in range(len(knots)):
        x, y, flags = knots[i, X], knots[i, Y], int(knots[i, FLAGS])
        if flags & LIFT:
            points[used, X], points[used, Y], points[used, RADIUS], points[used, LAST] = x, y, 0.006, 1
            owners[used] = knots[i, OWNER]
            used, opening = used + 1, True
            continue
        dx, dy = knots[i + 1, X] - x, knots[i + 1, Y] - y
        length = np.sqrt(dx * dx + dy * dy) + F(1e-6)
        ux, uy = dx / length, dy / length
        smooth_start = not (opening or flags & CORNER)
        smooth_end = not int(knots[i + 1, FLAGS]) & (CORNER | LIFT)
        ax, ay = _tangent(knots, i - 1, ux, uy) if smooth_start else (ux, uy)
        bx, by = _tangent(knots, i + 1, ux, uy) if smooth_end else (ux, uy)
        bend = abs(ax * uy - ay * ux) + abs(bx * uy - by * ux)
        steps = min(int(max(3.6 * np.sqrt(bend * length), 2 * length)) + 1, MOST_STEPS)
        reach = F(roundness) * length
        for step in range(steps):
            t = F(step) / F(steps)
            along, leave, arrive = t * t * (F(3) - F(2) * t), t * (F(1) - t) ** 2, t * t * (t - F(1))
            points[used, X] = x + along * dx + reach * (leave * ax + arrive * bx)
            points[used, Y] = y + along * dy + reach * (leave * ay + arrive * by)
            points[used, RADIUS] = 0.0105 - 0.0035 * uy  # a hand presses harder going down
            owners[used] = knots[i + (t > 0.5), OWNER]
            used += 1
        opening = False
    return points[:used], owners[:used]


@compiled
def _tangent(knots: Floats, start: int, ux: np.float32, uy: np.float32) -> tuple[np.float32, np.float32]:
    """Halfway between the direction (ux, uy) and that of the step from knot `start`."""
    dx, dy = knots[start + 1, X] - knots[start, X], knots[start + 1, Y] - knots[start, Y]
    length = np.sqrt(dx * dx + dy * dy) + F(1e-6)
    x, y = ux + dx / length, uy + dy / length
    length = np.sqrt(x * x + y * y) + F(0.1)
    return x / length, y / length
