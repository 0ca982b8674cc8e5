import csv

from click.testing import CliRunner

from newsreel.describe import describe
from newsreel.logs import open_log
from newsreel_cli.main import main
from tests.logs.reading import NOON, table

HOUR = 3_600_000
ROWS = [
    (0, "item", None, "a", None),
    (0, "item", None, "a", None),
    (0, "view", "u", None, None),
    (1, "click", "u", None, "a"),
    (1, "view", "u", "a", None),
    (2, "view", None, "a", None),
    (2, "view", "v", "b", None),
    *[(2, "click", None, "a", clicked) for clicked in "abcdefg"],
    (25, "view", "u", "a", None),
]


def test_the_figures_of_a_small_log():
    hours, kind, user, item, clicked = zip(*ROWS, strict=True)
    log = table(time=[NOON + hour * HOUR for hour in hours], kind=kind, user=user, item=item, clicked=clicked)
    with open_log(log) as opened:
        description = describe(opened)
    assert description.publishers.to_pylist() == [
        {
            "publisher": "default",
            "clicks": 8,
            "updated_articles": 1,
            "clicked_articles": 7,
            "viewed_articles": 2,
            "known_views": 4,
            "anonymous_views": 1,
            "views_of_no_article": 1,
            "readers": 2,
            "most_views_in_a_day": 2,
            "top_six_clicks": 7 / 8,
            "top_six_views": 1,
        }
    ]
    assert description.positions.to_pydict() == {
        "position": [1, 2],
        "views": [3, 1],
        "clicks": [1, 0],
        "clicks_per_view": [1 / 3, 0],
    }
    assert description.ages.to_pydict() == {
        "from_hours": [0, 1, 2, 24],
        "views": [1] * 4,
        "share": [0.25] * 4,
    }


def test_the_command_shows_names_as_text_and_names_what_would_distort(tmp_path):
    name = "=[red]'; DROP TABLE events; --\x1b[2J"
    (tmp_path / "log.csv").write_text("time,publisher,user,item\n" + f"{NOON},{name},u,a\n" * 2)
    result = CliRunner().invoke(main, ["describe", str(tmp_path / "log.csv"), "--out", str(tmp_path / "out")])
    assert r"=[red]'; DROP TABLE events; --\x1b[2J" in result.stdout
    assert "50% of the rows are duplicates" in result.stdout
    with (tmp_path / "out/publishers.csv").open() as file:
        assert [row["publisher"] for row in csv.DictReader(file)] == [f"'{name}"]
