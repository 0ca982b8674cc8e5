"""`newsreel produce`: the half of `replay` that has the log."""

from typing import Any

import click

from newsreel_cli.options.broker import broker_options, groups_option, partitions_option, speed_option
from newsreel_cli.options.log import log_options
from newsreel_cli.options.metrics import metrics_options
from newsreel_cli.options.run import output_options, run_options


@click.command("produce")
@broker_options(required=True)
@run_options
@output_options
@speed_option
@partitions_option
@groups_option
@metrics_options
@log_options
def command(**options: Any) -> None:
    """Publish a log for `newsreel worker` to score, and write the results."""
    from newsreel_cli.processes.over_kafka import replay_logs

    replay_logs("produce", workers=0, **options)
