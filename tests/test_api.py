import functools
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import newsreel
from examples.most_clicked import MostClicked

LOG = {
    "ts": [1_700_000_000 + 60 * minute for minute in range(6)],
    "user": ["u", "u", "v", "v", "w", "w"],
    "item": ["007", "007", "007", "007", "7", "7"],
    "clicked": [None, "b", None, "b", None, "b"],
}


class Fixed(MostClicked):
    def __init__(self, item):
        super().__init__()
        self.item = item

    def recommend(self, request):
        return [self.item]


def overall(result):
    return {
        row["recommender"]: row["hits"] for row in result.summary.to_pylist() if row["publisher"] == "all"
    }


@pytest.mark.parametrize("table", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_table_is_scored_with_specs_classes_and_partials(table):
    chosen = ["mpseq", MostClicked, functools.partial(Fixed, item="b")]
    result = newsreel.evaluate(table(LOG), chosen, columns={"time": "ts"})
    assert overall(result) == {"mpseq": 1, "MostClicked": 2, "Fixed:item=b": 3}
    assert result.run["events"] == {"read": 6, "handled": 6, "rejected": 0, "filtered": 0, "derived": 0}
    assert "Fixed:item=b" in result.report


def test_a_path_gives_the_same_and_out_keeps_it(tmp_path):
    pd.DataFrame(LOG).to_csv(tmp_path / "log.csv", index=False)
    options = {"columns": {"time": "ts"}, "save_lists": True, "score_from": datetime(2023, 11, 14, 22, 15)}
    result = newsreel.evaluate(tmp_path / "log.csv", "mpseq", out=tmp_path / "out", **options)
    assert result.daily == newsreel.evaluate(pa.table(LOG), ["mpseq"], **options).daily
    assert result.daily["clicks"].to_pylist() == [2]
    assert result.lists.select(["user", "item", "items", "hit", "scored"]).to_pylist() == [
        {"user": "u", "item": "007", "items": [], "hit": False, "scored": False},
        {"user": "v", "item": "007", "items": ["b"], "hit": True, "scored": True},
        {"user": "w", "item": "7", "items": [], "hit": False, "scored": True},
    ]
    assert {"daily.csv", "summary.csv", "run.json", "report.html"} <= {
        path.name for path in (tmp_path / "out").iterdir()
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speed": 2}, "no option 'speed'"),
        ({"feedback": "mine"}, "feedback"),
        ({"k": 0}, "k must be from 1 to 100"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(newsreel.InputError, match=message):
        newsreel.evaluate(pa.table(LOG), columns={"time": "ts"}, **options)
