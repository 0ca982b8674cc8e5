"""Reads the bodies that clients send, and writes the replies."""

import binascii
from typing import Any, Final

import msgspec

from newsreel.errors import InputError
from newsreel.events import KIND_NAMES, VIEW
from newsreel.limits import MAX_EVENTS_A_POST, MAX_ID_BYTES, MAX_LIST_LENGTH
from newsreel.live.event import LiveEvent
from newsreel.live.orp import orp_id
from newsreel.logs import LogOptions
from newsreel.logs.messages import Fields, ObjectReader, read_orp
from newsreel.logs.options import LOG_COLUMNS
from newsreel.logs.records import JSON_ERRORS, decode_json

ORP_REQUEST: Final = "recommendation_request"
ORP_ERROR: Final = "error_notification"
_OTHER_CODE: Final = 0
_NAMES: Final = frozenset(LOG_COLUMNS) - {"time"}
_STANDARD_NAMES: Final = ObjectReader(LogOptions())
# Recommenders give an order, not scores.
_SCORES: Final = [round(1 / place, 4) for place in range(1, MAX_LIST_LENGTH + 1)]


class _ErrorBody(msgspec.Struct):
    code: int


def read_form(form: bytes) -> tuple[str, bytes]:
    """ORP's two fields.

    >>> read_form(b"type=item_update&body=%7B%22title%22%3A%22a+%3d+b%22%7D")
    ('item_update', b'{"title":"a = b"}')
    """
    fields = dict(field.partition(b"=")[::2] for field in form.split(b"&", 16))
    for name in (b"type", b"body"):
        if name not in fields:
            raise InputError(f"the form has no field `{name.decode()}`; send type=...&body=..., URL-encoded")
    # Percent-encoding is quoted-printable with another sign. urllib would take longer than all else together.
    body = fields[b"body"].replace(b"=", b"=3D").replace(b"%", b"=").replace(b"+", b" ")
    return fields[b"type"].decode(errors="replace"), binascii.a2b_qp(body)


def read_orp_event(message_type: str, body: bytes, default_limit: int) -> LiveEvent | None:
    fields = read_orp(message_type, body)
    if fields is None:
        return None
    limit = fields.pop("limit", default_limit)
    event = _event(fields)
    if message_type == ORP_REQUEST:
        event.limit = _checked_limit(limit)
    return event


def read_error_code(body: bytes) -> int:
    """Codes become labels of a metric, so any that is no HTTP status counts as one and the same."""
    try:
        code = msgspec.json.decode(body, type=_ErrorBody, strict=False).code
    except JSON_ERRORS as error:
        raise InputError(f"unusable error notification: {error}") from error
    return code if 100 <= code < 600 else _OTHER_CODE


def orp_reply(items: list[str]) -> bytes:
    """
    >>> orp_reply(["37002485394733859", "007"])
    b'{"recs":{"ints":{"3":[37002485394733859,"007"]},"floats":{"2":[1.0,0.5]}}}'
    """
    recs = {"ints": {"3": list(map(orp_id, items))}, "floats": {"2": _SCORES[: len(items)]}}
    return msgspec.json.encode({"recs": recs})


def read_events(body: bytes, mapping: ObjectReader | None = None) -> list[LiveEvent]:
    """One JSON object, or an array of them. Events that the mapping leaves out are not returned."""
    given = _decode(body)
    if not isinstance(given, list):
        return _events_of(given, mapping)
    if len(given) > MAX_EVENTS_A_POST:
        raise InputError(f"send at most {MAX_EVENTS_A_POST:,} events at once, not {len(given):,}")
    events = []
    for number, one in enumerate(given, 1):
        try:
            events += _events_of(one, mapping)
        except InputError as error:
            raise InputError(f"event {number}: {error}") from error
    return events


def read_request(body: bytes, default_limit: int) -> LiveEvent:
    given = _decode(body)
    fields = _STANDARD_NAMES.read(given)
    if fields is None or fields["kind"] != VIEW:
        raise InputError("a request is a view: it has no `clicked`, and no other `kind`")
    limit = _member(given, "limit")
    return _event(fields | {"limit": _checked_limit(default_limit if limit is None else limit)})


def _decode(body: bytes) -> Any:
    try:
        return decode_json(body)
    except JSON_ERRORS as error:
        raise InputError(f"unusable JSON: {error}") from error


def _events_of(given: Any, mapping: ObjectReader | None) -> list[LiveEvent]:
    fields = (mapping or _STANDARD_NAMES).read(given)
    # Under other names, every event would pass for an anonymous view of the front page.
    if mapping is None and not any(name.lower() in _NAMES for name in given):
        raise InputError("no field has a name that newsreel knows, such as item, user or clicked")
    if fields is None:
        return []
    event = _event(fields)
    if event.kind == "served":
        raise InputError("only the gateway writes events of the kind `served`")
    if event.kind == "click" and (list_id := _member(given, "list_id")) not in (None, ""):
        if not isinstance(list_id, str) or len(list_id) > MAX_ID_BYTES:
            raise InputError("`list_id` must be the text that /recommend returned")
        event.list_id = list_id
    return [event]


def _member(given: dict[str, Any], name: str) -> Any:
    """Names are taken in any letter case, as a log's are."""
    return next((value for key, value in given.items() if key.lower() == name), None)


def _event(fields: Fields) -> LiveEvent:
    fields["kind"] = KIND_NAMES[fields["kind"]]
    return LiveEvent(**fields)


def _checked_limit(limit: object) -> int:
    text = str(limit)
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= MAX_LIST_LENGTH):
        raise InputError(f"`limit` must be a whole number from 1 to {MAX_LIST_LENGTH}, not {text[:40]!r}")
    return int(text)
