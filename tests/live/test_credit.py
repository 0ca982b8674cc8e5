from hypothesis import given
from hypothesis import strategies as st

from newsreel.live.credit import CREDIT_MS, Creditor
from newsreel.live.event import LiveEvent

STEP = st.tuples(
    st.sampled_from([0, 1, 59_999, CREDIT_MS // 2, CREDIT_MS]),
    st.sampled_from(["one", "two"]),
    st.sampled_from([None, "ada", "bob"]),
    st.sampled_from(["a", "b", "fallback"]),
    st.one_of(st.sampled_from("xyz"), st.lists(st.sampled_from("xyz"), unique=True)),
)


def serve(creditor, **fields):
    served = LiveEvent(kind="served", **fields)
    served.list_id = creditor.name(served, compared=True)
    creditor.remember(served)
    return served


def credited(creditor, **fields):
    click = LiveEvent(kind="click", **fields)
    creditor.credit(click)
    return click.arm, click.list_id


@given(st.lists(STEP, min_size=10, max_size=60))
def test_a_click_goes_to_the_reader_s_latest_list_of_half_an_hour_that_held_the_article(steps):
    creditor, lists, time = Creditor(["a", "b"], b"key"), [], 0
    for pause, publisher, user, arm, articles in steps:
        time += pause
        where = {"time": time, "publisher": publisher, "user": user}
        if isinstance(articles, list):
            lists.append(serve(creditor, arm=arm, served=articles, **where))
            continue
        matches = [
            (one.arm, one.list_id)
            for one in lists
            if user and (one.publisher, one.user) == (publisher, user)
            if articles in one.served and time - one.time <= CREDIT_MS
        ]
        assert credited(creditor, clicked=articles, **where) == [(None, None), *matches][-1]


def test_a_named_list_is_credited_at_any_time_but_only_by_its_own_test_and_publisher():
    creditor = Creditor(["a", "b"], b"key")
    name = serve(creditor, publisher="one", arm="b", served=["x"]).list_id
    serve(creditor, publisher="one", user="ada", arm="a", served=["x"])
    click = {"publisher": "one", "user": "ada", "clicked": "x", "list_id": name}
    assert credited(Creditor(["a", "b"], b"key"), time=10**12, **click) == ("b", name)
    assert credited(Creditor(["a", "b"], b"another"), **click) == (None, None)
    for change in ({"publisher": "two"}, {"list_id": name[:-2]}, {"list_id": "list \N{SNOWMAN}"}):
        assert credited(creditor, **click | change) == (None, None)
