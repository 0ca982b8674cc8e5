"""newsreel beside Alpenglow on Globo, in CPU time, with the log already in memory.

Both rank at the next-view clicks and leave out what the reader has read. Alpenglow is handed dense integer
ids and the marked clicks. newsreel starts from the ids as text: "whole" includes deriving the clicks and all
measures, and "engine" is the same without deriving them.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from newsreel.engine import Engine
from newsreel.evaluation.evaluator import Evaluator
from newsreel.evaluation.next_view import NextViewClicks
from newsreel.events import CLICK, POSITION
from newsreel.logs import open_log
from newsreel.settings import Settings
from tests.needs import ROOT, SHARED

PAIRS = {
    "mpseq": "TransitionProbabilityExperiment",
    "poprec": "PopularityExperiment",
    "trending": "PopularityTimeframeExperiment",
}


def alpenglow_python() -> Path:
    prefix = ROOT / ".tools" / "alpenglow"
    if not prefix.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge"]
        subprocess.run([*create, "alpenglow", "python=3.10", "numpy<2"], check=True)
    return prefix / "bin" / "python"


def write_views(batches: list[pa.RecordBatch], path: Path) -> None:
    stage = NextViewClicks("UTC")
    inserted = [stage.insert(batch) for batch in batches]
    is_click = np.concatenate([batch["kind"].to_numpy() for batch in inserted]) == CLICK

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.concat_arrays([batch[name].cast(kind) for batch in batches])

    ids = {
        name: column(name, pa.string()).dictionary_encode().indices.to_numpy() for name in ("user", "item")
    }
    # A derived click stands just before its view.
    evaluated = np.roll(is_click, 1)[~is_click].astype(int)
    np.savez(path, time=column("time", pa.int64()).to_numpy() // 1000, eval=evaluated, **ids)


def run_newsreel(batches: list[pa.RecordBatch], spec: str) -> dict[str, float]:
    started = time.process_time()
    stage = NextViewClicks("UTC")
    stream = [stage.insert(batch) for batch in batches]
    derived = time.process_time()
    settings = Settings(recommenders=(spec,))
    engine, evaluator, position = Engine(settings), Evaluator(settings), 0
    for batch in stream:
        positions = pa.array(np.arange(position, position := position + len(batch)))
        evaluator.add(engine.process(batch.append_column(POSITION, positions)).answers)
    days, ended = evaluator.take_changed(), time.process_time()
    counts = {name: sum(getattr(day, name) for day in days) for name in ("clicks", "hits")}
    return {"seconds": ended - started, "engine": ended - derived, **counts}


def line(name: str, rate: float, run: dict[str, float]) -> str:
    return f"{name:32}{rate / 1000:8,.0f}{run['hits']:10,} / {run['clicks']:,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, default=SHARED / "data" / "globo")
    parser.add_argument("--python", type=Path, help="one that has Alpenglow; by default micromamba makes it")
    parser.add_argument("--repeats", type=int, default=3, help="each side keeps its best")
    arguments = parser.parse_args()
    with open_log(arguments.log) as log:
        batches = list(log.batches(["user", "item"]))
    views = sum(map(len, batches))
    print(f"{views:,} views; thousands of views a CPU-second, and hits / clicks")
    with tempfile.TemporaryDirectory() as scratch:
        write_views(batches, Path(scratch, "views.npz"))
        side = [arguments.python or alpenglow_python(), Path(__file__).with_name("alpenglow_side.py")]
        for spec, experiment in PAIRS.items():
            run_newsreel(batches[:1], spec)
            ours, theirs = [], []
            for _ in range(arguments.repeats):
                ours.append(run_newsreel(batches, spec))
                printed = subprocess.check_output([*side, Path(scratch, "views.npz"), experiment])
                theirs.append(json.loads(printed.splitlines()[-1]))
            our, their = (min(runs, key=lambda run: run["seconds"]) for runs in (ours, theirs))
            print(line(experiment, views / their["seconds"], their))
            for part, name in (("seconds", "whole"), ("engine", "engine")):
                print(
                    line(f"  {spec}, {name}", views / our[part], our),
                    f"{their['seconds'] / our[part]:6.1f} times",
                )


if __name__ == "__main__":
    main()
