"""Running a worker in this process."""

import logging
import sys

import uvloop

from newsreel_agents.faust_app import RunApp
from newsreel_agents.worker import Worker, WorkerOptions
from newsreel_broker.cluster import Cluster
from newsreel_broker.control import Control
from newsreel_broker.runs import Run
from newsreel_metrics.scores import ScoreMetrics


def run_worker(
    cluster: Cluster,
    run: Run,
    options: WorkerOptions,
    control: Control | None = None,
    scores: ScoreMetrics | None = None,
) -> None:
    """Return on SIGTERM or SIGINT, or when the run that `control` follows has finished.

    Faust's tasks are left running, so the caller ends the process with `os._exit`.
    """
    # These report every retry of every request. What they cannot recover from is raised.
    for name in ("faust", "mode", "aiokafka", "asyncio", RunApp.__module__):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    # The engine's thread must not keep the event loop, and so every reply, waiting for the default 5 ms.
    sys.setswitchinterval(0.001)

    async def serve() -> None:
        await Worker(cluster, run, options, scores).serve(control)

    uvloop.new_event_loop().run_until_complete(serve())
