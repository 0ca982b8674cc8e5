import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from newsreel_broker.batches import decode_batch, encode_batch, encode_slices, join_batches
from newsreel_broker.frames import MAX_PAYLOAD

UNUSED = [f"unused-{number}" for number in range(500)]


@st.composite
def batches(draw):
    """A slice whose text column is plain, a dictionary with many unused values, or left out."""
    values = draw(st.lists(st.none() | st.text("abü", max_size=3), min_size=1, max_size=20))
    columns = {"number": pa.array(range(len(values)))}
    form = draw(st.sampled_from(["plain", "dictionary", "absent"]))
    if form == "plain":
        columns["text"] = pa.array(values, pa.string())
    elif form == "dictionary":
        columns["text"] = pa.array(UNUSED + values, pa.string()).dictionary_encode().slice(len(UNUSED))
    return pa.record_batch(columns).slice(draw(st.integers(0, len(values) - 1)))


def rows(batch):
    return [(row["number"], row.get("text")) for row in batch.to_pylist()]


@given(st.lists(batches(), min_size=1, max_size=4))
def test_rows_survive_encoding_and_joining(parts):
    joined = join_batches([decode_batch(encode_batch(part)) for part in parts])
    joined.validate(full=True)
    assert rows(joined) == [row for part in parts for row in rows(part)]


def test_a_slice_does_not_carry_its_whole_dictionary():
    batch = pa.record_batch({"text": pa.array(UNUSED).dictionary_encode()}).slice(7, 2)
    assert decode_batch(encode_batch(batch))["text"].dictionary.to_pylist() == UNUSED[7:9]


def test_a_large_batch_is_sliced_to_fit_frames():
    batch = pa.record_batch({"noise": np.random.default_rng(0).random(400_000)})
    payloads = list(encode_slices(batch))
    assert len(payloads) > 3
    assert max(map(len, payloads)) <= MAX_PAYLOAD
    assert join_batches([decode_batch(payload) for payload in payloads]).equals(batch)


def test_columns_are_aligned_wherever_the_payload_lies():
    payload = memoryview(b"\0" + bytes(encode_batch(pa.record_batch({"number": [1, 2]}))))[1:]
    assert decode_batch(payload)["number"].to_numpy().flags.aligned
