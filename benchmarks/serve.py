"""The latency of `serve` with Doychev's twelve arms, under an open loop of ORP messages.

python -m benchmarks.serve --rate 2000 --rate 3000 --rate 4000 --seconds 60

Messages leave on schedule whether or not earlier ones were answered, and latency counts from the moment
that a message was due. The load, the gateway, the worker and the broker all share this machine.
"""

import asyncio
import gc
import json
import re
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow as pa
import uvloop

from newsreel.audience import Shape, generate_batches
from newsreel.live import orp
from newsreel.live.event import to_objects
from newsreel.logs import write_parquet
from tests.integration.kafka import running_kafka
from tests.serving import Service

FILTERS = ("", "-geo", "-category", "-weekday", "-hour", "-feedback")
TEXTS = ("title", "summary", "title-summary", "body", "keywords")
# Real messages carry some fifty keys of context that no recommender reads, and that must be decoded.
UNREAD_CONTEXT = b"".join(b"%%22%d%%22%%3A1234567%%2C" % key for key in range(60, 110))
WARM_UP_SECONDS = 2
PROBE_EVERY_SECONDS = 0.2


def twelve_arms(entity_model, scratch):
    if entity_model is None:
        import spacy

        pipeline, entity_model = spacy.blank("de"), scratch / "entities"
        two_capitalised_words = {"label": "PER", "pattern": [{"IS_TITLE": True}] * 2}
        pipeline.add_pipe("entity_ruler").add_patterns([two_capitalised_words])
        pipeline.to_disk(entity_model)
    specs = [*(f"popularity{name}" for name in FILTERS), *(f"similarity-{name}" for name in TEXTS)]
    return [part for spec in (*specs, f"similarity-entities:model={entity_model}") for part in ("-r", spec)]


def prepare(warm_events, articles, messages, path):
    """Write the first part of a made-up log as the last hour's, and return the rest as HTTP requests."""
    shape = Shape(events=warm_events + messages, days=7, articles=articles)
    events = pa.Table.from_batches(generate_batches(shape))
    times = np.linspace(time.time() - 3600, time.time() - 1, warm_events) * 1000
    warm = events[:warm_events].set_column(0, "time", pa.array(times.astype(np.int64), events.schema[0].type))
    write_parquet(warm.to_batches(), path, "UTC")
    rest = (event for batch in events[warm_events:].to_batches() for event in to_objects(batch))
    return [(event["kind"] == "view", post("/", form(event))) for event in rest]


def form(event):
    plain = orp.request_form(event, 6) if event["kind"] == "view" else orp.event_form(event)
    return plain.replace(b"simple%22%3A%7B", b"simple%22%3A%7B" + UNREAD_CONTEXT)


def post(path, body):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {orp.FORM}\r\nContent-Length: {len(body)}"
    )
    return f"{head}\r\n\r\n".encode() + body


class Connection(asyncio.Protocol):
    """Far lighter than a real client, so that the cores are left to what is measured."""

    def __init__(self, idle):
        self._idle, self._received, self._on_reply = idle, b"", None

    def connection_made(self, transport):
        self.transport = transport

    def send(self, message, on_reply):
        self._on_reply = on_reply
        self.transport.write(message)

    def data_received(self, data):
        self._received += data
        head, found, body = self._received.partition(b"\r\n\r\n")
        if found and len(body) == int(re.search(rb"Content-Length: (\d+)", head)[1]):
            self._received = b""
            self._idle.append(self)
            self._on_reply(int(head[9:12]), body)


class Load:
    def __init__(self, port):
        self._port, self._idle = port, deque()
        self.latencies, self.click_delays, self.refused, self.open = [], [], 0, 0

    async def run(self, messages, rate):
        for _ in range(300):
            self._idle.append(await self._connect(self._idle))
        started = time.perf_counter()
        probe = asyncio.create_task(self._probe(f"probe-{rate}"))
        for number, (is_request, message) in enumerate(messages):
            due = started + number / rate
            while time.perf_counter() < due:
                await asyncio.sleep(0.001)
            await self._send(message, due, is_request and number > WARM_UP_SECONDS * rate)
        probe.cancel()
        while self.open:
            await asyncio.sleep(0.01)
        for connection in self._idle:
            connection.transport.close()

    async def _connect(self, idle):
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(lambda: Connection(idle), "127.0.0.1", self._port))[1]

    async def _send(self, message, due, is_measured):
        def on_reply(status, body):
            self.open -= 1
            self.refused += status != 200
            if is_measured:
                self.latencies.append(time.perf_counter() - due)

        self.open += 1
        (self._idle.pop() if self._idle else await self._connect(self._idle)).send(message, on_reply)

    async def _probe(self, publisher):
        """From a click on a new article until a list holds it. Only popularity counts one click at once."""
        connection = await self._connect(idle=[])

        async def call(path, **fields):
            reply = asyncio.get_running_loop().create_future()
            message = post(path, json.dumps({"publisher": publisher, **fields}).encode())
            connection.send(message, lambda _, body: reply.cancelled() or reply.set_result(json.loads(body)))
            return await reply

        for reader in count():
            if (await call("/recommend", user=reader)).get("arm") == "popularity-feedback":
                break
        for article in map(str, count()):
            await asyncio.sleep(PROBE_EVERY_SECONDS)
            clicked = time.perf_counter()
            if "error" not in await call("/events", clicked=article):
                while (got := await call("/recommend", user=reader)).get("fallback", True):
                    pass
                assert got["items"][0] == article
                self.click_delays.append(time.perf_counter() - clicked)


def fallbacks(service):
    """Those for a late answer, not those that fill an arm's empty list."""
    series = rb'^newsreel_fallbacks_total\{reason="(?:deadline|broker)".*\} (\S+)$'
    return sum(map(float, re.findall(series, service.call("/metrics").body, re.MULTILINE)))


def measure(service, messages, rate):
    processes = [psutil.Process(service.process.pid), service.children()[0]]
    before, load = [sum(one.cpu_times()[:2]) for one in processes], Load(service.port)
    fell_back = fallbacks(service)
    uvloop.run(load.run(messages, rate))
    cpu = [
        (sum(one.cpu_times()[:2]) - at) * rate / len(messages)
        for one, at in zip(processes, before, strict=True)
    ]
    share = (fallbacks(service) - fell_back) / sum(is_request for is_request, _ in messages)
    p50, p90, p99, worst = np.percentile(load.latencies, [50, 90, 99, 100]) * 1000
    clicks = np.percentile(load.click_delays or [np.nan], [50, 100]) * 1000
    late = sum(latency > orp.DEADLINE_MS / 1000 for latency in load.latencies)
    return (
        f"{rate:>8,}{p50:>7.1f}{p90:>7.1f}{p99:>7.1f}{worst:>7.1f}{late:>7,}{share:>10.3%}{load.refused:>8,}"
        f"{clicks[0]:>10.1f}{clicks[1]:>7.1f}{cpu[0]:>9.0%}{cpu[1]:>8.0%}"
    )


@click.command()
@click.option("--rate", "rates", multiple=True, default=[2000], show_default=True, help="Messages a second.")
@click.option("--seconds", default=15, show_default=True, help="Measured at each rate.")
@click.option("--broker", "brokers", multiple=True, type=click.Choice(["embedded", "kafka"]))
@click.option("--warm-events", default=500_000, show_default=True)
@click.option("--articles", default=2_400, show_default=True)
@click.option("--entity-model", help="A spaCy model.  [default: a rule, since the words are made up]")
def main(rates, seconds, brokers, warm_events, articles, entity_model):
    sizes = [rate * (seconds + WARM_UP_SECONDS) for rate in rates]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        messages = prepare(warm_events, articles, sum(sizes), scratch / "warm.parquet")
        options = [*twelve_arms(entity_model, scratch), "--warm", scratch / "warm.parquet"]
        gc.disable()
        print(f"{'':18}{'latency, ms':^28}{'':25}{'click to list, ms':>17}{'share of a core':>17}")
        print(
            "broker    a second    p50    p90    p99    max   late fallbacks refused       p50    max"
            "  gateway  worker"
        )
        for broker in brokers or ("embedded", "kafka"):
            with ExitStack() as stack:
                where = []
                if broker == "kafka":
                    where = ["--broker", stack.enter_context(running_kafka()).address, "--workers", 1]
                service = stack.enter_context(Service(scratch / broker, *options, *where))
                for rate, size, end in zip(rates, sizes, np.cumsum(sizes), strict=True):
                    print(f"{broker:<10}{measure(service, messages[end - size : end], rate)}", flush=True)
                service.stop()


if __name__ == "__main__":
    main()
