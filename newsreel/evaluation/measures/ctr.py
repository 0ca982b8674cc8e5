"""The offline click-through rate: hits / clicks."""

from newsreel.evaluation.measures.definition import Measure

MEASURE = Measure("ctr", lambda day: day.hits / day.clicks)
