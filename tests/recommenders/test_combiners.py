import pytest

from newsreel.events import CLICK, VIEW
from newsreel.settings import Settings
from tests.random_logs import START, run_engine


@pytest.mark.parametrize("epsilon", [0, 0.2, 0.7, 1])
def test_a_hybrid_explores_at_the_rate_asked_for(epsilon):
    common = {"time": START, "publisher": "p"}
    views = [common | {"kind": VIEW, "item": f"viewed{number % 6}"} for number in range(12_000)]
    clicks = [common | {"kind": CLICK, "clicked": f"clicked{number % 6}"} for number in range(3000)]
    spec = f"most-clicked+poprec:epsilon={epsilon}"
    lists = list(run_engine(views + clicks, Settings(recommenders=(spec,), save_lists=True))[0].values())[6:]
    for place in range(6):
        explored = sum(listed[place].startswith("viewed") for listed in lists) / len(lists)
        assert explored == pytest.approx(epsilon, abs=0.025)
