"""Writes a made-up log in the form that its name asks for."""

from pathlib import Path

from newsreel.audience.dump import write_dump
from newsreel.audience.shape import TIMEZONE, Shape
from newsreel.audience.stream import generate_batches
from newsreel.errors import InputError
from newsreel.logs import write_parquet


def write_log(shape: Shape, path: Path) -> None:
    """Write Parquet, or plista's layout of February 2016 for a name that ends in .log or .log.gz."""
    name = path.name.lower()
    if name.endswith(".parquet"):
        write_parquet(generate_batches(shape), path, TIMEZONE)
    elif name.endswith((".log", ".log.gz")):
        write_dump(generate_batches(shape), path)
    else:
        raise InputError(f"{path}: the name must end in .parquet, or in .log or .log.gz for a plista dump")
