"""Reads one live message at a time, by the same rules as a log and without the cost of a batch."""

import re
from functools import lru_cache
from typing import Any

import pyarrow as pa

from newsreel.errors import InputError
from newsreel.events import CLICK, ID_COLUMNS, ITEM, TEXT_ATTRIBUTES, VIEW
from newsreel.limits import MAX_ID_BYTES, MAX_KEYWORDS
from newsreel.logs import orp
from newsreel.logs.attributes import FLAGS, TOO_MANY_KEYWORDS
from newsreel.logs.clean import DEFAULT_PUBLISHER, NO_CLICKED, NO_ITEM, NO_PUBLISHER, UNKNOWN_KIND, kind_names
from newsreel.logs.ids import NESTED, NESTED_CAUSE, ROUNDED, ROUNDED_CAUSE, TOO_LONG, WHOLE_FLOAT, article_ids
from newsreel.logs.ledger import quoted
from newsreel.logs.mapping import ColumnMap
from newsreel.logs.options import LogOptions
from newsreel.logs.records import JSON_ERRORS, LISTS_OF_WORDS, as_text, joined_words, member_of

# An event without its time: the columns that have a value, with the kind as its code.
Fields = dict[str, Any]


def read_orp(message_type: str, text: bytes) -> Fields | None:
    """An ORP body, with its `limit` if it has one. None for a message that is no view, click or item.

    >>> read_orp("recommendation_request", b'{"context": {"simple": {"27": 418, "57": 0}}, "limit": 6}')
    {'kind': 0, 'publisher': '418', 'limit': 6}
    """
    if message_type not in orp.OUTER_TYPES:
        raise InputError(f"the type {quoted(message_type)} is none of {', '.join(orp.OUTER_TYPES)}")
    try:
        body = orp.decode_body(text)
    except JSON_ERRORS as error:
        raise InputError(f"unusable JSON: {error}") from error
    kind = orp.OUTER_TYPES[message_type]
    kind = orp.kind_of(orp.type_of(body)) if kind == orp.BY_BODY else kind
    if kind == orp.NO_EVENT:
        return None
    if kind == ITEM:
        ids = {"publisher": body.domainid, "item": body.id}
        fields = {name: as_text(getattr(body, name)) for name in orp.ITEM_TEXTS}
        return _checked(
            {"kind": kind, **_orp_ids(ids), **fields, "recommendable": orp.is_recommendable(body)}
        )
    context = body.context
    ids = {name: getattr(context.simple, name) for name in orp.Simple.__struct_fields__}
    ids |= {"category": orp.category_of(context), "clicked": orp.clicked_of(body) if kind == CLICK else None}
    keywords = orp.keywords_of(bytes(context.clusters.keywords)) if context.clusters else None
    return _checked({"kind": kind, **_orp_ids(ids), "keywords": keywords, "limit": body.limit})


class ObjectReader:
    """Reads the user's own events, decoded by `records.decode_json`, under the mapping options."""

    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._kinds = kind_names(options)
        self._paths = lru_cache(maxsize=256)(ColumnMap(options, of_articles=False).find)
        self._article = lru_cache(maxsize=1 << 14)(self._article_id)

    def read(self, record: Any) -> Fields | None:
        """None for an event that the options leave out."""
        if not isinstance(record, dict):
            raise InputError("an event must be a JSON object")
        given = {}
        for column, (name, steps) in self._paths(tuple(record)).items():
            value = record[name]
            for step in steps:
                value = member_of(value, step)
            value = joined_words(value) if column in LISTS_OF_WORDS else value
            text = (as_text(value) or "").strip()
            if text and text not in self._options.empty:
                given[column] = text

        kind = self._kind(given)
        if kind is None:
            return None
        fields: Fields = {"kind": kind, "publisher": DEFAULT_PUBLISHER}
        fields |= {name: given[name] for name in (*ID_COLUMNS, *TEXT_ATTRIBUTES) if name in given}
        if "recommendable" in given:
            fields["recommendable"] = FLAGS.get(given["recommendable"].lower())
            if fields["recommendable"] is None:
                raise InputError(
                    f"recommendable must be true or false; found {quoted(given['recommendable'])}"
                )
        if kind != CLICK:
            fields.pop("clicked", None)
        for name, of_kind in (("item", ITEM), ("clicked", CLICK)):
            if name in fields and ("/" in fields[name] or self._options.article_pattern):
                fields[name] = self._article(fields[name][: 4 * MAX_ID_BYTES])
                if fields[name] is None and kind == of_kind:
                    return None
        return _checked(fields)

    def _kind(self, given: dict[str, str]) -> int | None:
        if self._options.kinds:
            return self._kinds.get(given["kind"].casefold()) if "kind" in given else None
        if "kind" not in given:
            return CLICK if "clicked" in given else VIEW
        if given["kind"].casefold() not in self._kinds:
            raise InputError(UNKNOWN_KIND.replace("{}", quoted(given["kind"])))
        return self._kinds[given["kind"].casefold()]

    def _article_id(self, page: str) -> str | None:
        article: str | None = article_ids(pa.array([page]), self._options.article_pattern)[0].as_py()
        return article


def _orp_ids(ids: dict[str, orp.Id]) -> Fields:
    return {name: str(value).strip() for name, value in ids.items() if value and value != "0"}


def _checked(fields: Fields) -> Fields:
    fields = {name: value for name, value in fields.items() if value not in (None, "")}
    for name in ID_COLUMNS:
        text = fields.get(name, "")
        if len(text.encode()) > MAX_ID_BYTES or "\n" in text:
            cause = TOO_LONG if "\n" not in text else "the {name} id {{}} holds a line break"
            raise InputError(cause.format(name=name).replace("{}", quoted(text)))
        if text and not text.isalnum():
            for pattern, cause in ((ROUNDED, ROUNDED_CAUSE), (NESTED, NESTED_CAUSE)):
                if re.match(pattern, text):
                    raise InputError(cause.format(name=name).replace("{}", quoted(text)))
            fields[name] = re.sub(WHOLE_FLOAT, r"\1", text)
    faults = {
        NO_PUBLISHER: "publisher" not in fields,
        NO_CLICKED: fields["kind"] == CLICK and "clicked" not in fields,
        NO_ITEM: fields["kind"] == ITEM and "item" not in fields,
        TOO_MANY_KEYWORDS: fields.get("keywords", "").count("|") >= MAX_KEYWORDS,
    }
    for cause, found in faults.items():
        if found:
            raise InputError(cause)
    return fields
