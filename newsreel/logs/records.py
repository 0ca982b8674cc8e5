"""From decoded JSON to columns."""

from typing import Any

import msgspec
import pyarrow as pa

# A number with a fraction stays as it was written, so that no id passes through a float.
decode_json = msgspec.json.Decoder(float_hook=str).decode
decode_object = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode


def member(records: list[Any], key: str) -> list[Any]:
    """Each record's value under a key or, for a list, at a position."""
    try:
        return [record.get(key) for record in records]
    except AttributeError:
        return [member_of(record, key) for record in records]


def to_array(values: list[Any]) -> pa.Array:
    """Text, integers or flags, where the values agree; otherwise each one's JSON as text."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pa.array(values, pa.string())
    if types in ({int}, {bool}):
        try:
            return pa.array(values)
        except OverflowError:
            pass
    return pa.array(map(as_text, values), pa.string())


def member_of(record: Any, key: str) -> Any:
    if isinstance(record, list) and key.isdecimal():
        return record[int(key)] if int(key) < len(record) else None
    return record.get(key) if isinstance(record, dict) else None


def as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def joined_words(words: Any) -> Any:
    """A list of keywords, or an object of their counts, as text. Any other value stays as it is."""
    if isinstance(words, dict):
        words = [f"{word}:{count}" for word, count in words.items()]
    if not isinstance(words, list):
        return words
    return "|".join(str(word).replace("|", "\N{BROKEN BAR}") for word in words if word is not None)
