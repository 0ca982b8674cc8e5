"""The scoring rules and the papers' recommenders in plain Python, as slow and as literal as can be.

Events are dicts with the columns of a log. Nothing here shares code with the kernels, except the split of
keywords and the source of the hybrids' random draws.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import Stemmer
import stopwordsiso

from newsreel.events import CLICK, ITEM, VIEW, split_keywords
from newsreel.recommenders.definition import publisher_seed
from newsreel.recommenders.specs import parse_spec

ATTRIBUTES = ("title", "text", "body", "category", "keywords", "recommendable")
SNOWBALL, STOP_WORDS = Stemmer.Stemmer("german"), stopwordsiso.stopwords("de")


def stems(text):
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text.replace("\N{SOFT HYPHEN}", "")))
    return [SNOWBALL.stemWord(word.lower()) for word in words if word.lower() not in STOP_WORDS]


class Site:
    def __init__(self, name):
        self.name = name
        self.mentioned = {}
        self.attributes = defaultdict(dict)
        self.histories = defaultdict(list)
        self.history = []
        self.now = None
        self.clicks = Counter()

    def top(self, scores, k):
        allowed = [
            article
            for article, score in scores.items()
            if article
            and score > 0
            and article not in self.history
            and self.attributes[article].get("recommendable", True)
        ]
        return sorted(allowed, key=lambda article: (scores[article], self.mentioned[article]), reverse=True)[
            :k
        ]


class Model:
    def __init__(self, site):
        self.site = site
        self.new_day()

    def new_day(self):
        pass

    def see(self, event):
        pass

    def learn(self, event):
        pass

    def recommend(self, event, page, k):
        return self.site.top(self.scores(event, page), k)


class Popularity(Model):
    def __init__(self, site, views=True, clicks=True, keep=0, days=1, within=None):
        self.views, self.clicks, self.keep, self.days, self.within = (
            views,
            clicks,
            int(keep),
            int(days),
            within,
        )
        self.counts, self.reads, self.hour = defaultdict(Counter), [], None
        super().__init__(site)

    def new_day(self):
        self.counted = set()

    def see(self, event):
        now = self.site.now
        hour = now.date(), now.hour, now.utcoffset()
        if self.keep and hour != self.hour:
            counts = self.counts[now.date()]
            best = sorted(counts, key=lambda article: (counts[article], self.site.mentioned[article]))[
                -self.keep :
            ]
            self.counts[now.date()] = Counter({article: counts[article] for article in best})
        self.hour = hour

    def learn(self, event):
        today, user = self.site.now.date(), event["user"]
        if not self.views:
            if event["kind"] == CLICK:
                self.counts[today][event["clicked"]] += 1
        elif event["kind"] == VIEW or self.clicks:
            for article in filter(None, (event["item"], event["clicked"])):
                self.reads.append((article, self.site.now, event["geo"]))
                if not user or (user, article) not in self.counted:
                    self.counted.add((user, article))
                    self.counts[today][article] += 1

    def scores(self, event, page):
        now = self.site.now
        first = now.date() - timedelta(self.days - 1)
        totals = sum((counts for day, counts in self.counts.items() if day >= first), Counter())
        if not self.within:
            return totals
        category = self.site.attributes[page].get("category")
        belongs = {
            "geo": lambda article, when, geo: geo and geo == event["geo"],
            "category": lambda article, *_: (
                category and self.site.attributes[article].get("category") == category
            ),
            "weekday": lambda article, when, geo: when.weekday() == now.weekday(),
            "hour": lambda article, when, geo: (when.hour - now.hour) % 24 in (0, 1, 23),
        }[self.within]
        return {read[0]: totals[read[0]] for read in self.reads if read[1].date() >= first and belongs(*read)}


class Pairs(Model):
    def __init__(self, site, link, decay=0):
        self.link, self.decay = link, float(decay)
        super().__init__(site)

    def new_day(self):
        self.pairs, self.last, self.touched = defaultdict(Counter), {}, defaultdict(list)

    def count(self, source, target):
        if source != target:
            self.pairs[source][target] += 1
            if self.link == "coocrec":
                self.pairs[target][source] += 1

    def learn(self, event):
        user, page, clicked = event["user"], event["item"], event["clicked"]
        if self.link == "coocrec" and user:
            for article in [page, clicked] if clicked else [page]:
                if article not in self.touched[user]:
                    for earlier in self.touched[user][-100:]:
                        self.count(earlier, article)
                    self.touched[user].append(article)
            return
        if clicked and self.link == "mpseq-views":
            return
        if user and self.link != "mpseq-clicks":
            self.count(self.last.get(user, page), page)
            self.last[user] = clicked or page
        if clicked:
            self.count(page, clicked)

    def scores(self, event, page):
        scores, weight = defaultdict(float), 1.0
        for source in [page, *[entry for entry in reversed(self.site.history) if entry != page][:100]]:
            for article, count in self.pairs[source].items():
                scores[article] += weight * count
            weight *= self.decay
        return scores


class Keywords(Model):
    def new_day(self):
        self.candidates = set()

    def learn(self, event):
        self.candidates.add(event["item"])

    def scores(self, event, page):
        def keywords(article):
            return split_keywords(self.site.attributes[article].get("keywords", "")).keys()

        return {article: len(keywords(article) & keywords(page)) for article in self.candidates}


class Content(Model):
    def __init__(self, site, fields, needs=None, cosine=True, articles=20_000):
        self.fields, self.needs, self.cosine, self.articles = fields, needs or fields, cosine, int(articles)
        self.gained = []
        super().__init__(site)

    def see(self, event):
        if event["item"] not in self.gained and any(
            name in self.site.attributes[event["item"]] for name in self.needs
        ):
            self.gained.append(event["item"])

    def terms(self, article):
        analyse = split_keywords if self.fields == ["keywords"] else stems
        return sum(
            (Counter(analyse(self.site.attributes[article].get(name, ""))) for name in self.fields), Counter()
        )

    def scores(self, event, page):
        held = {article: self.terms(article) for article in self.gained[-self.articles :]}
        if page not in held:
            return {}
        if not self.cosine:
            return {article: len(terms.keys() & held[page].keys()) for article, terms in held.items()}
        having = Counter(term for terms in held.values() for term in terms)
        vectors = {}
        for article, terms in held.items():
            raw = {
                term: count * (math.log((1 + len(held)) / (1 + having[term])) + 1)
                for term, count in terms.items()
            }
            vectors[article] = {term: weight / math.hypot(*raw.values()) for term, weight in raw.items()}
        return {
            article: round(sum(weight * vector.get(term, 0) for term, weight in vectors[page].items()), 9)
            for article, vector in vectors.items()
        }


class Combined(Model):
    def __init__(self, site, first, second):
        self.first, self.second = build(first, site), build(second, site)
        super().__init__(site)

    def new_day(self):
        self.first.new_day()
        self.second.new_day()

    def learn(self, event):
        self.first.learn(event)
        self.second.learn(event)


class Topic(Combined):
    def recommend(self, event, page, k):
        listed = self.first.recommend(event, page, k - k // 3)
        related = self.second.recommend(event, listed[0], 10**6) if listed else []
        return listed + [article for article in related if article not in listed][: k // 3]


def scramble(bits):
    bits %= 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


class Hybrid(Combined):
    def __init__(self, site, explorer, epsilon=0.2, seed=0):
        self.epsilon, self.seed, self.asked = float(epsilon), publisher_seed(int(seed), site.name), 0
        super().__init__(site, "most-clicked", explorer)

    def recommend(self, event, page, k):
        self.asked += 1
        clicked, explored = (part.recommend(event, page, 10**6) for part in (self.first, self.second))
        if len(clicked) < k:
            return explored[:k]
        listed = []
        for slot in range(k):
            draw = scramble(scramble(self.seed + scramble(self.asked)) + slot) / 2**64
            choices = (explored if draw < self.epsilon else []) + clicked
            listed.append(next(article for article in choices if article not in listed))
        return listed


MODELS = {
    "poprec": (Popularity, {}),
    "poprec-views": (Popularity, {"clicks": False}),
    "most-clicked": (Popularity, {"views": False}),
    "popularity": (Popularity, {}),
    "popularity-feedback": (Popularity, {"views": False}),
    "popularity-weekday": (Popularity, {"within": "weekday", "days": 8}),
    **{f"popularity-{name}": (Popularity, {"within": name}) for name in ("geo", "category", "hour")},
    **{name: (Pairs, {"link": name}) for name in ("mpseq", "mpseq-views", "mpseq-clicks", "coocrec")},
    **{
        f"session-{name}": (Pairs, {"link": name, "decay": 0.5})
        for name in ("mpseq", "mpseq-clicks", "coocrec")
    },
    "keywordrec": (Keywords, {}),
    "stemrec": (Content, {"fields": ["title", "text"], "cosine": False}),
    "similarity-title": (Content, {"fields": ["title"]}),
    "similarity-summary": (Content, {"fields": ["text"]}),
    "similarity-title-summary": (Content, {"fields": ["title", "text"]}),
    "similarity-body": (Content, {"fields": ["title", "body"], "needs": ["body"]}),
    "similarity-keywords": (Content, {"fields": ["keywords"]}),
    "most-popular-topic": (Topic, {"first": "mpseq-clicks", "second": "keywordrec"}),
    **{f"most-clicked+{name}": (Hybrid, {"explorer": name}) for name in ("poprec", "keywordrec", "mpseq")},
}


def build(label, site):
    spec = parse_spec(label)
    model, settings = MODELS[spec.name]
    return model(site, **settings | spec.settings)


def run(events, settings):
    """Gives the lists by (position, label), the replies by position, and each day's scored clicks."""
    sites, lists, replies, days = {}, {}, {}, defaultdict(list)
    for position, given in enumerate(events):
        event = defaultdict(lambda: None, given)
        if event["publisher"] not in sites:
            site = Site(event["publisher"])
            sites[site.name] = site, {label: build(label, site) for label in settings.recommenders}
        site, models = sites[event["publisher"]]
        page, clicked, user = event["item"], event["clicked"], event["user"]

        now = datetime.fromtimestamp(event["time"] // 1000, ZoneInfo(settings.timezone))
        if site.now and now.date() != site.now.date():
            site.histories.clear()
            for model in models.values():
                model.new_day()
        site.now = now
        for article in filter(None, (page, clicked)):
            site.mentioned.setdefault(article, len(site.mentioned))
        if page:
            site.attributes[page] |= {
                name: event[name] for name in ATTRIBUTES if event[name] not in (None, "")
            }
        for model in models.values():
            model.see(event)
        if event["kind"] == ITEM:
            continue

        site.history = site.histories[user] if user else []
        if page not in site.history:
            site.history.append(page)
        site.clicks[clicked] += 1
        scored = event["time"] >= (settings.score_from or 0)
        scored &= not settings.sessions_only or len([entry for entry in site.history if entry]) >= 2
        unreachable = clicked in site.history or not site.attributes[clicked].get("recommendable", True)
        for label, model in models.items():
            learns = True
            if clicked:
                listed = lists[position, label] = model.recommend(event, page, settings.k)
                learns = {"all": True, "own": clicked in listed, "credited": event["arm"] == label}[
                    settings.feedback
                ]
                if scored:
                    click = clicked, listed, site.clicks[clicked], unreachable, len(site.mentioned)
                    days[label, site.name, now.date().isoformat()].append(click)
            elif event["limit"] and event["arm"] == label:
                replies[position] = model.recommend(event, page, event["limit"])
            elif settings.answer_all:
                model.recommend(event, page, settings.k)
            if learns:
                model.learn(event)
        if clicked and clicked not in site.history:
            site.history.append(clicked)
    return lists, replies, days


def measures(clicks):
    hits = [
        (clicked, listed.index(clicked) + 1, nth) for clicked, listed, nth, *_ in clicks if clicked in listed
    ]
    return {
        "clicks": len(clicks),
        "hits": len(hits),
        "ctr": len(hits) / len(clicks),
        "recall": len({hit[0] for hit in hits}) / len({click[0] for click in clicks}),
        "gain": sum(1 / math.sqrt(nth) for _, _, nth in hits),
        "mrr": sum(1 / place for _, place, _ in hits) / len(clicks),
        "ndcg": sum(1 / math.log2(1 + place) for _, place, _ in hits) / len(clicks),
        "answered": sum(bool(click[1]) for click in clicks) / len(clicks),
        "unreachable": sum(click[3] for click in clicks) / len(clicks),
        "coverage": len({article for click in clicks for article in click[1]}) / clicks[-1][4],
    }


def with_next_view_clicks(events, timezone):
    stream, views = [], defaultdict(list)
    for event in events:
        if event["kind"] == VIEW and event.get("user"):
            day = datetime.fromtimestamp(event["time"] // 1000, ZoneInfo(timezone)).date()
            earlier, page = views[event["publisher"], event["user"], day], event.get("item")
            is_new = page and all(view.get("item") != page for view in earlier)
            if is_new and earlier and event["time"] - earlier[-1]["time"] <= 30 * 60 * 1000:
                shared = {name: event.get(name) for name in ("time", "publisher", "user", "geo")}
                stream.append(shared | {"kind": CLICK, "item": earlier[-1].get("item"), "clicked": page})
            earlier.append(event)
        if event["kind"] != CLICK:
            stream.append(event)
    return stream
