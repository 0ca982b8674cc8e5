"""Runs every benchmark in turn, or those named. Leave the machine otherwise idle."""

import subprocess
import sys

BENCHMARKS = ("commands", "engine", "peer", "readers", "replay", "blend", "serve", "recovery")

failed = []
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
