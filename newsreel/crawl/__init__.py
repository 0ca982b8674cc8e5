"""Fetches articles' pages for their `body`. Nothing else in newsreel fetches a URL from a log."""

from newsreel.crawl.crawler import Crawler
from newsreel.crawl.fetching import Rules

__all__ = ["Crawler", "Rules"]
