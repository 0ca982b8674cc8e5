"""Runs a command, and prints its seconds and its peak megabytes. The command's own output goes to stderr.

A process inherits the peak memory of the one that started it, so this small one stands in between.
"""

import resource
import subprocess
import sys
import time

started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr)
seconds = time.perf_counter() - started
bytes_a_unit = 1 if sys.platform == "darwin" else 1024
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * bytes_a_unit / 1e6)
sys.exit(status)
