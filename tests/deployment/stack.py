"""The compose file and the dashboards, read as Compose and Grafana would read them."""

import json
import os
import shutil
import subprocess

from tests.needs import ROOT, need

COMPOSE_FILE = ROOT / "docker-compose.yml"
DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in (ROOT / "grafana/dashboards").glob("*.json")
}


def program(name):
    need(shutil.which(name), f"{name} is not installed; `source .ci/tools` does that")
    return name


def compose_services(**variables):
    """The services of all profiles, with only these variables set."""
    command = [program("docker-compose"), "--file", COMPOSE_FILE, "--env-file", os.devnull, "--profile", "*"]
    environment = {"PATH": os.environ["PATH"], **variables}
    text = subprocess.check_output([*command, "config", "--format", "json"], env=environment)
    return json.loads(text)["services"]


def option(service, name):
    return service["command"][service["command"].index(name) + 1]


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def queries(dashboard):
    return [(panel["title"], target["expr"]) for panel in panels(dashboard) for target in panel["targets"]]
