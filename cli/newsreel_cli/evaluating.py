"""A run in this process, as a person sees it."""

from collections.abc import Mapping
from typing import Any

import click

from newsreel.evaluation.in_process import run_in_process
from newsreel.evaluation.plan import Plan
from newsreel.evaluation.progress import Progress
from newsreel.evaluation.results import ResultsFolder
from newsreel.evaluation.scoreboard import Scoreboard
from newsreel_cli.display import RunDisplay


def evaluate_plan(
    plan: Plan, folder: ResultsFolder, command: str, extra: Mapping[str, Any] | None = None
) -> None:
    board = Scoreboard(plan.settings.recommenders)
    clock, interrupted = plan.log.first_time, False
    with RunDisplay(plan, board) as display:

        def show(progress: Progress) -> None:
            nonlocal clock
            clock = progress.clock or clock
            display.update(progress)

        try:
            run_in_process(plan, board, show, folder.add_lists)
        except KeyboardInterrupt:
            interrupted = True
    folder.write(plan, board, command, clock if interrupted else None, extra)
    display.summary(folder.path)
    if interrupted:
        raise click.Abort
