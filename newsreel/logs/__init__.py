"""Reads a click log, in any of the known formats, as events in order of time.

`intake` has each file read by its entry in `formats`, which yields `rows` of raw values. `clean` turns these
into events and tells the `ledger` of each row that it drops. The `store` sorts them, and `log` hands
them out.
"""

from newsreel.logs.imported import write_parquet
from newsreel.logs.log import Log, open_log
from newsreel.logs.options import LogOptions
from newsreel.logs.times import parse_time

__all__ = ["Log", "LogOptions", "open_log", "parse_time", "write_parquet"]
