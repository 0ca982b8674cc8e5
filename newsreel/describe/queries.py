"""The statistics in SQL, over `events(position, time, day, kind, publisher, reader, item, clicked)`."""

from newsreel.events import CLICK, ITEM, VIEW

LAST_POSITION = 20
# The lower ends of the classes of age, in hours.
AGES = (0, 1, 2, 3, 6, 12, 24, 48, 168)

PUBLISHERS = f"""
WITH reader_days AS (
    SELECT publisher, reader, count(*) AS views
    FROM events WHERE kind = {VIEW} AND reader IS NOT NULL GROUP BY publisher, reader, day
), readers AS (
    SELECT publisher, count(DISTINCT reader) AS readers, max(views) AS most_views_in_a_day
    FROM reader_days GROUP BY publisher
), article_days AS (
    SELECT publisher, kind, count(*) AS events,
        row_number() OVER (PARTITION BY publisher, day, kind ORDER BY count(*) DESC) <= 6 AS in_top_six
    FROM (SELECT *, if(kind = {CLICK}, clicked, item) AS article FROM events)
    WHERE article IS NOT NULL GROUP BY publisher, day, kind, article
), shares AS (
    SELECT publisher,
        sum(events) FILTER (kind = {CLICK} AND in_top_six)
            / sum(events) FILTER (kind = {CLICK}) AS top_six_clicks,
        sum(events) FILTER (kind = {VIEW} AND in_top_six)
            / sum(events) FILTER (kind = {VIEW}) AS top_six_views
    FROM article_days GROUP BY publisher
), totals AS (
    SELECT publisher,
        count(*) FILTER (kind = {CLICK}) AS clicks,
        count(DISTINCT item) FILTER (kind = {ITEM}) AS updated_articles,
        count(DISTINCT clicked) FILTER (kind = {CLICK}) AS clicked_articles,
        count(DISTINCT item) FILTER (kind = {VIEW}) AS viewed_articles,
        count(*) FILTER (kind = {VIEW} AND reader IS NOT NULL) AS known_views,
        count(*) FILTER (kind = {VIEW} AND reader IS NULL) AS anonymous_views,
        count(*) FILTER (kind = {VIEW} AND item IS NULL) AS views_of_no_article
    FROM events GROUP BY publisher
)
SELECT totals.*, coalesce(readers, 0) AS readers, most_views_in_a_day, top_six_clicks, top_six_views
FROM totals LEFT JOIN readers USING (publisher) LEFT JOIN shares USING (publisher)
ORDER BY clicks DESC, known_views + anonymous_views DESC, publisher
"""

POSITIONS = f"""
WITH placed AS (
    SELECT kind, count(*) FILTER (kind = {VIEW}) OVER (
        PARTITION BY publisher, reader, day ORDER BY position ROWS UNBOUNDED PRECEDING
    ) AS views_so_far
    FROM events WHERE reader IS NOT NULL AND kind IN ({VIEW}, {CLICK})
)
SELECT least(views_so_far, {LAST_POSITION}) AS position,
    count(*) FILTER (kind = {VIEW}) AS views,
    count(*) FILTER (kind = {CLICK}) AS clicks,
    clicks / views AS clicks_per_view
FROM placed WHERE views_so_far > 0 GROUP BY 1 ORDER BY 1
"""

_AGE_CLASS = " ".join(f"WHEN time - born >= {hours * 3_600_000} THEN {hours}" for hours in reversed(AGES))
VIEWS_BY_AGE = f"""
WITH births AS (
    SELECT publisher, item, min(time) AS born
    FROM (SELECT publisher, item, time FROM events UNION ALL SELECT publisher, clicked, time FROM events)
    WHERE item IS NOT NULL GROUP BY publisher, item
)
SELECT CASE {_AGE_CLASS} END AS from_hours, count(*) AS views, count(*) / sum(count(*)) OVER () AS share
FROM events JOIN births USING (publisher, item) WHERE kind = {VIEW} GROUP BY 1 ORDER BY 1
"""
