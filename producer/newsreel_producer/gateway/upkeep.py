"""The chores that keep the record safe and small, and the embedded broker quick, while the gateway serves."""

import asyncio
import logging
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Final

from newsreel.errors import NewsreelError
from newsreel.live.aside import Aside
from newsreel.live.journal import convert
from newsreel.live.record import Record
from newsreel_broker.cluster import BrokerError, Cluster
from newsreel_broker.embedded import EmbeddedBroker
from newsreel_broker.runs import REPLIES, Run
from newsreel_producer.gateway.outbox import Outbox

_DAY_MS: Final = 86_400_000
_ROUND_SECONDS: Final = 1
_ROUNDS_AN_HOUR: Final = 3600 // _ROUND_SECONDS

logger = logging.getLogger(__name__)


async def tend_record(record: Record, outbox: Outbox, keep_days: int | None) -> None:
    while True:
        if keep_days:
            await asyncio.to_thread(record.drop_before, outbox.now() - keep_days * _DAY_MS)
        for _ in range(_ROUNDS_AN_HOUR):
            await _sync_soon(record)
            if record.is_due(outbox.now()):
                journals = record.close_journal()
                await outbox.flush()
                try:
                    for journal in journals:
                        await _seal(record, journal)
                except NewsreelError as error:
                    logger.warning("The record keeps its JSON Lines for now, since %s.", error)
                break


async def trim_topics(cluster: Cluster, broker: EmbeddedBroker, run: Run, outbox: Outbox) -> None:
    partitions = list(product((*run.event_topics, run.topic(REPLIES)), range(run.partitions)))
    while True:
        with suppress(BrokerError):
            ends = await asyncio.to_thread(cluster.offsets, partitions, latest=True)
            await outbox.await_scores()
            await asyncio.sleep(_ROUND_SECONDS)
            await asyncio.to_thread(broker.drop_before, ends)


async def _sync_soon(record: Record) -> None:
    await asyncio.sleep(_ROUND_SECONDS)
    await asyncio.to_thread(record.sync)


async def _seal(record: Record, journal: Path) -> None:
    aside = Aside()
    try:
        conversion = aside.submit(convert, journal, record.state.settings.timezone)
        while not conversion.done():
            await _sync_soon(record)
        await asyncio.to_thread(record.replace_journal, journal, conversion.result())
    finally:
        await asyncio.to_thread(aside.close)
