"""The tables of the thesis's experiments, with the published figures beside this run's."""

from collections.abc import Iterator
from typing import Final

from newsreel.errors import InputError
from newsreel.experiments import EXPERIMENTS
from newsreel.report.leaderboard import CTR, GAIN, RECALL, RECOMMENDER, offline_caution, ranked
from newsreel.report.parts import Column, Section, Table
from newsreel.report.results import Results

SOURCE: Final = (
    "Published figures are from Nanne (2017), An offline analysis of the CLEF-NEWSREEL evaluation. They were "
    "measured on plista's log of 1 to 27 February 2016, as the mean of four German publishers. On any other "
    "log, compare the order of the recommenders, not the figures."
)


def experiment_sections(results: Results) -> Iterator[Section]:
    overall = {row["recommender"]: row for row in ranked(results.summary)}
    for letter in results.run.experiments:
        if letter not in EXPERIMENTS:
            raise InputError(f"run.json names the experiment {letter!r}, not one of {', '.join(EXPERIMENTS)}")
        experiment = EXPERIMENTS[letter]
        tables = []
        for measure in (CTR, RECALL, GAIN):
            published = {spec: figures.get(measure.key) for spec, figures in experiment.published.items()}
            if all(figure is None for figure in published.values()):
                continue
            # A recommender for which the log lacks the input was not run, and shows a dash.
            absent = dict.fromkeys([measure.key, *(measure.interval or ())])
            rows = [
                {**overall.get(spec, absent), "recommender": spec, "published": published.get(spec)}
                for spec in experiment.recommenders
            ]
            columns = (
                RECOMMENDER,
                Column(measure.key, "This run", measure.format, measure.interval),
                Column("published", "Published", ",.0f" if measure is GAIN else measure.format),
            )
            tables.append(Table(f"Experiment {letter}: average {measure.heading}", columns, rows))
        caution = offline_caution(results.run.settings.k)
        yield Section(f"Experiment {letter}: {experiment.question}", SOURCE, [caution], tables)
