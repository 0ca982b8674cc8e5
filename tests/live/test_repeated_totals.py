import pytest

from newsreel.live.board import LiveBoard
from newsreel.live.tally import WHOLE_TEST, LiveTotals


@pytest.mark.parametrize("hour", [WHOLE_TEST, 400_000])
def test_totals_delivered_again_do_not_undo_later_ones(hour):
    earlier, later = LiveTotals("p", hour, [3, 1]), LiveTotals("p", hour, [4, 1])
    board = LiveBoard(["poprec"])
    board.update([earlier, later, earlier])
    assert board.totals() == [later]
