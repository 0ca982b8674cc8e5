"""Finds the fields of a 2016 dump's requests, which are 99% of its lines, without a Python object for any.

The scanner takes only lines that are plainly sound. All others are left to the JSON decoder, which reads
them or says what is wrong.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from newsreel.engine.jit import helper, kernel
from newsreel.logs.arrays import Integers, Mask, per_distinct
from newsreel.logs.orp import keywords_column
from newsreel.logs.text import TextBlock

Text = NDArray[np.uint8]
Spans = NDArray[np.int32]

_FIELDS = ("publisher", "item", "user", "geo", "category", "keywords", "time")
_CATEGORY, _KEYWORDS, _TIME = map(_FIELDS.index, ("category", "keywords", "time"))
_NONE = -1
# A word of up to eight bytes is compared as one number.
_CONTEXT, _SIMPLE, _LISTS, _CLUSTERS = map(int.from_bytes, (b"context", b"simple", b"lists", b"clusters"))
_27, _25, _57, _7, _11, _33 = map(int.from_bytes, (b"27", b"25", b"57", b"7", b"11", b"33"))
_LITERALS = tuple(map(int.from_bytes, (b"null", b"true", b"false")))
_QUOTE, _BACKSLASH, _SPACE, _COMMA, _COLON, _MINUS, _POINT, _ZERO, _NINE, _A, _Z = b'"\\ ,:-.09az'
_BRACE, _END_BRACE, _BRACKET, _END_BRACKET = b"{}[]"
_HEAD = np.frombuffer(b"recommendation_request\t{", np.uint8)
# 0 stands for any digit.
_TAIL = np.frombuffer(b",0000-00-00 00:00:00,000\n", np.uint8)
_DEEPEST = 32


def scan_requests(block: TextBlock) -> tuple[Mask, dict[str, pa.Array]]:
    """Which lines were taken, and their columns."""
    count = len(block.starts) - 1
    taken, spans = np.zeros(count, bool), np.zeros((count, len(_FIELDS), 2), np.int32)
    _scan_lines(np.frombuffer(block.content, np.uint8), block.starts, taken, spans)
    spans = spans[taken]
    columns = {
        name: block.pieces(spans[:, field, 0], spans[:, field, 1]) for field, name in enumerate(_FIELDS)
    }
    return taken, columns | {"keywords": per_distinct(keywords_column, columns["keywords"].view(pa.binary()))}


@kernel
def _scan_lines(text: Text, starts: Integers, taken: Mask, spans: Spans) -> None:
    for line in range(len(taken)):
        start, tail = starts[line], starts[line + 1] - len(_TAIL)
        if tail - start > len(_HEAD) and _matches(text, start, _HEAD) and _matches(text, tail, _TAIL):
            spans[line, _TIME, 0], spans[line, _TIME, 1] = tail + 1, tail + len(_TAIL) - 1
            if _scan_body(text, start + len(_HEAD), spans, line) == tail:
                taken[line] = _narrow_to_ids(text, spans, line)


@helper
def _matches(text: Text, at: int, pattern: Text) -> bool:
    for place in range(len(pattern)):
        if text[at + place] != pattern[place] and not (
            pattern[place] == _ZERO and _is_digit(text[at + place])
        ):
            return False
    return True


@helper
def _scan_body(text: Text, at: int, spans: Spans, line: int) -> int:
    """Where the JSON that is open at `at` ends, or -1. A line feed fits no token, so it stops this."""
    # `objects` has a bit for each open container, the innermost lowest: 1 for an object, 0 for an array.
    depth, objects = 1, 1
    top = section = 0
    field = _NONE
    while depth:
        at = _after_spaces(text, at)
        if objects & 1:
            end = _after_string(text, at)
            if end < 0:
                return -1
            key = _packed(text, at + 1, end - 1)
            at = _after_spaces(text, end)
            if _byte(text, at) != _COLON:
                return -1
            at = _after_spaces(text, at + 1)
            if depth == 1:
                top, section = key, 0
            elif depth == 2 and top == _CONTEXT:
                section = key
            elif depth == 3:
                field = _field_of(section, key)
                if field != _NONE:
                    spans[line, field, 0] = at

        opener = _byte(text, at)
        if opener in (_BRACE, _BRACKET):
            depth += 1
            objects = 2 * objects + (1 if opener == _BRACE else 0)
            if depth > _DEEPEST:
                return -1
            at = _after_spaces(text, at + 1)
            if _byte(text, at) not in (_END_BRACE, _END_BRACKET):
                continue
        else:
            at = _after_scalar(text, at)
            if at < 0:
                return -1

        while depth:
            if depth == 3 and field != _NONE:
                spans[line, field, 1] = at
                field = _NONE
            at = _after_spaces(text, at) + 1
            if text[at - 1] == _COMMA:
                break
            if text[at - 1] != (_END_BRACE if objects & 1 else _END_BRACKET):
                return -1
            depth -= 1
            objects >>= 1
    return at


@helper
def _field_of(section: int, key: int) -> int:
    if section == _SIMPLE:
        for field, name in enumerate((_27, _25, _57, _7)):
            if key == name:
                return field
    if section == _LISTS and key == _11:
        return _CATEGORY
    return _KEYWORDS if section == _CLUSTERS and key == _33 else _NONE


@helper
def _narrow_to_ids(text: Text, spans: Spans, line: int) -> bool:
    """Cut each id's span down to its digits, and to nothing for plista's 0. False for other values."""
    for field in range(_KEYWORDS):
        start, end = spans[line, field, 0], spans[line, field, 1]
        if start == end:
            continue
        is_list = text[start] == _BRACKET
        if is_list != (field == _CATEGORY):
            return False
        start += is_list
        start += text[start] == _QUOTE
        last = _after_digits(text, start)
        if text[last] not in (_QUOTE, _COMMA, _END_BRACKET, _END_BRACE) or (text[start - 1] == _QUOTE) != (
            text[last] == _QUOTE
        ):
            return False
        spans[line, field, 0] = start
        spans[line, field, 1] = start if last == start + 1 and text[start] == _ZERO else last
    return True


@helper
def _after_scalar(text: Text, at: int) -> int:
    if _byte(text, at) == _QUOTE:
        return _after_string(text, at)
    if _A <= _byte(text, at) <= _Z:
        end = at
        while _A <= _byte(text, end) <= _Z:
            end += 1
        return end if _packed(text, at, end) in _LITERALS else -1
    at += _byte(text, at) == _MINUS
    end = _after_digits(text, at)
    if end == at or (_byte(text, at) == _ZERO and end > at + 1):
        return -1
    if _byte(text, end) == _POINT and _is_digit(text[end + 1]):
        return _after_digits(text, end + 1)
    return end


@helper
def _after_string(text: Text, at: int) -> int:
    if _byte(text, at) != _QUOTE:
        return -1
    at += 1
    while _byte(text, at) != _QUOTE:
        if _byte(text, at) < _SPACE or _byte(text, at) == _BACKSLASH:
            return -1
        at += 1
    return at + 1


@helper
def _packed(text: Text, start: int, end: int) -> int:
    key = 0
    for at in range(start, end if end - start <= 8 else start):
        key = key << 8 | _byte(text, at)
    return key


@helper
def _after_digits(text: Text, at: int) -> int:
    while _is_digit(_byte(text, at)):
        at += 1
    return at


@helper
def _after_spaces(text: Text, at: int) -> int:
    while _byte(text, at) == _SPACE:
        at += 1
    return at


@helper
def _byte(text: Text, at: int) -> int:
    """An unsigned index spares the test for one that counts from the end."""
    return int(text[np.uint64(at)])


@helper
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE
