import csv
import json

import pytest
from click.testing import CliRunner

from newsreel_cli.main import main

PLUGIN = """
class Fixed:
    def __init__(self, article: int = 0): self.article = article
    def learn(self, event): pass
    def recommend(self, request): return [str(self.article)]

class Fitted(Fixed):
    def fit(self, events): pass
"""


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Article 2 is clicked most on the first two days, and article 3 alone from the third's first moment."""
    monkeypatch.chdir(tmp_path)
    lines = [f"2024-03-01 00:00:00,view,,{article}," for article in "123"]
    for day, clicked in ((1, "122"), (2, "322"), (3, "3" * 20), (4, "33")):
        lines += [f"2024-03-0{day} 00:00:00,click,,page,{article}" for article in clicked]
    (tmp_path / "log.csv").write_text("\n".join(["time,kind,user,item,clicked", *lines]))
    (tmp_path / "models.py").write_text(PLUGIN)


def tune(*arguments, until="2024-03-03", out="out", status=0):
    result = CliRunner().invoke(main, ["tune", "log.csv", "--until", until, "--out", out, *arguments])
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def tuning(folder):
    return json.loads((folder / "run.json").read_text())["tuning"]


def test_it_searches_before_the_date_and_reports_after_it(tmp_path):
    shown = tune("-r", "models.py:Fixed:article=1..3", "-r", "most-clicked")
    assert "Best before 2024-03-03: models.py:Fixed:article=2, with ctr 0.6667" in shown
    scores = {trial["spec"][-1]: trial["score"] for trial in tuning(tmp_path / "out")["trials"]}
    assert scores == pytest.approx({"1": 1 / 6, "2": 2 / 3, "3": 1 / 6})
    with (tmp_path / "out" / "daily.csv").open() as file:
        days = [(row["recommender"], row["day"], row["hits"]) for row in csv.DictReader(file)]
    assert days == [
        ("models.py:Fixed:article=2", "2024-03-03", "0"),
        ("models.py:Fixed:article=2", "2024-03-04", "0"),
        ("most-clicked", "2024-03-03", "19"),
        ("most-clicked", "2024-03-04", "1"),
    ]


def test_a_seed_decides_the_trials_which_keep_to_ranges_and_choices(tmp_path):
    for out, seed in (("a", "1"), ("b", "1"), ("c", "2")):
        tune(
            "-r", "most-clicked+poprec:epsilon=0..1,keep=1|5,seed=4", "--trials", "6", "--seed", seed, out=out
        )
    first, again, other = (tuning(tmp_path / out)["trials"] for out in "abc")
    assert first == again != other
    assert len(first) == 6
    for trial in first:
        values = dict(setting.split("=") for setting in trial["spec"].split(":")[1].split(","))
        assert 0 < float(values["epsilon"]) < 1
        assert (values["keep"], values["seed"]) in (("1", "4"), ("5", "4"))


@pytest.mark.parametrize(
    ("arguments", "until", "message"),
    [
        (["-r", "poprec"], "2024-03-03", "nothing to search"),
        (["-r", "session-mpseq:decay=1..0"], "2024-03-03", "from a number to a greater one"),
        (["-r", "session-mpseq:decay=0..2"], "2024-03-03", "wrong setting"),
        (["-r", "session-mpseq:speed=0..1"], "2024-03-03", "no setting 'speed'"),
        (["-r", "poprec:keep=1..9", "-r", "poprex"], "2024-03-03", "no recommender 'poprex'"),
        (["-r", "poprec:keep=1..9"], "2024-03-01", "events on both sides"),
        (["-r", "poprec:keep=1..9"], "2024-03-05", "the log runs from 2024-03-01 00:00 to 2024-03-04"),
        (["-r", "poprec:keep=1..9", "--score-from", "2024-03-03"], "2024-03-03", "must be before --until"),
        (["-r", "poprec:keep=1..9", "--sessions-only"], "2024-03-03", "no click to score before"),
        (["-r", "poprec:keep=1..9", "--measure", "age_hours"], "2024-03-03", "choose from ctr, recall"),
        (["-r", "models.py:Fitted:article=1..3"], "2024-03-03", "give --score-from"),
    ],
)
def test_a_wrong_call_is_refused_and_writes_nothing(tmp_path, arguments, until, message):
    assert message in tune(*arguments, until=until, status=2)
    assert not (tmp_path / "out").exists()
