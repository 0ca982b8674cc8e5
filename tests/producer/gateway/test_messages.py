import json
from contextlib import suppress
from urllib.parse import urlencode

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from newsreel.errors import InputError
from newsreel.live import orp
from newsreel.live.event import LiveEvent, to_batch
from newsreel.logs.options import LOG_COLUMNS
from newsreel.logs.orp import OUTER_TYPES
from newsreel_producer.gateway import messages

TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(["click", "item", "view", "0", "a/b", "\ud800"])
ORP_KEYS = "context simple lists clusters 27 25 57 7 11 33 recs ints 3 type id domainid title flag limit code"
KEYS = st.sampled_from([*LOG_COLUMNS, "list_id", *ORP_KEYS.split()])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)
IDS = st.from_regex(r"[1-9][0-9]{0,24}|0[0-9]{1,3}|[a-zä&=%+]{1,5}", fullmatch=True)


def assert_can_be_recorded_and_published(events):
    assert to_batch(events).num_rows == len(events)
    assert msgspec.json.decode(msgspec.json.encode(events), type=list[LiveEvent]) == events


@given(st.binary())
def test_a_form_gives_back_the_bytes_that_went_in(body):
    assert messages.read_form(urlencode({"body": body, "type": "x"}).encode()) == ("x", body)


@settings(max_examples=300)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_json_is_refused_with_a_cause_or_gives_sound_events(fields):
    body = json.dumps({"item": "a"} | fields).encode()
    with suppress(InputError):
        assert_can_be_recorded_and_published(messages.read_events(body))
    with suppress(InputError):
        assert_can_be_recorded_and_published([messages.read_request(body, 6)])
    with suppress(InputError):
        assert 0 <= messages.read_error_code(body) < 600
    sound = {"id": 1, "domainid": 1, "context": {"simple": {"27": 1}, "lists": fields, "clusters": fields}}
    for message_type in OUTER_TYPES:
        with suppress(InputError):
            event = messages.read_orp_event(message_type, json.dumps(sound | fields).encode(), 6)
            assert_can_be_recorded_and_published([event] if event else [])


@given(IDS, IDS, IDS, IDS)
def test_ids_pass_through_orp_unchanged_in_both_directions(publisher, user, item, clicked):
    ids = {"publisher": publisher, "user": user, "item": item, "clicked": clicked}
    form = orp.event_form({"time": 0, "kind": "click", **ids})
    assert messages.read_orp_event(*messages.read_form(form), 6) == LiveEvent(kind="click", **ids)
    assert orp.read_reply(messages.orp_reply([item, clicked])) == [item, clicked]
