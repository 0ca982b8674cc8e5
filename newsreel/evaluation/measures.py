"""The measures of a day. A new one is an entry here, over the sums in `DayTotals`."""

from collections.abc import Callable

from newsreel.evaluation.totals import DayTotals

MEASURES: dict[str, Callable[[DayTotals], float | None]] = {
    "ctr": lambda day: day.hits / day.clicks,
    "recall": lambda day: day.articles_hit / day.articles_clicked,
    "gain": lambda day: day.gain,
    "mrr": lambda day: day.reciprocal_ranks / day.clicks,
    "answered": lambda day: day.answered / day.clicks,
    "unreachable": lambda day: day.unreachable / day.clicks,
    "ndcg": lambda day: day.discounted_hits / day.clicks,
    "coverage": lambda day: day.articles_listed / day.articles_known,
    "age_hours": lambda day: day.age_hours / day.places_filled if day.places_filled else None,
}
