"""The bodies of plista's Open Recommendation Platform, live and in its log dumps."""

from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw, Struct, field

from newsreel.events import CLICK, ITEM, VIEW
from newsreel.logs.arrays import blank, per_distinct
from newsreel.logs.records import to_array

NO_EVENT, BY_BODY = -1, -2
OUTER_TYPES = {
    "recommendation_request": VIEW,
    "event_notification": BY_BODY,
    "item_update": ITEM,
    "error_notification": NO_EVENT,
}
_INNER_TYPES = {"impression": VIEW, "impression_empty": VIEW, "recommendation_request": VIEW, "click": CLICK}
_COMMA_TO_BAR = bytes.maketrans(b",", b"|")

# Ids come as numbers or as text. Numbers can exceed 2^53, so a float is never taken for one.
Id = int | str | None
# PHP writes an empty object as [].
Empty = tuple[()] | None


class Simple(Struct, gc=False, frozen=True):
    publisher: Id = field(default=None, name="27")
    item: Id = field(default=None, name="25")
    user: Id = field(default=None, name="57")
    geo: Id = field(default=None, name="7")


class Lists(Struct, gc=False, frozen=True):
    categories: tuple[Id, ...] | None = field(default=None, name="11")


class Clusters(Struct, gc=False, frozen=True):
    keywords: Raw = field(default=Raw(), name="33")


class Context(Struct, gc=False, frozen=True):
    simple: Simple = Simple()
    lists: Lists | Empty = None
    clusters: Clusters | Empty = None


class Ints(Struct, gc=False):
    items: tuple[Id, ...] | None = field(default=None, name="3")


class Recs(Struct, gc=False):
    ints: Ints | Empty = None


class Body(Struct, gc=False):
    """A request, an event or an item update: the older dumps do not say which."""

    context: Context = Context()
    type: str | None = None
    event_type: str | None = None
    recs: Recs | Empty = None
    timestamp: Id | float = None
    limit: Id = None
    id: Id = None
    domainid: Id = None
    title: Id = None
    text: Id = None
    url: Id = None
    flag: Id | bool = None
    created_at: Id = None
    updated_at: Id = None


decode_body = msgspec.json.Decoder(Body).decode


def values_of(bodies: list[Any], path: str) -> list[Any]:
    return list(map(attrgetter(path), bodies))


def ids_of(values: list[Id]) -> pa.Array:
    """plista's 0 means that there is none."""
    try:
        ids = pa.array(values, pa.int64()).cast(pa.string())
    except (pa.ArrowException, OverflowError):
        ids = to_array(values).cast(pa.string())
    return blank(ids, pc.equal(ids, "0"))


def context_columns(bodies: list[Body]) -> dict[str, pa.Array]:
    contexts: list[Context] = values_of(bodies, "context")
    simple = values_of(contexts, "simple")
    columns = {name: ids_of(values_of(simple, name)) for name in Simple.__struct_fields__}
    columns["category"] = ids_of(list(map(category_of, contexts)))
    keywords = [bytes(each.keywords) if each else None for each in values_of(contexts, "clusters")]
    columns["keywords"] = per_distinct(keywords_column, pa.array(keywords, pa.binary()))
    return columns


def clicked_of(body: Body) -> Id:
    items = body.recs.ints.items if body.recs and body.recs.ints else None
    return items[0] if items else None


def item_columns(bodies: list[Body]) -> dict[str, pa.Array]:
    columns = {name: to_array(values_of(bodies, name)).cast(pa.string()) for name in ("title", "text", "url")}
    flags = list(map(is_recommendable, bodies))
    return columns | {
        "publisher": ids_of(values_of(bodies, "domainid")),
        "item": ids_of(values_of(bodies, "id")),
        "recommendable": pa.array(flags, pa.bool_()),
    }


def kind_of(body: Body) -> int:
    return _INNER_TYPES.get(body.type or body.event_type or "impression", NO_EVENT)


def category_of(context: Context) -> Id:
    return context.lists.categories[0] if context.lists and context.lists.categories else None


def is_recommendable(body: Body) -> bool | None:
    return None if body.flag in (None, "") else body.flag in (0, "0")


def keywords_of(weights: bytes) -> str:
    """Anything but an object holds no keywords.

    >>> keywords_of(b'{"12": 3, "7": 0.5}')
    '12:3|7:0.5'
    """
    if not weights.startswith(b"{"):
        return ""
    return weights.translate(_COMMA_TO_BAR, b'{}" \t\r\n').replace(b":null", b"").decode(errors="replace")


def keywords_column(distinct: pa.Array) -> pa.Array:
    return pa.array(map(keywords_of, distinct.to_pylist()), pa.string())
