"""Reads a click log, in any of the known formats, as events in order of time."""

from newsreel.logs.imported import write_parquet
from newsreel.logs.log import Log, open_log
from newsreel.logs.options import LogOptions
from newsreel.logs.times import parse_time

__all__ = ["Log", "LogOptions", "open_log", "parse_time", "write_parquet"]
