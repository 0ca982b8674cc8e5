"""Input past a limit is refused, and large input within them is read, in little memory."""

import gzip
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from newsreel.limits import MAX_COLUMNS
from tests.logs.reading import NOON

CAP_BYTES = 1 << 30
HEADER = b"time,item,title\n"
MEGABYTE = 1 << 20
# A child's peak starts at its parent's size, so a small process stands between the tests and the command.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def run_import(tmp_path, *arguments):
    command = [sys.executable, "-m", "newsreel_cli", "import", *arguments, "--out", tmp_path / "out.parquet"]
    output = subprocess.run([sys.executable, "-c", MEASURED, *command], capture_output=True, text=True).stderr
    return output, int(output.split()[-1]) * (1 if sys.platform == "darwin" else 1024)


@pytest.mark.parametrize(
    ("start", "filling", "message"),
    [
        (HEADER + b"2023-10-13,a,", b"x", "line 2: longer than the limit"),
        (HEADER + b'2023-10-13,a,"', b"x\n", "line 2: a quote is opened and never closed"),
        (b'{"time": 1697198400, "item": "', b"x", "line 1: longer than the limit"),
        (b"time,item", b",x", f"of up to {MAX_COLUMNS:,} columns"),
    ],
    ids=["line", "quote", "json", "columns"],
)
def test_gigabytes_past_a_limit_are_refused(tmp_path, start, filling, message):
    (tmp_path / "log.gz").write_bytes(gzip.compress(start) + gzip.compress(filling * MEGABYTE) * 4_000)
    output, peak = run_import(tmp_path, tmp_path / "log.gz")
    assert message in output
    assert peak < CAP_BYTES


def test_empty_lines_under_a_wide_header(tmp_path):
    (tmp_path / "log.csv").write_text("time,item" + ",x" * 400 + "\n" * 1_000_000)
    output, peak = run_import(tmp_path, tmp_path / "log.csv")
    assert "It has no rows" in output
    assert peak < CAP_BYTES


def test_a_million_articles_and_a_thousand_publishers(tmp_path):
    rows = np.arange(1_000_000)
    log = {
        "time": NOON + rows,
        "publisher": rows % 1_000,
        "user": rows % 10,
        "item": rows,
        "geo": rows % 10_000,
    }
    pyarrow.csv.write_csv(pa.table(log), tmp_path / "log.csv")
    pyarrow.csv.write_csv(pa.table({"item": rows, "title": rows}), tmp_path / "articles.csv")
    output, peak = run_import(tmp_path, tmp_path / "log.csv", "--articles", tmp_path / "articles.csv")
    assert "match 1,000,000 of the 1,000,000" in output
    assert "Wrote 2,000,000 events" in output
    assert peak < 1.5 * CAP_BYTES
