from prometheus_client.parser import text_string_to_metric_families

from newsreel_metrics.exporter import render


def scrape(collector, series, suffix=""):
    """A series' values as Prometheus would parse them, by the values of its labels other than the run."""
    labels = ("le",) if suffix == "_bucket" else series.labels
    return {
        tuple(sample.labels[label] for label in labels): sample.value
        for family in text_string_to_metric_families(render(collector).decode())
        for sample in family.samples
        if sample.name == series.name + suffix
    }
