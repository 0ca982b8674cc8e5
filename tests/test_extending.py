"""A recommender and a measure are each one new file and one registration, in a copy of the library."""

import csv
import os
import shutil

from tests.needs import ROOT
from tests.processes import run_newsreel


def add(name, registry, last_entry):
    """Put the file beside the registry, and list it there."""
    shutil.copy(ROOT / "tests" / "extensions" / f"{name}.py", registry.parent)
    source = registry.read_text()
    assert source.count(f"{last_entry})") == 1
    listed = source.replace(f"{last_entry})", f"{last_entry}, {name})")
    registry.write_text(f"from . import {name}\n{listed}")


def test_a_new_recommender_is_scored_by_a_new_measure(tmp_path):
    library = shutil.copytree(ROOT / "newsreel", tmp_path / "newsreel")
    add("last_click", library / "recommenders" / "registry.py", "blend")
    add("leaders", library / "evaluation" / "measures" / "__init__.py", "age")
    days = {"2016-02-01": "aabac", "2016-02-02": "cc"}
    clicks = [f"{day} 12:00:00,click,page,{article}" for day in days for article in days[day]]
    (tmp_path / "log.csv").write_text("\n".join(["time,kind,item,clicked", *clicks]))

    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    run_newsreel("evaluate", "log.csv", "-r", "last-click", "--out", "out", cwd=tmp_path, env=environment)
    search = ("-r", "poprec:keep=1|2", "--until", "2016-02-02", "--measure", "leaders", "--trials", 1)
    assert "with leaders 0.2000" in run_newsreel("tune", "log.csv", *search, cwd=tmp_path, env=environment)

    def figures(name):
        rows = csv.DictReader((tmp_path / "out" / name).read_text().splitlines())
        return [(float(row["ctr"]), float(row["leaders"])) for row in rows]

    # The lists are nothing, a, a, b, a on the first day, and c, c on the second.
    assert figures("daily.csv") == [(1 / 5, 2 / 5), (1, 1 / 2)]
    assert figures("summary.csv")[-1] == (0.6, 0.45)
