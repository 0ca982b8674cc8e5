"""Plug-ins whose lists depend on all that they have learned, so that any lost or repeated event shows."""

import json
import time
from collections import Counter
from itertools import islice


class Forgetful:
    """It cannot save its state."""

    def __init__(self):
        self.views = Counter()

    def learn(self, event):
        if event.kind == "view" and event.item:
            self.views[event.item] += 1

    def recommend(self, request):
        ranked = sorted(self.views, key=lambda item: (self.views[item] % 7, item))
        return list(islice(filter(request.allowed, ranked), request.k))


class Saving(Forgetful):
    def get_state(self):
        return json.dumps(self.views).encode()

    def set_state(self, state):
        self.views = Counter(json.loads(state))


class Broken(Forgetful):
    def recommend(self, request):
        raise ZeroDivisionError("no reader likes this")


class Slow(Forgetful):
    def recommend(self, request):
        time.sleep(0.01)
        return []
