"""The arguments and options of every command that reads a log."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]


def _pairs(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    pairs = [text.partition("=") for text in texts]
    for name, equals, yours in pairs:
        if not (name and equals and yours):
            raise click.BadParameter(f"write it as {option.metavar}, not {name + equals + yours!r}")
    return tuple((name.strip().lower(), yours) for name, _, yours in pairs)


def _mapping(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = _pairs(context, option, texts)
    if len(dict(pairs)) < len(set(pairs)):
        raise click.BadParameter("a name is mapped twice")
    return dict(pairs)


_OPTIONS = (
    click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path)),
    click.option("--from", "start", metavar="TIME", help="Read the log from this time on."),
    click.option("--to", "end", metavar="TIME", help="Read the log up to, but not including, this time."),
    click.option(
        "--publisher", "publishers", metavar="ID", multiple=True, help="Read only this publisher; repeatable."
    ),
    click.option(
        "--timezone",
        metavar="ZONE",
        help="The zone of days and of zoneless times.  [default: UTC; Europe/Berlin for plista's dumps]",
    ),
    click.option(
        "--skip-bad", is_flag=True, help="Count bad rows and list them in a file, instead of stopping."
    ),
    click.option(
        "--column",
        "columns",
        metavar="NAME=YOURS",
        multiple=True,
        callback=_mapping,
        help="Your name for a column, or a dotted path into JSON, as in time=ts; repeatable.",
    ),
    click.option(
        "--kind",
        "kinds",
        metavar="KIND=YOURS",
        multiple=True,
        callback=_pairs,
        help="Your name for view, click or item; repeatable. Rows with other names are counted and left out.",
    ),
    click.option(
        "--time-format", metavar="FORMAT", help="day-first, month-first, or a pattern like '%d/%m/%Y %H:%M'."
    ),
    click.option(
        "--encoding", metavar="NAME", default="utf-8", show_default=True, help="The encoding of text files."
    ),
    click.option(
        "--empty",
        metavar="TEXT",
        multiple=True,
        help="A text that means an empty cell, such as NULL; repeatable.",
    ),
    click.option("--newest-first", is_flag=True, help="The rows run backwards, also those of equal time."),
    click.option(
        "--articles", type=click.Path(), multiple=True, help="A table with a row per article; repeatable."
    ),
    click.option(
        "--article-column",
        "article_columns",
        metavar="NAME=YOURS",
        multiple=True,
        callback=_mapping,
        help="As --column, for --articles.",
    ),
    click.option("--article-time-format", metavar="FORMAT", help="As --time-format, for --articles."),
    click.option("--article-pattern", metavar="REGEX", help="Pages whose id holds no match are no articles."),
    click.option(
        "--where", metavar="SQL", help="Keep the rows that meet this, as in \"agent NOT ILIKE '%bot%'\"."
    ),
    click.option(
        "--max-views-per-day",
        type=click.IntRange(min=1),
        metavar="N",
        help="Leave out a reader on any day with more views than this.",
    ),
)


def log_options(function: Command) -> Command:
    """Passes `logs`, a tuple of paths, and `log_options`."""

    @functools.wraps(function)
    def with_log_options(*args: Any, **given: Any) -> Any:
        from newsreel.logs import LogOptions

        options = LogOptions(**{name: given.pop(name) for name in LogOptions.__struct_fields__})
        return function(*args, log_options=options, **given)

    command: Command = with_log_options
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
