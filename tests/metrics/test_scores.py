import pytest

from newsreel_metrics import series
from newsreel_metrics.scores import ScoreMetrics
from tests.metrics.scraping import scrape
from tests.report.folders import day_totals

TOTALS = [
    day_totals("mpseq", "ksta", "2016-02-02", hits=(4, 4)),
    day_totals("mpseq", "ksta", "2016-02-01", hits=(2, 2)),
    day_totals("mpseq", "gulli", "2016-02-01", hits=(9, 9)),
]
KSTA, GULLI = ("ksta", "mpseq"), ("gulli", "mpseq")


def test_days_and_means_in_whatever_order_totals_arrive():
    metrics = ScoreMetrics("monday", ["mpseq"])
    metrics.update(TOTALS)
    assert scrape(metrics, series.RUNNING_DAY["ctr"]) == {KSTA: 0.4, GULLI: 0.9}
    assert scrape(metrics, series.FINISHED_DAY["ctr"]) == {KSTA: 0.2}
    assert scrape(metrics, series.MEAN["ctr"]) == pytest.approx({KSTA: 0.3, GULLI: 0.9})
    assert scrape(metrics, series.OVERALL["ctr"]) == pytest.approx({("mpseq",): 0.6})


def test_counters_do_not_step_back_when_a_restarted_worker_repeats_itself():
    metrics = ScoreMetrics("monday", ["mpseq"])
    metrics.update(TOTALS)
    metrics.update([day_totals("mpseq", "gulli", hits=(0, 0), clicks=3)])
    assert scrape(metrics, series.HITS) == {KSTA: 384, GULLI: 576}


def test_a_worker_exports_only_the_publishers_that_it_holds():
    metrics = ScoreMetrics("monday", ["mpseq"], overall=False)
    metrics.update(TOTALS)
    metrics.forget("ksta")
    assert scrape(metrics, series.SCORED_CLICKS) == {GULLI: 640}
    assert scrape(metrics, series.OVERALL["ctr"]) == {}
