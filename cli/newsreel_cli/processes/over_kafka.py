"""Running a plan over Kafka: what `replay`, `produce`, `demo` and `experiment --broker` share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from newsreel.errors import InputError
from newsreel.evaluation.plan import RunOptions, plan_run
from newsreel.evaluation.results import ResultsFolder
from newsreel.logs import LogOptions, open_log
from newsreel_broker.cluster import open_cluster
from newsreel_broker.runs import check_name
from newsreel_cli.options.broker import KafkaOptions
from newsreel_cli.processes.children import Workers
from newsreel_cli.processes.session import KafkaSession


@contextmanager
def open_kafka(options: KafkaOptions) -> Iterator[KafkaSession]:
    """Enter this before reading the log: workers start up meanwhile, and an absent broker shows early."""
    if options.run_name is not None:
        check_name(options.run_name)
    groups = options.groups or 1
    if options.workers and options.workers < groups:
        raise InputError(f"{groups} groups need at least {groups} workers, not {options.workers}")
    # A service manager's request to stop keeps the finished days too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    count = groups if options.workers is None else options.workers
    with Workers(count) as workers, open_cluster(options.broker, options.kafka_config) as cluster:
        yield KafkaSession(cluster, workers, options)


def replay_logs(
    command: str,
    logs: tuple[Path, ...],
    log_options: LogOptions,
    run_options: RunOptions,
    out: Path,
    force: bool,
    **options: Any,
) -> None:
    folder = ResultsFolder(out, force)
    with open_kafka(KafkaOptions(**options)) as kafka, open_log(logs, log_options) as log:
        kafka.evaluate(plan_run(log, run_options), folder, command)
