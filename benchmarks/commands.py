"""Whole commands and the Python API against their targets, with peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from newsreel.recommenders.definition import DOYCHEV, NANNE
from newsreel.recommenders.registry import BUILT_IN
from tests.needs import SHARED

NEWSREEL = Path(sys.executable).with_name("newsreel")


def measure(*command, **environment):
    """Wall seconds and peak megabytes."""
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise click.ClickException(output.read())
    return time.monotonic() - started, usage.ru_maxrss / 1000


@click.command()
@click.option("--events", default=20_000_000, show_default=True)
@click.option("--seed", type=int, default=lambda: int(time.time()) % 100_000, help="By default a fresh one.")
def main(events, seed):
    with tempfile.TemporaryDirectory() as scratch:
        out = ("--out", Path(scratch, "out"), "--force")
        rows = []

        def generated(count, *options):
            path = Path(scratch, f"{len(list(Path(scratch).iterdir()))}.parquet")
            # The thesis's log has about six million events a day.
            days = max(1, round(count / 6e6))
            measure(
                NEWSREEL,
                "generate",
                "--out",
                path,
                "--events",
                count,
                "--days",
                days,
                "--seed",
                seed,
                *options,
            )
            return path

        def timed(what, target, *command, **environment):
            rows.append((what, target, *measure(*command, **environment)))

        small, tenth, large = generated(1000), generated(events // 10), generated(events)
        measure(NEWSREEL, "evaluate", small, *out)
        timed("--help", 0.3, NEWSREEL, "--help")
        timed(
            "evaluate, first run", 30, NEWSREEL, "evaluate", small, *out, NUMBA_CACHE_DIR=f"{scratch}/cache"
        )
        timed("evaluate, 1,000 events", 2, NEWSREEL, "evaluate", small, *out)
        timed(f"evaluate, {events // 10:,} events", None, NEWSREEL, "evaluate", tenth, *out)
        timed(f"evaluate, {events:,} events", events / 2e6, NEWSREEL, "evaluate", large, *out)
        timed("report", None, NEWSREEL, "report", out[1])
        api = f"import newsreel; newsreel.evaluate({str(large)!r})"
        timed(f"newsreel.evaluate(), {events:,} events", events / 2e6, sys.executable, "-c", api)
        for what, options in (
            ("35% clicks", ("--click-share", 0.35)),
            ("100,000 articles", ("--articles", 100_000)),
        ):
            timed(
                f"evaluate, {events // 10:,} events, {what}",
                None,
                NEWSREEL,
                "evaluate",
                generated(events // 10, *options),
                *out,
            )
        measure(NEWSREEL, "experiment", "all", generated(20_000), *out)
        timed(f"experiment all, {events // 10:,} events", None, NEWSREEL, "experiment", "all", tenth, *out)
        timed(f"describe, {events // 10:,} events", None, NEWSREEL, "describe", tenth)
        if (globo := SHARED / "data" / "globo").exists():
            papers = [
                f"-r{name}" for name, definition in BUILT_IN.items() if definition.source in (NANNE, DOYCHEV)
            ]
            timed("evaluate, Globo, the papers' 28", 15, NEWSREEL, "evaluate", globo, *papers, *out)

    click.echo(f"{f'seed {seed}; furthest from its target first':52}{'seconds':>9}{'target':>8}{'MB':>7}")
    for what, target, seconds, megabytes in sorted(rows, key=lambda row: -row[2] / (row[1] or float("inf"))):
        click.echo(f"{what:52}{seconds:9.2f}{target or '':>8}{megabytes:7,.0f}")


if __name__ == "__main__":
    main()
