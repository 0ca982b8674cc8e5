"""A plug-in: `newsreel evaluate LOG -r examples/most_clicked.py:MostClicked`."""

from collections import Counter

from newsreel import Event, Request


class MostClicked:
    """Today's most clicked articles, and among equals the one first mentioned later."""

    def __init__(self) -> None:
        self._clicks: Counter[str] = Counter()
        self._mentioned: dict[str, int] = {}

    def new_day(self) -> None:
        self._clicks.clear()

    def learn(self, event: Event) -> None:
        for item in filter(None, (event.item, event.clicked)):
            self._mentioned.setdefault(item, len(self._mentioned))
        if event.clicked:
            self._clicks[event.clicked] += 1

    def recommend(self, request: Request) -> list[str]:
        return sorted(
            self._clicks, key=lambda item: (self._clicks[item], self._mentioned[item]), reverse=True
        )
