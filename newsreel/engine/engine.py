"""The engine that a notebook, the Faust agents and the live service all run."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.engine.arrays import Array, Arrays
from newsreel.engine.columns import Columns
from newsreel.engine.crew import Crew
from newsreel.engine.output import Answered, Output, answer_bytes
from newsreel.engine.rows import RECOMMENDABLE, UNCHANGED, WITHDRAWN, Source
from newsreel.engine.sheet import Sheet
from newsreel.engine.site import Site
from newsreel.errors import NewsreelError
from newsreel.events import CLICK, POSITION, SCHEMA, VIEW
from newsreel.limits import MAX_LIST_LENGTH
from newsreel.plugins.loading import Maker
from newsreel.recommenders.lineup import Lineup
from newsreel.settings import Settings

STATE_VERSION = 1

# Arrow takes longer to convert a Python number than to work on a live window.
_RECOMMENDABLE, _WITHDRAWN, _UNCHANGED = pa.array([RECOMMENDABLE, WITHDRAWN, UNCHANGED], pa.int8())
_NO_ARM, _NO_LIMIT = pa.scalar(-1, pa.int32()), pa.scalar(0, pa.int16())


class Engine:
    """Answers every click and request in a stream of batches. Where the batches are cut changes nothing.

    `allowed_plugins` names the plug-ins that may be loaded, or is None for any. `classes` holds plug-ins
    that were passed as objects, by label.
    """

    def __init__(
        self,
        settings: Settings,
        allowed_plugins: Collection[str] | None = None,
        classes: Mapping[str, Maker] | None = None,
    ) -> None:
        self.settings = settings
        self._lineup = Lineup(settings, allowed_plugins, classes or {})
        self.columns = self._lineup.columns
        self.restorable = self._lineup.restorable
        self.has_plugins = bool(self._lineup.plugins)
        self.answer_bytes = answer_bytes(settings)
        self._crew = Crew(len(settings.recommenders))
        self._labels = pa.array(settings.recommenders, pa.string())
        self._sites: dict[str, Site] = {}

    @property
    def publishers(self) -> list[str]:
        return list(self._sites)

    @property
    def seconds(self) -> dict[str, float]:
        """The CPU time that each recommender has taken so far."""
        return dict(zip(self.settings.recommenders, self._crew.seconds, strict=True))

    def process(self, batch: pa.RecordBatch) -> Output:
        """Learn and answer events, skipping those at or before their publisher's last position."""
        columns = Columns(batch, self.settings.timezone)
        source = self._source(columns)
        positions = batch.column(POSITION).to_numpy()
        parts = []
        # The largest first: its models work while the others' events are read.
        for publisher, picks in sorted(columns.by_publisher(), key=lambda rows: -len(rows[1])):
            site = self._sites.get(publisher) or self._add_site(publisher)
            if positions[picks[0]] <= site.position:
                picks = picks[positions[picks] > site.position]
            for days_before, (day, picks_of_day) in enumerate(columns.by_day(picks)):
                if days_before:
                    self._crew.finish()
                stretch, clicks = site.read(columns, source, day, picks_of_day, positions[picks_of_day[-1]])
                limits = source.limit[picks_of_day]
                requests = limits.nonzero()[0]
                sheet = Sheet(
                    np.zeros((len(self._labels), len(clicks), self.settings.k), np.int32),
                    np.zeros((len(requests), limits.max()), np.int32),
                )
                self._crew.start(site.runners, stretch, sheet)
                parts.append(
                    Answered(
                        publisher, stretch, sheet, clicks, requests, positions, site.shared.article_facts
                    )
                )
        self._crew.finish()
        return Output(self.settings, parts)

    def warm_up(self) -> None:
        """Compile the kernels, or load them from the cache, so that the first events need not wait."""
        text = dict.fromkeys(("publisher", "user", "geo", "title", "text", "body", "keywords"), "a")
        events = [
            {"time": day * 86_400_000, "kind": kind, "item": str(number), "clicked": clicked, **text}
            for day in (0, 1)
            for number in range(10)
            for kind, clicked in ((VIEW, None), (CLICK, "b"))
        ]
        batch = pa.RecordBatch.from_pylist(events, SCHEMA).append_column(
            POSITION, pa.array(range(len(events)))
        )
        batch = batch.set_column(2, "publisher", batch.column("publisher").dictionary_encode())
        _ = Engine(self._lineup.compiled_only()).process(batch).answers

    def state(self, publisher: str) -> Arrays:
        """All that is known of a publisher. The arrays are views, valid until the next batch."""
        return self._sites[publisher].save() | {"version": np.array([STATE_VERSION])}

    def restore(self, publisher: str, arrays: Mapping[str, Array]) -> None:
        if arrays["version"][0] != STATE_VERSION:
            raise NewsreelError(
                f"the checkpoint of {publisher!r} has format {arrays['version'][0]}; "
                f"this newsreel reads format {STATE_VERSION}"
            )
        self._add_site(publisher).restore(arrays)

    def _add_site(self, publisher: str) -> Site:
        site = self._sites[publisher] = Site(self._lineup.runners(publisher), self._lineup.fields)
        return site

    def _source(self, columns: Columns) -> Source:
        batch, rows = columns.batch, columns.batch.num_rows
        flag, limit, arm = np.zeros(rows, np.int8), np.zeros(rows, np.int8), np.full(rows, -1, np.int16)
        if columns.has("recommendable"):
            flags = pc.if_else(batch.column("recommendable"), _RECOMMENDABLE, _WITHDRAWN)
            flag[:] = _filled(flags, _UNCHANGED)
        if columns.has("arm"):
            arm[:] = _filled(pc.index_in(batch.column("arm"), self._labels), _NO_ARM)
        if columns.has("limit"):
            asked = _filled(batch.column("limit"), _NO_LIMIT).clip(0, MAX_LIST_LENGTH)
            limit[:] = asked * ((arm >= 0) & (columns.kind == VIEW))
        category = columns.texts("category").hashes if "category" in self._lineup.fields else None
        return Source(
            columns.time,
            columns.kind,
            columns.clock.hour,
            columns.clock.clock_hour,
            columns.texts("user").hashes,
            np.zeros(rows, np.uint64) if category is None else category,
            flag,
            limit,
            arm,
        )


def _filled(numbers: pa.Array, for_null: pa.Scalar) -> Array:
    filled: Array = (numbers.fill_null(for_null) if numbers.null_count else numbers).to_numpy()
    return filled
