import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from endoscore.edge.live.mailbox import Mailbox
from endoscore.edge.live.ring import Packing
from endoscore.edge.live.shared import Shared
from endoscore.edge.scoring.frame import Colour

PACKING = Packing("UYVY", 32, 32, [0], [64], Colour("bt709", False))


def write(ring, number):
    ring.write(lambda slot: slot[:2048].fill(number), PACKING, number)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=12))
def test_the_newest_frame_wins_and_is_left_alone_while_it_is_read(bursts):
    ring, number, frame = Shared().ring, 0, None
    for burst in bursts:
        for number in range(number + 1, number + 1 + burst):  # noqa: B020
            write(ring, number)
        assert frame is None or (ring.is_intact() and (frame.planes[0] == frame.time).all())
        frame = ring.take()
        assert frame.time == number
        assert ring.take() is None


def test_an_onlooker_learns_that_its_frame_was_overwritten():
    ring = Shared().ring
    for number in range(3):
        write(ring, number)
    ring.take(pin=False)
    for number in range(4):
        write(ring, number)
    assert not ring.is_intact()


def test_a_half_written_message_is_not_read():
    memory = np.zeros(4096, np.uint8)
    writer, reader = Mailbox(memory), Mailbox(memory)
    writer.put(["whole"])
    assert reader.get() == ["whole"]
    writer.put(["later"])
    memory[10] ^= 1
    assert reader.get() == ["whole"]
