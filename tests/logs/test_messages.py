import json

from hypothesis import given
from hypothesis import strategies as st

from newsreel.errors import InputError
from newsreel.events import KIND_NAMES
from newsreel.logs import LogOptions
from newsreel.logs.messages import ObjectReader
from newsreel.logs.records import decode_json
from tests.logs.reading import NOON, read

IDS = st.sampled_from(
    [None, "", 0, "007", " a ", 5.0, "3.7E+16", "/", "/a?utm_x=1", "NULL", "x" * 3000, {}, [1]]
)
OBJECTS = st.fixed_dictionaries(
    {"page": st.fixed_dictionaries({"id": IDS.filter(lambda value: value is not None)})},
    optional={
        "kind": st.sampled_from(["view", "Tap", "item", "scroll"]),
        "user": IDS,
        "clicked": IDS,
        "publisher": st.sampled_from(["p", 418]),
        "keywords": st.sampled_from(["a|b", ["a", "b|c"], {"a": 2}, []]),
        "recommendable": st.sampled_from([True, 0, "false", "maybe"]),
    },
)


@given(OBJECTS, st.booleans())
def test_a_live_event_reads_as_it_would_in_a_log(tmp_path_factory, record, renamed):
    kinds = (("click", "tap"),) if renamed and "kind" in record else ()
    options = {"columns": {"item": "page.id"}, "kinds": kinds, "empty": ("NULL",)}
    text = json.dumps(record | {"time": NOON})
    path = tmp_path_factory.getbasetemp() / "one.jsonl"
    path.write_text(text)
    try:
        (logged,) = read(path, **options)
    except InputError as error:
        logged = None if "Rows left out" in str(error) else "refused"
    try:
        fields = ObjectReader(LogOptions(**options)).read(decode_json(text))
        live = fields and fields | {"time": NOON, "kind": KIND_NAMES[fields["kind"]]}
    except InputError:
        live = "refused"
    # An event that is both faulty and unwanted may go for either reason.
    assert live == logged or {str(live), str(logged)} == {"None", "refused"}
