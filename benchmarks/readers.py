"""How fast each kind of log is opened and read, and how `import` compares with `gzip -dc`."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from newsreel.audience import Shape, write_log
from newsreel.logs import open_log
from newsreel.logs.database import connect

COLUMNS = ["time", "kind", "publisher", "user", "item", "clicked", "geo"]


def own_logs(imported: Path) -> dict[str, Path]:
    """The same events as a publisher might export them."""
    events = pq.read_table(imported, columns=COLUMNS).replace_schema_metadata()
    paths = {
        name: imported.with_name(name)
        for name in ("own.parquet", "own.csv", "shuffled.csv", "dates.csv", "own.jsonl")
    }
    pq.write_table(events, paths["own.parquet"])
    pyarrow.csv.write_csv(events, paths["own.csv"])
    pyarrow.csv.write_csv(
        events.take(np.random.default_rng(0).permutation(len(events))), paths["shuffled.csv"]
    )
    dates = pc.strftime(events["time"], "%d.%m.%Y %H:%M:%S")
    pyarrow.csv.write_csv(events.set_column(0, "time", dates), paths["dates.csv"])
    with connect() as database, paths["own.jsonl"].open("w") as file:
        for batch in database.from_arrow(events).set_alias("e").select("to_json(e)").to_arrow_reader():
            file.writelines(f"{line}\n" for line in batch.column(0).to_pylist())
    return paths


def seconds_to_read(path: Path) -> tuple[float, float]:
    """On the clock and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    with open_log(path) as log:
        for _ in log.batches(COLUMNS):
            pass
    return time.perf_counter() - wall, time.process_time() - cpu


def seconds_to_run(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


@click.command()
@click.option("--events", default=3_000_000, show_default=True)
def main(events: int) -> None:
    with TemporaryDirectory() as scratch:
        imported, dump = Path(scratch, "imported.parquet"), Path(scratch, "dump.log.gz")
        write_log(Shape(events=events), imported)
        write_log(Shape(events=events), dump)
        print(f"{events:,} events\n{'log':<20}{'events/s':>14}{'per CPU-second':>16}")
        seconds_to_read(dump)  # compiles the scanner, which a machine does once
        for name, path in ({imported.name: imported, dump.name: dump} | own_logs(imported)).items():
            wall, cpu = seconds_to_read(path)
            print(f"{name:<20}{events / wall:>14,.0f}{events / cpu:>16,.0f}")
        unpacking = seconds_to_run("gzip", "-dc", dump)
        importing = seconds_to_run(
            sys.executable, "-m", "newsreel_cli", "import", dump, "--out", imported, "--force"
        )
        print(
            f"2016: gzip -dc {unpacking:.1f} s, import {importing:.1f} s, {importing / unpacking:.2f} times"
        )


if __name__ == "__main__":
    main()
