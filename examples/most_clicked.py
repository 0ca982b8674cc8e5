"""A plug-in: `newsreel evaluate LOG -r examples/most_clicked.py:MostClicked`."""

from collections import Counter

from newsreel import Event, Request


class MostClicked:
    """Today's most clicked articles."""

    def __init__(self) -> None:
        self._clicks: Counter[str] = Counter()

    def new_day(self) -> None:
        self._clicks.clear()

    def learn(self, event: Event) -> None:
        if event.clicked:
            self._clicks[event.clicked] += 1

    def recommend(self, request: Request) -> list[str]:
        return request.best(self._clicks)
