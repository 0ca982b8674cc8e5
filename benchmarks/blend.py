"""The speed of blend and the modern baselines on one core, and blend's live CTR beside Doychev's arms."""

import time
from collections import defaultdict
from itertools import count, cycle, islice
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import click
import pyarrow as pa

from newsreel.audience import Shape, write_log
from newsreel.audience.crowd import Crowd, Visit
from newsreel.engine import Engine
from newsreel.evaluation.plan import RunOptions, plan_run
from newsreel.events import CLICK, ITEM, KIND_NAMES, POSITION, SCHEMA
from newsreel.logs import open_log
from newsreel.recommenders.definition import DOYCHEV
from newsreel.recommenders.registry import BUILT_IN
from newsreel.settings import Settings

TIMED = ("trending", "recent", "random", "sr", "stan", "blend")
# Finding entities needs a language model.
ARMS = (
    "blend",
    *(name for name, one in BUILT_IN.items() if one.source == DOYCHEV and "entities" not in name),
)
# Visits that are answered before any of their clicks arrives.
AT_ONCE = 64


def show_speeds(paths: tuple[Path, ...]) -> None:
    click.echo(f"{'recommender':<14}{'events/s':>12}{'clicks/s':>12}")
    with open_log(paths) as log:
        for spec in TIMED:
            plan = plan_run(log, RunOptions(recommenders=(spec,)))
            batches, engine = list(plan.batches()), Engine(plan.settings)
            engine.warm_up()
            started = time.process_time()
            for batch in batches:
                engine.process(batch)
            seconds = time.process_time() - started
            clicks = sum((batch["kind"].to_numpy() == CLICK).sum() for batch in batches)
            click.echo(f"{spec:<14}{plan.events_total / seconds:>12,.0f}{clicks / seconds:>12,.0f}")


def live_chances(
    shape: Shape, arms: tuple[str, ...], feedback: str, rate: float | None
) -> dict[str, list[float]]:
    """The true chance of a click on each list of each arm. With `rate`, events arrive that many a second."""
    crowd, engine = Crowd(shape), Engine(Settings(recommenders=arms, feedback=feedback))
    visits, turns, positions = crowd.visits(), cycle(arms), count()
    chances, clicks, landings = defaultdict(list), [], []
    while arriving := list(islice(visits, AT_ONCE)):
        rows, asked = [], {}
        for visit in [*clicks, *landings, *arriving]:
            position, kind = next(positions), KIND_NAMES.index(visit.event["kind"])
            now = max(visit.event["time"], arriving[0].event["time"])
            now = now if rate is None else shape.start + int(1000 * position / rate)
            rows.append(visit.event | {POSITION: position, "kind": kind, "time": now})
            if kind not in (CLICK, ITEM):
                rows[-1] |= {"arm": next(turns), "limit": 6}
                asked[position] = visit, rows[-1]["arm"]
        batch = pa.RecordBatch.from_pylist(rows, SCHEMA.append(pa.field(POSITION, pa.int64())))
        clicks, landings = [], []
        for reply in engine.process(batch).replies.to_pylist():
            visit, arm = asked[reply[POSITION]]
            chance, landing = crowd.react(visit, reply["items"])
            chances[arm].append(chance)
            if landing:
                clicked = {"kind": "click", "clicked": landing.event["item"], "arm": arm}
                clicks.append(Visit(visit.event | clicked, visit.reader))
                landings.append(landing)
    return chances


def show_live(shape: Shape, feedback: str, rate: float | None) -> None:
    clock = "on the readers' own clock" if rate is None else f"at {rate:,.0f} events/s"
    click.echo(f"\nLive CTR, learning {feedback} clicks, {clock}")
    chances = live_chances(shape, ARMS, feedback, rate)
    for arm in sorted(chances, key=lambda arm: -fmean(chances[arm])):
        margin = 1.96 * stdev(chances[arm]) / len(chances[arm]) ** 0.5
        click.echo(f"{arm:<26}{fmean(chances[arm]):>8.2%} ± {margin:.2%}")


@click.command()
@click.argument("logs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--events", default=500_000, help="Of the generated log that is timed when no LOGS are given.")
@click.option("--visits", default=40_000, help="Of each live test; 0 leaves them out.")
def main(logs: tuple[Path, ...], events: int, visits: int) -> None:
    with TemporaryDirectory() as scratch:
        generated = Path(scratch, "log.parquet")
        if not logs:
            write_log(Shape(events=events, days=3, click_share=0.3), generated)
        show_speeds(logs or (generated,))
    for feedback, rate in (("all", None), ("credited", None), ("all", 500)) if visits else ():
        show_live(Shape(events=visits, days=1), feedback, rate)


if __name__ == "__main__":
    main()
