"""`newsreel import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from newsreel.errors import InputError
from newsreel_cli.options.log import log_options

if TYPE_CHECKING:
    from newsreel.logs import LogOptions


@click.command("import")
@log_options
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The Parquet file to write."
)
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def command(logs: tuple[Path, ...], log_options: "LogOptions", out: Path, force: bool) -> None:
    """Convert a log to Parquet, which later runs read fastest."""
    from newsreel.logs import open_log, write_parquet

    if out.exists() and not force:
        raise InputError(f"{out} exists; add --force to replace it")
    with open_log(logs, log_options) as log:
        log.refuse_to_overwrite(out)
        for notice in log.notices:
            click.echo(notice, err=True)
        write_parquet(log.batches(), out, log.timezone)
        click.echo(f"Wrote {sum(log.kinds.values()):,} events to {out}, with days in {log.timezone}.")
        if log.rejected:
            rejected = out.with_suffix(".rejected.csv")
            log.write_rejected(rejected)
            click.echo(f"The bad rows are in {rejected}.")
