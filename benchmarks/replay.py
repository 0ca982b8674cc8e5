"""What Kafka costs: `replay` beside `evaluate`, start-up, the pace, and the metrics.

python -m benchmarks.replay --events 20000000
"""

import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil

from newsreel.audience import Shape, write_log
from tests.integration.kafka import free_ports, running_kafka
from tests.processes import Newsreel, run_newsreel, scored_clock, scrape

PACED_SECONDS = 10


def measure(*arguments, port=None):
    """Seconds, and the most megabytes that any one process held. A port is scraped every second."""
    started = scraped = time.monotonic()
    peak = 0
    with Newsreel(*arguments, "--force", *(["--metrics-port", port] if port else [])) as command:
        while command.running:
            with suppress(psutil.Error):
                processes = [psutil.Process(command.process.pid), *command.children()]
                peak = max(peak, *(process.memory_info().rss for process in processes))
            if port and time.monotonic() > scraped + 1:
                scraped = time.monotonic()
                scrape(port)
            time.sleep(0.1)
        seconds = time.monotonic() - started
        command.finish()
    return seconds, peak / 1e6


def pace_reached(log, speed, out):
    """The slope of the scored clock against this process's own, as a share of the speed asked for."""
    (port,) = free_ports(1)
    readings = {}
    with Newsreel(
        "replay", log, "--speed", speed, "--out", out, "--force", "--metrics-port", port
    ) as command:
        while command.running:
            if clock := scored_clock(port):
                readings.setdefault(clock, time.monotonic())
            time.sleep(0.05)
        command.finish()
    return statistics.linear_regression(list(readings.values()), list(readings)).slope / speed


@click.command()
@click.option("--events", default=3_000_000, show_default=True)
@click.option("--repeats", default=1, show_default=True, help="The fastest of this many runs counts.")
def main(events, repeats):
    with tempfile.TemporaryDirectory() as scratch, running_kafka() as kafka:
        large, small, paced, out = (
            Path(scratch, name) for name in ("l.parquet", "s.parquet", "p.parquet", "out")
        )
        write_log(Shape(events=events), large)
        write_log(Shape(events=1000, days=1), small)
        write_log(Shape(events=300_000, days=2), paced)
        ways = {
            "evaluate": ["evaluate"],
            "replay, embedded": ["replay"],
            "replay, Apache Kafka": ["replay", "--broker", kafka.address],
        }
        for command in ways.values():  # compiles the kernels, and warms the broker up
            run_newsreel(*command, paced, "--out", out, "--force")

        def best(command, log, port=None):
            return min(measure(*command, log, "--out", out, port=port) for _ in range(repeats))

        click.echo(
            f"{'':24}{f'{events:,} events':>18}{'of evaluate':>13}{'largest process':>17}{'1,000 events':>14}"
        )
        seconds = {}
        for name, command in ways.items():
            seconds[name], megabytes = best(command, large)
            ratio, start_up = seconds[name] / seconds["evaluate"], best(command, small)[0]
            click.echo(
                f"{name:24}{seconds[name]:16.1f} s{ratio:12.2f}x{megabytes:14.0f} MB{start_up:12.1f} s"
            )
        scraped = best(["replay"], large, *free_ports(1))[0]
        click.echo(f"Metrics scraped every second: {scraped / seconds['replay, embedded'] - 1:+.1%} time")
        speed = 2 * 86_400 / PACED_SECONDS
        click.echo(f"Pace at --speed {speed:.0f}: {pace_reached(paced, speed, out) - 1:+.2%}")


if __name__ == "__main__":
    main()
