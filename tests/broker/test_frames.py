import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsreel.errors import NewsreelError
from newsreel_broker import frames
from newsreel_broker.frames import MAX_PAYLOAD, Unpacker, decode_values, encode_values, pack
from newsreel_broker.messages import Events

HEADER = Events((3, 41), 0, (1, 0, 2))
FRAME = pack(7, HEADER, b"payload")


def test_a_frame_comes_back_with_its_place():
    frame = Unpacker(7).unpack("views", 2, 99, FRAME)
    assert (frame.topic, frame.partition, frame.offset) == ("views", 2, 99)
    assert (frame.header, bytes(frame.payload)) == (HEADER, b"payload")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "not a newsreel frame"),
        (b'{"json": "from some other program entirely"}', "not a newsreel frame"),
        (pack(8, HEADER), "another run"),
        (FRAME[:-1], "checksum"),
        (pack(7, {"type": "Unheard"}), "header cannot be read"),
    ],
)
def test_a_foreign_message_is_counted_and_logged_with_its_place(value, cause, caplog):
    unpacker = Unpacker(7)
    assert unpacker.unpack("views", 2, 99, value) is None
    assert unpacker.foreign == 1
    assert "topic views, partition 2, offset 99" in caplog.text
    assert cause in caplog.text


def test_an_unknown_wire_version_is_an_error(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(frames, "WIRE_VERSION", 9)
        future = pack(7, HEADER)
    with pytest.raises(NewsreelError, match="offset 5 holds a frame of wire version 9"):
        Unpacker(7).unpack("views", 0, 5, future)


@given(st.integers(0, len(FRAME) - 1), st.integers(1, 255))
def test_a_damaged_byte_never_passes_for_a_frame(index, flip):
    damaged = bytearray(FRAME)
    damaged[index] ^= flip
    try:
        assert Unpacker(7).unpack("views", 0, 0, bytes(damaged)) is None
    except NewsreelError as error:
        assert "wire version" in str(error)


@given(st.lists(st.integers(0, MAX_PAYLOAD // 2), max_size=6))
def test_values_are_cut_to_fit_frames_and_lose_nothing(sizes):
    values = [random.Random(place).randbytes(size) for place, size in enumerate(sizes)]
    payloads = list(encode_values(values))
    assert all(len(payload) <= MAX_PAYLOAD for payload in payloads)
    assert [value for one in payloads for value in decode_values(memoryview(one), bytes)] == values
