import sys
from pathlib import Path

from newsreel_metrics.dashboards import dashboard_files

for name, text in dashboard_files().items():
    Path(sys.argv[1], name).write_text(text, encoding="utf-8")
