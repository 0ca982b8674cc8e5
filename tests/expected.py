"""The reference figures for the real logs, and how a run's daily.csv is held to them."""

import csv

import pytest

# File under expected/ -> (log under data/, options).
CASES = {
    "globo.csv": ("globo", ["--clicks", "next-view"]),
    "ebnerd.csv": ("ebnerd", []),
    "ebnerd-own-feedback.csv": ("ebnerd", ["--feedback", "own"]),
    "ebnerd-sessions-only.csv": ("ebnerd", ["--sessions-only"]),
    "synthetic-2016.csv": ("synthetic-2016", []),
}


def _rows(path):
    with path.open(newline="") as file:
        return {(row["recommender"], row["publisher"], row["day"]): row for row in csv.DictReader(file)}


def arguments(shared, case):
    """The log, the options and a -r for each recommender of a reference file."""
    log, options = CASES[case]
    specs = dict.fromkeys(spec for spec, _, _ in _rows(shared / "expected" / case))
    return [str(shared / "data" / log), *options, *(word for spec in specs for word in ("-r", spec))]


def assert_matches(daily_csv, shared, case):
    found, wanted = _rows(daily_csv), _rows(shared / "expected" / case)
    assert found.keys() == wanted.keys()
    for key, row in wanted.items():
        assert (found[key]["clicks"], found[key]["hits"]) == (row["clicks"], row["hits"]), key
        for measure in ("ctr", "recall", "gain", "mrr", "answered"):
            assert float(found[key][measure]) == pytest.approx(float(row[measure]), abs=1e-6, rel=0), (
                key,
                measure,
            )
