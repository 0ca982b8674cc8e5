"""Each recommender's CPU time on logs of several shapes, and what a plug-in pays to the framework."""

import time

import click
import numpy as np
import pyarrow as pa

from newsreel.audience import Shape, generate_batches
from newsreel.engine import Engine
from newsreel.events import CLICK, ITEM, POSITION, VIEW
from newsreel.recommenders.registry import BUILT_IN
from newsreel.settings import Settings

# Finding entities is spaCy's time, not the engine's.
NAMES = tuple(name for name in BUILT_IN if name != "similarity-entities")
TEXT_NAMES = tuple(name for name in NAMES if name.startswith(("similarity", "stemrec")))
START = 1_454_284_800_000


class Idle:
    def learn(self, event):
        pass

    def recommend(self, request):
        return []


def positioned(batches):
    position = 0
    for batch in batches:
        yield batch.append_column(POSITION, pa.array(np.arange(position, position := position + len(batch))))


def warm_engine(names):
    engine = Engine(Settings(recommenders=names), classes={"plug-in": Idle})
    engine.warm_up()
    return engine


def nanoseconds_an_event(name, batches):
    """Each runs alone, since recommenders in one run share what they learn and the stems of texts."""
    engine = warm_engine((name,))
    for batch in batches:
        engine.process(batch)
    return engine.seconds[name] / sum(map(len, batches)) * 1e9


def made_batch(kind, item, **columns):
    rows = len(item)
    time = pa.array(START + np.arange(rows) // 100, pa.timestamp("ms", "UTC"))
    texts = {name: pa.array(ids).cast(pa.string()) for name, ids in {"item": item, **columns}.items()}
    return pa.record_batch(
        {"time": time, "kind": np.full(rows, kind, np.int8), "publisher": ["p"] * rows} | texts
    )


def text_rates(seed):
    """Clicks a second on pages drawn evenly from 20,000 articles of one publisher."""
    table = pa.Table.from_batches(
        batch.cast(
            pa.schema(
                field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
                for field in batch.schema
            )
        )
        for batch in generate_batches(Shape(events=300_000, articles=25_000, days=1, seed=seed))
    )
    described = {row["item"]: row for row in table.filter(table["kind"].to_numpy() == ITEM).to_pylist()}
    keywords = dict(zip(table["item"].to_pylist(), table["keywords"].to_pylist(), strict=True))
    ids = list(described)[:20_000]
    texts = {name: [described[item][name] for item in ids] for name in ("title", "text", "body")}
    pages = np.random.default_rng(seed).choice(ids, (2, 10_000))
    articles = made_batch(ITEM, ids, keywords=[keywords[item] for item in ids], **texts)
    articles, clicks = positioned([articles, made_batch(CLICK, pages[0], clicked=pages[1])])
    for name in TEXT_NAMES:
        engine = warm_engine((name,))
        engine.process(articles)
        started = time.process_time()
        engine.process(clicks)
        yield name, len(ids), len(clicks) / (time.process_time() - started)


def extremes(seed):
    """100,000 events, every fiftieth a click, with one thing taken to its extreme."""
    chance, rows = np.random.default_rng(seed), 100_000
    usual = {
        "item": chance.zipf(1.3, rows) % 2000,
        "user": np.arange(rows) // 4,
        "geo": chance.integers(16, size=rows),
    }
    cases = {
        "usual": {},
        "one reader": {"user": np.zeros(rows, int)},
        "one reader, all pages new": {"user": np.zeros(rows, int), "item": np.arange(rows)},
        "all pages new": {"item": np.arange(rows)},
        "10,000 regions": {"geo": chance.integers(10_000, size=rows)},
        "1,000 publishers": {"publisher": chance.integers(1000, size=rows)},
    }
    for case, columns in cases.items():
        batch = made_batch(VIEW, **usual | columns)
        is_click = np.arange(rows) % 50 == 49
        clicked = pa.array(np.roll((usual | columns)["item"], -7), mask=~is_click).cast(pa.string())
        (batch,) = positioned(
            [
                batch.set_column(1, "kind", pa.array(is_click.astype(np.int8))).append_column(
                    "clicked", clicked
                )
            ]
        )
        engine = warm_engine(("poprec", "mpseq", "coocrec", "popularity-geo", "session-mpseq"))
        started = time.process_time()
        engine.process(batch)
        seconds = time.process_time() - started
        size = sum(
            array.nbytes for publisher in engine.publishers for array in engine.state(publisher).values()
        )
        yield case, seconds, size / 1e6


@click.command()
@click.option("--events", default=1_000_000, show_default=True)
@click.option("--seed", type=int, default=lambda: int(time.time()) % 100_000, help="By default a fresh one.")
def main(events, seed):
    shapes = {
        "1% clicks": Shape(events=events, days=1, seed=seed),
        "35% clicks": Shape(events=events // 10, days=1, click_share=0.35, seed=seed),
        "many articles": Shape(events=events // 5, days=1, articles=events // 100, seed=seed),
    }
    logs = [list(positioned(generate_batches(shape))) for shape in shapes.values()]
    click.echo(f"{f'ns an event, seed {seed}':28}" + "".join(f"{shape:>15}" for shape in shapes))
    for name in (*NAMES, "plug-in"):
        click.echo(f"{name:28}" + "".join(f"{nanoseconds_an_event(name, log):15,.0f}" for log in logs))
    for name, articles, rate in text_rates(seed):
        click.echo(f"{name:28}{rate:10,.0f} clicks/s over {articles:,} articles")
    for case, seconds, megabytes in extremes(seed):
        click.echo(f"{case:28}{seconds:10.2f} s{megabytes:8.0f} MB of state")


if __name__ == "__main__":
    main()
